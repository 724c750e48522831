//go:build !android && (amd64 || arm64) && !noopencl

package cuda

import (
	"fmt"
	"testing"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cuda/internal/libcuda"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// cublas is NVIDIA's library, in the context and on the stream of a driver.
type cublas struct {
	driver          *driver
	library, handle uintptr
}

//go:uintptrescapes
func (c *cublas) call(b *testing.B, name string, args ...uintptr) {
	function, err := purego.Dlsym(c.library, name)
	must(b, err)
	must(b, c.driver.do(name, func() error {
		if status, _, _ := purego.SyscallN(function, args...); int32(status) != 0 {
			return fmt.Errorf("status %d", int32(status))
		}
		return nil
	}))
}

func openCuBLAS(b *testing.B, device *backend.Device, d *driver) *cublas {
	const workspaceBytes = 32 << 20 // what NVIDIA advises for Hopper
	c := &cublas{driver: d}
	var err error
	c.library, err = purego.Dlopen("libcublas.so.13", purego.RTLD_NOW)
	if err != nil {
		b.Skip(err)
	}
	workspace, err := device.Upload(tensor.New(tensor.Uint8, workspaceBytes))
	must(b, err)
	c.call(b, "cublasCreate_v2", uintptr(unsafe.Pointer(&c.handle)))
	c.call(b, "cublasSetStream_v2", c.handle, uintptr(d.stream))
	c.call(b, "cublasSetWorkspace_v2", c.handle, uintptr(address(workspace.Span())), workspaceBytes)
	return c
}

// multiply sets y to a·b with sums in float32, and without TF32. cuBLAS keeps matrices by columns, so it is asked for bᵀ·aᵀ.
func (c *cublas) multiply(b *testing.B, y, left, right *backend.DeviceTensor) {
	const plain, compute32F, defaultAlgorithm = 0, 68, ^uintptr(0)
	dtype := map[tensor.DType]uintptr{tensor.Float32: 0, tensor.Float16: 2}[left.DType()]
	m, k, n := uintptr(left.Dims()[0]), uintptr(left.Dims()[1]), uintptr(right.Dims()[1])
	var one, zero float32 = 1, 0
	c.call(b, "cublasGemmEx", c.handle, plain, plain, n, m, k, uintptr(unsafe.Pointer(&one)),
		uintptr(address(right.Span())), dtype, n, uintptr(address(left.Span())), dtype, k,
		uintptr(unsafe.Pointer(&zero)), uintptr(address(y.Span())), dtype, n, compute32F, defaultAlgorithm)
}

// timer is [layer.timer] for cuBLAS, whose calls are captured in a graph too.
func (c *cublas) timer(b *testing.B, device *backend.Device, inputs []*tensor.Tensor) (*tensor.Tensor, func() time.Duration) {
	const relaxed = 2 // the capture may move among threads
	var resident []*backend.DeviceTensor
	for _, host := range append(inputs, tensor.New(inputs[0].DType(), inputs[0].Dims()[0], inputs[1].Dims()[1])) {
		t, err := device.Upload(host)
		must(b, err)
		b.Cleanup(t.Free)
		resident = append(resident, t)
	}
	must(b, device.Sync())
	c.multiply(b, resident[2], resident[0], resident[1])
	y, err := resident[2].Download()
	must(b, err)

	d, capture := c.driver, &cublas{driver: c.driver}
	capture.library, err = purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	must(b, err)
	var draft libcuda.Graph
	var ready libcuda.GraphExec
	capture.call(b, "cuStreamBeginCapture_v2", uintptr(d.stream), relaxed)
	for range repeats {
		c.multiply(b, resident[2], resident[0], resident[1])
	}
	capture.call(b, "cuStreamEndCapture", uintptr(d.stream), uintptr(unsafe.Pointer(&draft)))
	capture.call(b, "cuGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&ready)), uintptr(draft), 0)
	b.Cleanup(func() {
		capture.call(b, "cuGraphExecDestroy", uintptr(ready))
		capture.call(b, "cuGraphDestroy", uintptr(draft))
	})
	return y, func() time.Duration {
		start := time.Now()
		must(b, d.do("replaying", func() error { return d.api.LaunchGraph(ready, d.stream) }))
		must(b, device.Sync())
		return time.Since(start) / repeats
	}
}

// BenchmarkAgainstCuBLAS takes turns with cuBLAS on normal random data that is on the device, and compares the medians.
func BenchmarkAgainstCuBLAS(b *testing.B) {
	device, target, err := open(needGPU(b))
	must(b, err)
	defer device.Close()
	rival := openCuBLAS(b, device, target.(*driver))
	defer rival.call(b, "cublasDestroy_v2", rival.handle)

	sizes := [][3]int{{128, 3072, 768}, {1576, 1536, 384}, {4096, 768, 768}, {4096, 3072, 768}, {1024, 1024, 1024}, {2048, 2048, 2048}, {4096, 4096, 4096}, {8192, 8192, 8192}}
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.Float32} {
		for _, size := range sizes {
			m, n, k := size[0], size[1], size[2]
			b.Run(fmt.Sprintf("%v/%dx%dx%d", dtype, m, n, k), func(b *testing.B) {
				l := layer{op: operator.MatMul{}, dims: [][]int{{m, k}, {k, n}}}
				inputs := l.draw(b, dtype, normal)
				got, ours := l.timer(b, target, inputs)
				want, theirs := rival.timer(b, device, inputs)
				must(b, valuediff.Compare(got, want, valuediff.RelativeL2(1e-3)))
				var ourTimes, theirTimes []time.Duration
				for b.Loop() {
					ourTimes, theirTimes = append(ourTimes, ours()), append(theirTimes, theirs())
				}
				b.ReportMetric(2*float64(m*n*k)/float64(median(ourTimes)), "GFLOP/s")
				b.ReportMetric(100*float64(median(theirTimes))/float64(median(ourTimes)), "%-of-cuBLAS")
			})
		}
	}
}
