package cuda

import (
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend/cuda/internal/libcuda"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// meter counts what a driver is asked to do.
type meter struct {
	libcuda.API
	bytes, launches, graphs atomic.Int64
}

func (m *meter) Write(to libcuda.Address, from []byte, on libcuda.Stream) error {
	m.bytes.Add(int64(len(from)))
	return m.API.Write(to, from, on)
}

func (m *meter) Read(to []byte, from libcuda.Address, on libcuda.Stream) error {
	m.bytes.Add(int64(len(to)))
	return m.API.Read(to, from, on)
}

func (m *meter) Copy(to, from libcuda.Address, size int, on libcuda.Stream) error {
	m.bytes.Add(int64(size))
	return m.API.Copy(to, from, size, on)
}

func (m *meter) Launch(k *libcuda.Kernel, on libcuda.Stream) error {
	m.launches.Add(1)
	return m.API.Launch(k, on)
}

func (m *meter) LaunchGraph(g libcuda.GraphExec, on libcuda.Stream) error {
	m.graphs.Add(1)
	return m.API.LaunchGraph(g, on)
}

// decoder has layers of attention with 2 heads of 16, and the products around it.
func decoder(layers int) (file []byte, feedback map[string]string) {
	b, feedback, seed := onnxtest.New(23), map[string]string{}, uint64(0)
	project := func(x string) string {
		seed++
		return b.Op("Tanh", nil, b.Op("MatMul", nil, x, b.Constant(testkit.Random(seed, 32, 32))))
	}
	x := b.Op("Gather", nil, b.Constant(testkit.Random(0, 8, 32)), b.Input("tokens", tensor.Int64, 1, "new"))
	for layer := range layers {
		names := []string{"key" + strconv.Itoa(layer), "value" + strconv.Itoa(layer)}
		past := func(name string) string { return b.Input(name, tensor.Float32, 1, 2, "past", 16) }
		results := b.OpN(3, "Attention", onnxtest.Attrs{"q_num_heads": 2, "kv_num_heads": 2, "is_causal": 1},
			project(x), project(x), project(x), "", past(names[0]), past(names[1]))
		for i, name := range names {
			b.Output("next_"+name, results[1+i])
			feedback["next_"+name] = name
		}
		x = b.Op("Add", nil, x, project(results[0]))
	}
	b.Output("y", x)
	return b.Bytes(), feedback
}

func TestATokenIsOneGraphAndCopiesNoCache(t *testing.T) {
	r := openRig(t)
	counted := &meter{API: r.driver.api}
	r.driver.api = counted
	file, feedback := decoder(2)
	var states []*tenon.State
	for _, options := range [][]tenon.Option{{tenon.With(extension(r.Device, r.driver)), tenon.Place(Name)}, nil} {
		model, err := tenon.OpenBytes(file, append(options, tenon.Feedback(feedback))...)
		must(t, err)
		defer model.Close()
		states = append(states, model.NewState())
	}
	step := func(tokens ...int64) {
		var results []tensor.Value
		for _, state := range states {
			out, err := state.Run(t.Context(), tenon.Values{"tokens": tensor.Of(tokens, 1, len(tokens))})
			must(t, err)
			results = append(results, out["y"])
		}
		// The mock does not run the model's kernels.
		if diff := testkit.Diff(results[0], results[1], 1e-3); diff != "" && r.Info().Name != "Mock" {
			t.Fatal(diff)
		}
	}
	step(slices.Repeat([]int64{3, 1, 4}, 10)...)
	step(1)
	step(5)
	counted.bytes.Store(0)
	counted.launches.Store(0)
	counted.graphs.Store(0)
	const tokens = 20
	for i := range int64(tokens) {
		step(i % 8)
	}
	// The token goes up and y comes back. The report of faults goes both ways.
	if got, want := counted.bytes.Load(), int64(tokens*(8+4*32+2*16)); got != want {
		t.Errorf("%d bytes have been copied, want %d", got, want)
	}
	if graphs, launches := counted.graphs.Load(), counted.launches.Load(); graphs != tokens || launches != 0 {
		t.Errorf("%d tokens take %d graphs and %d other launches, want a graph each", tokens, graphs, launches)
	}
}

func TestAReplayedModelIsOneGraphAndAllocatesNothing(t *testing.T) {
	skipIfRacing(t)
	r := openRig(t)
	counted := &meter{API: r.driver.api}
	r.driver.api = counted
	b := onnxtest.New(23)
	b.Output("y", b.Op("MatMul", nil, b.Input("x", tensor.Float32, 8, 8), b.Constant(testkit.Random(1, 8, 8))))
	model, err := tenon.OpenBytes(b.Bytes(), tenon.With(extension(r.Device, r.driver)), tenon.Place(Name))
	must(t, err)
	defer model.Close()
	in, out := tenon.Values{"x": testkit.Random(2, 8, 8)}, tenon.Values{}
	run := func() { must(t, model.RunInto(t.Context(), in, out)) }
	run()
	counted.launches.Store(0)
	if allocations := testing.AllocsPerRun(20, run); allocations > 0 || counted.launches.Load() != 0 || counted.graphs.Load() != 21 {
		t.Errorf("21 runs take %d graphs and %d launches, and each makes %v allocations", counted.graphs.Load(), counted.launches.Load(), allocations)
	}
}

// BenchmarkToken decodes with a model so small that the time is that of binding and launching.
func BenchmarkToken(b *testing.B) {
	r := openRig(b)
	file, feedback := decoder(30)
	model, err := tenon.OpenBytes(file, tenon.With(extension(r.Device, r.driver)), tenon.Place(Name), tenon.Feedback(feedback))
	must(b, err)
	defer model.Close()
	state, in, out := model.NewState(), tenon.Values{"tokens": tensor.Of([]int64{1}, 1, 1)}, tenon.Values{}
	b.ReportAllocs()
	for i := 1; b.Loop(); i++ {
		must(b, state.RunInto(b.Context(), in, out))
		if i%500 == 0 {
			state.Reset()
		}
	}
}
