package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

var withFloatSet = flag.Bool("floatset", false, "also count the tasks of the timed float32 models, which the cache must have")

var floatSet = strings.Fields(`mlp lightgbm lstm resnet50 mobilenet_v2 efficientnet_b0 vit_small minilm minilm_query
	minilm_dynamo minilm_fused bert_base whisper_encoder smollm_decode`)

// worthAThread operations take a core some 15 µs, which is about what it costs to share a step among many.
const worthAThread = 2e6

// assumeCPUs makes models that are opened take the machine for one of so many cores. With 0 they see it as it is.
func assumeCPUs(t testing.TB, cpus, procs int) {
	t.Setenv("TENON_CPUS", fmt.Sprint(cpus))
	old := runtime.GOMAXPROCS(procs)
	t.Cleanup(func() { runtime.GOMAXPROCS(old) })
}

// opener opens a model, and returns it with its inputs.
type opener func(t testing.TB, options ...tenon.Option) (*tenon.Model, tenon.Values)

func cached(name string) opener {
	return func(t testing.TB, options ...tenon.Option) (*tenon.Model, tenon.Values) {
		w, err := cases.Locate(name, nil)
		if err != nil {
			t.Skip(err)
		}
		model, err := tenon.Open(w.Model, options...)
		if err != nil {
			t.Fatal(err)
		}
		in, err := w.Inputs(0, model.Inputs())
		if err != nil {
			t.Fatal(err)
		}
		return model, in
	}
}

// built is a model of some layers on a random input.
func built(layers func(b *onnxtest.Builder, x string) string, dims ...int) opener {
	return func(t testing.TB, options ...tenon.Option) (*tenon.Model, tenon.Values) {
		b := onnxtest.New(23)
		var declared []any
		for _, dim := range dims {
			declared = append(declared, dim)
		}
		b.Output("y", layers(b, b.Input("x", tensor.Float32, declared...)))
		model, err := tenon.OpenBytes(b.Bytes(), options...)
		if err != nil {
			t.Fatal(err)
		}
		return model, tenon.Values{"x": testkit.Random(1, dims...)}
	}
}

func conv(b *onnxtest.Builder, x string, inputs, outputs, size, groups int) string {
	pad := size / 2
	w, bias := b.Constant(testkit.Random(2, outputs, inputs/groups, size, size)), b.Constant(testkit.Random(3, outputs))
	return b.Op("Conv", onnxtest.Attrs{"pads": []int{pad, pad, pad, pad}, "group": groups}, x, w, bias)
}

// typicalLayers has each way of cutting a large step, in the dims of the float set.
var typicalLayers = map[string]opener{
	"product": built(func(b *onnxtest.Builder, x string) string {
		return b.Op("MatMul", nil, x, b.Constant(testkit.Random(2, 1536, 384)))
	}, 128, 1536),
	"pointwise": built(func(b *onnxtest.Builder, x string) string { return conv(b, x, 2048, 512, 1, 1) }, 1, 2048, 7, 7),
	"winograd":  built(func(b *onnxtest.Builder, x string) string { return conv(b, x, 128, 128, 3, 1) }, 1, 128, 28, 28),
	"inverted residual": built(func(b *onnxtest.Builder, x string) string {
		wide := b.Op("Relu", nil, conv(b, x, 96, 576, 1, 1))
		return conv(b, b.Op("Relu", nil, conv(b, wide, 576, 576, 3, 576)), 576, 96, 1, 1)
	}, 1, 96, 20, 20),
	"attention": built(func(b *onnxtest.Builder, x string) string { return b.Op("Attention", nil, x, x, x) }, 1, 2, 500, 64),
}

func TestManyCoresAllGetTasksAndGiveTheSameBits(t *testing.T) {
	for name, open := range typicalLayers {
		t.Run(name, func(t *testing.T) { checkManyCores(t, open) })
	}
	for _, name := range floatSet {
		t.Run(name, func(t *testing.T) {
			if !*withFloatSet {
				t.Skip("needs -floatset")
			}
			checkManyCores(t, cached(name))
		})
	}
}

func checkManyCores(t *testing.T, open opener) {
	var few counted
	for _, cores := range []int{2, 16, 64, 192} {
		assumeCPUs(t, cores, cores)
		many := count(t, open, cores)
		t.Logf("%3d cores: %d large steps, with %d tasks or more; a run holds %d kB", cores, many.large, many.fewest, many.arena/1000)
		if cores == 2 {
			few = many
			continue
		}
		for name, want := range few.out {
			if want, ok := want.(*tensor.Tensor); ok && !bytes.Equal(many.out[name].(*tensor.Tensor).Bytes(), want.Bytes()) {
				t.Errorf("%s is not the same on %d cores as on 2", name, cores)
			}
		}
		// There may be a run for each core, so a run's own memory must not grow with them too.
		if many.arena > 2*few.arena+int64(cores)*1024 {
			t.Errorf("a run holds %d bytes on %d cores, and %d on 2", many.arena, cores, few.arena)
		}
	}
}

type counted struct {
	out           tenon.Values
	arena         int64
	large, fewest int // the steps that are worth every core, and the fewest tasks of one
}

// count runs a model, and wants each step to have a task for every thread that it is worth.
func count(t *testing.T, open opener, cores int) (c counted) {
	tasks := 1
	model, in := open(t, tenon.Observe(func(e tenon.Event) {
		worth := min(threadsWorth(e), cores)
		// Units convert their operands in each task, and so have few.
		if tasks < worth && !strings.Contains(e.Kernel, "+") {
			t.Errorf("on %d cores, %s for %v has %d tasks, want %d", cores, e.Kernel, e.Out[0], tasks, worth)
		}
		if worth == cores {
			c.large++
			if c.fewest == 0 || tasks < c.fewest {
				c.fewest = tasks
			}
		}
		tasks = 1
	}))
	defer model.Close()
	pool.Watch = func(chunks int) { tasks = max(tasks, chunks) }
	defer func() { pool.Watch = nil }()
	out, err := model.Run(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	c.out, c.arena = out, model.Usage().Arenas
	return c
}

// threadsWorth returns how many threads a step has work for.
func threadsWorth(e tenon.Event) int {
	const tileRows, tileCols = 6, 64 // the registers' worth of a product's result, which one thread must sum
	worth := int(e.Operations / worthAThread)
	switch {
	case e.Operator == "LSTM": // its steps follow each other
		return worth / e.In[0].Dims()[0]
	case e.Kernel == "denseGemm":
		dims := e.Out[0].Dims()
		channels := dims[len(dims)-1]
		return min(worth, max(e.Out[0].Len()/channels/tileRows, 1)*max(channels/tileCols, 1))
	case e.Kernel == "windowBlock" && e.Out[0].Dims()[3] <= tileCols: // it cuts no row of pixels
		return min(worth, e.Out[0].Dims()[1])
	}
	return worth
}

// BenchmarkTooManyThreads gives a run's time with GOMAXPROCS at 64 over that with the usual, in turns: as it is,
// and with the pool made to believe in 64 cores, as when other processes take those that it counted on.
func BenchmarkTooManyThreads(b *testing.B) {
	usual := runtime.GOMAXPROCS(0)
	machines := []struct{ cpus, procs int }{{0, usual}, {0, 64}, {64, 64}}
	for _, name := range floatSet {
		b.Run(name, func(b *testing.B) {
			var plain, believed []float64
			for b.Loop() {
				var times []float64
				for _, m := range machines {
					assumeCPUs(b, m.cpus, m.procs)
					times = append(times, timeRuns(b, cached(name)))
				}
				plain, believed = append(plain, times[1]/times[0]), append(believed, times[2]/times[0])
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(plain), "ratio")
			b.ReportMetric(median(believed), "ratio-believed")
		})
	}
}

// timeRuns returns the median seconds of the runs in a tenth of a second.
func timeRuns(b *testing.B, open opener) float64 {
	model, in := open(b)
	defer model.Close()
	var times []float64
	out := tenon.Values{}
	for begin := time.Now(); len(times) < 3 || time.Since(begin) < 100*time.Millisecond; {
		start := time.Now()
		if err := model.RunInto(b.Context(), in, out); err != nil {
			b.Fatal(err)
		}
		times = append(times, time.Since(start).Seconds())
	}
	return median(times)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
