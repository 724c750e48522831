//go:build !android && (amd64 || arm64) && !noopencl

package cuda

import (
	"fmt"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// cublas is NVIDIA's library, in the context and on the stream of a driver.
type cublas struct {
	driver          *driver
	library, handle uintptr
}

//go:uintptrescapes
func (c *cublas) call(name string, args ...uintptr) error {
	function, err := purego.Dlsym(c.library, name)
	if err != nil {
		return err
	}
	return c.driver.do(name, func() error {
		if status, _, _ := purego.SyscallN(function, args...); int32(status) != 0 {
			return fmt.Errorf("status %d", int32(status))
		}
		return nil
	})
}

// multiply sets y to a·b with sums in float32. cuBLAS keeps matrices by columns, so it is asked for bᵀ·aᵀ.
func (c *cublas) multiply(y, a, b *backend.DeviceTensor) error {
	const plain, compute32F, defaultAlgorithm = 0, 68, ^uintptr(0)
	dtype := map[tensor.DType]uintptr{tensor.Float32: 0, tensor.Float16: 2}[a.DType()]
	m, k, n := uintptr(a.Dims()[0]), uintptr(a.Dims()[1]), uintptr(b.Dims()[1])
	var one, zero float32 = 1, 0
	return c.call("cublasGemmEx", c.handle, plain, plain, n, m, k, uintptr(unsafe.Pointer(&one)),
		uintptr(address(b.Span())), dtype, n, uintptr(address(a.Span())), dtype, k,
		uintptr(unsafe.Pointer(&zero)), uintptr(address(y.Span())), dtype, n, compute32F, defaultAlgorithm)
}

// BenchmarkAgainstCuBLAS takes turns with cuBLAS on resident data, and waits for each product.
func BenchmarkAgainstCuBLAS(b *testing.B) {
	device, target, err := open(needGPU(b))
	must(b, err)
	defer device.Close()
	rival := &cublas{driver: target.(*driver)}
	if rival.library, err = purego.Dlopen("libcublas.so.12", purego.RTLD_NOW); err != nil {
		b.Skip(err)
	}
	must(b, rival.call("cublasCreate_v2", uintptr(unsafe.Pointer(&rival.handle))))
	defer func() { must(b, rival.call("cublasDestroy_v2", rival.handle)) }()
	must(b, rival.call("cublasSetStream_v2", rival.handle, uintptr(rival.driver.stream)))

	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16} {
		for _, size := range [][3]int{{1024, 1024, 1024}, {4096, 4096, 4096}, {1576, 1536, 384}} {
			m, n, k := size[0], size[1], size[2]
			b.Run(fmt.Sprintf("%v/%dx%dx%d", dtype, m, n, k), func(b *testing.B) {
				inputs := []*tensor.Tensor{smallIntegers(b, dtype, m, k), smallIntegers(b, dtype, k, n)}
				model, _ := openOperator(b, operator.MatMul{}, inputs, tenon.With(extension(device, target)), tenon.Place(Name))
				var resident []*backend.DeviceTensor
				for _, host := range append(inputs, tensor.New(dtype, m, n), tensor.New(dtype, m, n)) {
					t, err := device.Upload(host)
					must(b, err)
					defer t.Free()
					resident = append(resident, t)
				}
				left, right, ours, theirs := resident[0], resident[1], resident[2], resident[3]
				var ourTimes, theirTimes []time.Duration
				for b.Loop() {
					start := time.Now()
					must(b, model.RunInto(b.Context(), tenon.Values{"x0": left, "x1": right}, tenon.Values{"y": ours}))
					middle := time.Now()
					must(b, rival.multiply(theirs, left, right))
					must(b, device.Sync())
					ourTimes, theirTimes = append(ourTimes, middle.Sub(start)), append(theirTimes, time.Since(middle))
				}
				got, err := ours.Download()
				must(b, err)
				want, err := theirs.Download()
				must(b, err)
				if !slices.Equal(got.Floats(), want.Floats()) {
					b.Error("the results differ")
				}
				b.ReportMetric(2*float64(m*n*k)/float64(slices.Min(ourTimes)), "GFLOP/s")
				b.ReportMetric(100*float64(slices.Min(theirTimes))/float64(slices.Min(ourTimes)), "%-of-cuBLAS")
			})
		}
	}
}
