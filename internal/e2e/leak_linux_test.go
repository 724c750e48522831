package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// usage is what a process holds.
type usage struct{ heap, resident, mappings, files, goroutines int }

func measure(t *testing.T) (u usage) {
	runtime.GC() // interned dims go in the collection after their last user
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	pages, err := os.ReadFile("/proc/self/statm")
	check(t, err)
	_, err = fmt.Sscan(string(pages), new(int), &u.resident)
	check(t, err)
	mappings, err := os.ReadFile("/proc/self/maps")
	check(t, err)
	files, err := os.ReadDir("/proc/self/fd")
	check(t, err)
	return usage{int(stats.HeapAlloc), u.resident * os.Getpagesize(), bytes.Count(mappings, []byte("\n")), len(files), runtime.NumGoroutine()}
}

// expectFlat compares the process after the first tenth of the rounds and after the last.
func expectFlat(t *testing.T, rounds int, round func(i int)) {
	var before usage
	for i := range rounds {
		round(i)
		if i == rounds/10 {
			before = measure(t)
		}
	}
	after := measure(t)
	t.Logf("from %+v to %+v", before, after)
	if after.heap > before.heap+256<<10 || after.resident > before.resident+16<<20 || after.mappings > before.mappings+20 ||
		after.files > before.files || after.goroutines > before.goroutines {
		t.Error("it grew")
	}
}

// offHeapModel has weights that are mapped while it opens, and that lie outside the Go heap afterwards.
func offHeapModel() []byte {
	b := onnxtest.New(21)
	x := b.Op("MatMul", nil, b.Input("x", tensor.Float32, "n", 512), b.Constant(testkit.Random(1, 512, 520)))
	b.Output("y", b.Op("Softmax", nil, x))
	return b.Bytes()
}

func TestAThousandOpensAndClosesLeaveNothing(t *testing.T) {
	name := filepath.Join(t.TempDir(), "m.onnx")
	check(t, os.WriteFile(name, offHeapModel(), 0o600))
	in := tenon.Values{"x": testkit.Random(1, 2, 512)}
	var closed []*tenon.Model // kept, so that the collector does not do the work of Close
	defer func() { runtime.KeepAlive(closed) }()
	expectFlat(t, 1000, func(i int) {
		model, err := tenon.Open(name)
		check(t, err)
		_, err = model.Run(t.Context(), in)
		check(t, err)
		check(t, model.Close())
		if i%25 == 0 {
			closed = append(closed, model)
		}
	})
}

func TestEverNewShapesLeaveNothing(t *testing.T) {
	b := onnxtest.New(21)
	sum := b.Op("Add", nil, b.Input("column", tensor.Float32, "m", 1), b.Op("ReduceMax", nil, b.Input("row", tensor.Float32, "n")))
	b.Output("y", b.Op("NonZero", nil, b.Op("Relu", nil, sum)))
	model, err := tenon.OpenBytes(b.Bytes())
	check(t, err)
	defer model.Close()
	data, in, out := make([]float32, 1000), tenon.Values{}, tenon.Values{}
	expectFlat(t, 100_000, func(i int) {
		m, n := 1+i%100, 1+i/100
		in["column"], in["row"] = tensor.Of(data[:m], m, 1), tensor.Of(data[:n], n)
		check(t, model.RunInto(t.Context(), in, out))
	})
}

func TestAnIdleModelParksItsWorkers(t *testing.T) {
	model, err := tenon.OpenBytes(offHeapModel())
	check(t, err)
	defer model.Close()
	_, err = model.Run(t.Context(), tenon.Values{"x": testkit.Random(1, 256, 512)})
	check(t, err)
	stacks := make([]byte, 1<<20)
	for range 5000 {
		time.Sleep(time.Millisecond)
		awake := 0
		for stack := range bytes.SplitSeq(stacks[:runtime.Stack(stacks, true)], []byte("\n\n")) {
			if bytes.Contains(stack, []byte("/tenon/")) && !bytes.Contains(stack, []byte("[chan receive")) {
				awake++
			}
		}
		if awake == 1 { // the test itself
			return
		}
	}
	t.Errorf("goroutines still run or wait on a timer:\n%s", stacks[:runtime.Stack(stacks, true)])
}

// BenchmarkIdle gives the CPU time of a process whose model has run, and now waits.
func BenchmarkIdle(b *testing.B) {
	model, err := tenon.OpenBytes(offHeapModel())
	check(b, err)
	defer model.Close()
	_, err = model.Run(b.Context(), tenon.Values{"x": testkit.Random(1, 256, 512)})
	check(b, err)
	debug.FreeOSMemory()
	start := processSeconds()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric((processSeconds()-start)*1e6/float64(b.N), "CPU-µs/s")
}
