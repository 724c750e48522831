package cpu_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/opcases"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// compileWeighted makes constants of all inputs but the first.
func compileWeighted(config scheduler.Config, c opcases.Case) (*scheduler.Plan, error) {
	return testkit.Compile(config, func(b *graph.Builder) {
		var in []*graph.Value
		for i, t := range c.Tensors(1) {
			if c.In[i].Dims != nil {
				t, _ = tensor.Cast(t, tensor.Float32)
			}
			if i == 0 {
				in = append(in, b.Input("x", operator.Constant(t).Type()))
			} else {
				in = append(in, b.Constant(t.Clone()))
			}
		}
		b.Output(b.Add(c.Op, in...).Out[0])
	})
}

func TestWeightBytesCountsWhatEachKernelKeeps(t *testing.T) {
	// These keep a few words from Load, whatever the model.
	seen := []string{"Chain", "DFT", "STFT", "MatMul", "Attention", "SinkAttention", "SlicedAttention"}
	for _, c := range opcases.Weighted() {
		config := testkit.Config(t, true)
		config.Threads = 1
		config.Allocate = func(size int) []byte { return make([]byte, size) } // so that the collector measures it all
		before := liveBytes()
		plan, err := compileWeighted(config, c)
		if err != nil {
			t.Fatalf("%.80v: %v", c, err)
		}
		kept := liveBytes() - before
		seen = append(seen, plan.Operators()...)
		plan.Close()
		if kept < 200<<10 {
			t.Errorf("%.80v keeps %d bytes, too few to measure", c, kept)
		}
		for allowed, wantRefusal := range map[int64]bool{kept * 3 / 4: true, kept * 5 / 4: false} {
			config.Limits.WeightBytes = allowed
			_, err := compileWeighted(config, c)
			if past, refused := errors.AsType[*limits.Error](err); refused != wantRefusal || refused && past.Limit != "WeightBytes" {
				t.Errorf("%.80v keeps %d bytes, and a limit of %d gives %v", c, kept, allowed, err)
			}
		}
	}
	for _, k := range cpu.Kernels() {
		if k.Loads() && !slices.Contains(seen, k.Operator.Name()) {
			t.Errorf("no weighted case reaches the kernel %q of %s", k.Name, k.Operator.Name())
		}
	}
}
