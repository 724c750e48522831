//go:build (amd64 || arm64) && !noopencl

package opencl

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ebitengine/purego"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/internal/gpu"
	"github.com/tenon/tenon/backend/opencl/internal/cl"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type sgemmFunc func(layout, transposeA, transposeB int32, m, n, k int, alpha float32, a cl.Memory, aOffset, aStride int,
	b cl.Memory, bOffset, bStride int, beta float32, c cl.Memory, cOffset, cStride int, queue *cl.Queue, event *cl.Event) int32

// BenchmarkAgainstCLBlast takes turns with CLBlast on one queue and resident data, and compares the best times.
func BenchmarkAgainstCLBlast(b *testing.B) {
	const rowMajor, plain, transposed = 101, 111, 112
	programs := &target{device: needDevice(b), built: map[string]*shared{}}
	library, err := purego.Dlopen("libclblast.so.1", purego.RTLD_NOW)
	if err != nil {
		b.Skip(err)
	}
	var sgemm sgemmFunc
	purego.RegisterLibFunc(&sgemm, library, "CLBlastSgemm")
	driver, err := openDriver(programs.device, programs)
	must(b, err)
	device, config := backend.NewDevice(driver), testkit.Config(b, false)
	defer device.Close()
	must(b, config.Registrar.Register(Name, gpu.Kernels(programs)...))
	config.Backends, config.Devices = []string{Name}, map[string]*backend.Device{Name: device}

	for _, c := range []struct {
		m, n, k    int
		transposeB bool
	}{{128, 128, 128, false}, {512, 512, 512, false}, {1024, 1024, 1024, false}, {197, 1536, 384, false}, {197, 1536, 384, true}, {1, 1536, 576, false}, {1, 1536, 576, true}} {
		name, bDims, bLayout := fmt.Sprintf("%dx%dx%d", c.m, c.n, c.k), []int{c.k, c.n}, int32(plain)
		if c.transposeB {
			name, bDims, bLayout = name+"T", []int{c.n, c.k}, transposed
		}
		b.Run(name, func(b *testing.B) {
			hosts := []*tensor.Tensor{testkit.Random(1, c.m, c.k), testkit.Random(2, bDims...), testkit.Random(3, c.m, c.n), testkit.Random(4, c.m, c.n)}
			plan, err := testkit.Compile(config, func(g *graph.Builder) {
				g.Output(g.Apply(operator.MatMul{TransposeB: c.transposeB}, g.Input("", testkit.TypeOf(hosts[0])), g.Input("", testkit.TypeOf(hosts[1]))))
			})
			must(b, err)
			defer plan.Close()
			resident := make([]*backend.DeviceTensor, len(hosts))
			for i, host := range hosts {
				resident[i], err = device.Upload(host)
				must(b, err)
				defer resident[i].Free()
			}
			memory := func(i int) cl.Memory { return resident[i].Span().Buffer.Handle().(cl.Memory) }
			in, out := map[string]tensor.Value{"0": resident[0], "1": resident[1]}, map[string]tensor.Value{"0": resident[2]}
			var ours, theirs []time.Duration
			turn := func() {
				start := time.Now()
				must(b, plan.Run(b.Context(), in, out))
				must(b, device.Sync())
				middle := time.Now()
				if status := sgemm(rowMajor, plain, bLayout, c.m, c.n, c.k, 1, memory(0), 0, c.k, memory(1), 0, bDims[1], 0, memory(3), 0, c.n, &driver.queue, nil); status != 0 {
					b.Fatalf("CLBlast gave status %d", status)
				}
				must(b, device.Sync())
				ours, theirs = append(ours, middle.Sub(start)), append(theirs, time.Since(middle))
			}
			turn() // both compile
			for b.Loop() {
				turn()
			}
			got, err := resident[2].Download()
			must(b, err)
			want, err := resident[3].Download()
			must(b, err)
			if diff := testkit.Diff(got, want, 1e-4); diff != "" {
				b.Error(diff)
			}
			operations := 2 * float64(c.m*c.n*c.k)
			b.ReportMetric(operations/float64(slices.Min(ours)), "GFLOP/s")
			b.ReportMetric(operations/float64(slices.Min(theirs)), "CLBlast-GFLOP/s")
		})
	}
}
