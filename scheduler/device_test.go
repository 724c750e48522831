package scheduler_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/simdevice"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

type values = map[string]tensor.Value

// rig is the CPU behind simulated devices, the first of which is "sim".
type rig struct {
	scheduler.Config
	t      *testing.T
	driver *simdevice.Driver
	device *backend.Device

	streams  bool // the devices have a queue for each run
	streamer *simdevice.Streamer
}

func newRig(t *testing.T, memory int64) *rig { return newRigWith(t, memory, false) }

// withAndWithoutStreams runs a test on a device with one queue, and on one with many.
func withAndWithoutStreams(t *testing.T, memory int64, test func(*testing.T, *rig)) {
	t.Run("one queue", func(t *testing.T) { test(t, newRigWith(t, memory, false)) })
	t.Run("streams", func(t *testing.T) { test(t, newRigWith(t, memory, true)) })
}

func newRigWith(t *testing.T, memory int64, streams bool) *rig {
	r := &rig{Config: testkit.Config(t, true), t: t, streams: streams}
	r.Devices = map[string]*backend.Device{}
	r.driver, r.device = r.addDevice("sim", memory)
	return r
}

func (r *rig) addDevice(name string, memory int64) (*simdevice.Driver, *backend.Device) {
	r.streamer = &simdevice.Streamer{Driver: simdevice.Driver{Size: memory}}
	driver := &r.streamer.Driver
	r.Devices[name], r.Backends = backend.NewDevice(driver), append([]string{name}, r.Backends...)
	if r.streams {
		r.Devices[name] = backend.NewDevice(r.streamer)
	}
	if err := r.Registrar.Register(name, simdevice.Kernels()...); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		if driver.Buffers != 0 || driver.Recordings != 0 {
			r.t.Errorf("%s is left with %d buffers and %d recordings", name, driver.Buffers, driver.Recordings)
		}
	})
	return driver, r.Devices[name]
}

func (r *rig) compile(build func(*graph.Builder)) *scheduler.Plan {
	r.t.Helper()
	plan, err := testkit.Compile(r.Config, build)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(plan.Close)
	return plan
}

// agree holds a plan's results to those of the CPU alone, run at once and replayed.
func (r *rig) agree(plan *scheduler.Plan, build func(*graph.Builder), in ...tensor.Value) {
	r.t.Helper()
	reference, err := testkit.Compile(testkit.Config(r.t, false), build)
	if err != nil {
		r.t.Fatal(err)
	}
	defer reference.Close()
	want, wantErr := testkit.RunPlan(r.t, reference, in...)
	got, err := testkit.RunPlan(r.t, plan, in...)
	if err := errors.Join(err, wantErr); err != nil {
		r.t.Fatalf("%v\n%s", err, plan.Explain())
	}
	for i := range want {
		if diff := testkit.Diff(got[i], want[i], 1e-4); diff != "" {
			r.t.Fatalf("output %d: %s\n%s", i, diff, plan.Explain())
		}
	}
}

func rows(b *graph.Builder, width int) *graph.Value {
	return b.Input("", operator.Tensor(tensor.Float32, tensor.Symbol("rows"), tensor.Fixed(width)))
}

func named(b *graph.Builder, name string, op operator.Operator, in ...*graph.Value) *graph.Value {
	b.Name = name
	return b.Apply(op, in...)
}

func layer(b *graph.Builder, name string, x *graph.Value, width int) *graph.Value {
	depth, _ := x.Shape[1].Int()
	weights := testkit.Random(uint64(name[0]), depth, width)
	data, _ := tensor.Data[float32](weights)
	for i := range data {
		data[i] /= float32(depth) // so that many layers do not magnify rounding
	}
	return named(b, name, operator.MatMul{}, x, b.Constant(weights))
}

func twoLayers(b *graph.Builder) { b.Output(layer(b, "b", layer(b, "a", rows(b, 80), 80), 2)) }

func TestPlacement(t *testing.T) {
	const plenty = 1 << 24
	tests := []struct {
		name   string
		memory int64
		place  map[string]string
		build  func(*graph.Builder)
		rows   int
		want   string // the steps of a run
		why    string
	}{
		{name: "a fused operator runs in the parts that the device has", build: twoLayers, want: "upload:sim MatMul:sim MatMul:sim",
			why: "a run copies 1 values (640 bytes) to it and 1 values (16 bytes) back"},
		{name: "what the device lacks runs on the host", want: "upload:sim MatMul:sim download:sim Erf:cpu upload:sim MatMul:sim",
			build: func(b *graph.Builder) {
				b.Output(layer(b, "b", named(b, "erf", operator.Erf{}, layer(b, "a", rows(b, 80), 4)), 4))
			}, why: "is on cpu: sim has no kernel for Erf(float32) float32"},
		{name: "light work among the host's stays there", want: "Softmax:cpu Relu:cpu Softmax:cpu", why: "too little work to copy to sim",
			build: func(b *graph.Builder) {
				b.Output(b.Apply(operator.Softmax{}, b.Apply(operator.Relu{}, b.Apply(operator.Softmax{}, rows(b, 80)))))
			}},
		{name: "each node of a light group has the reason", want: "Softmax:cpu Relu:cpu Add:cpu", why: "is on cpu: it is too little work to copy to sim for\nsim (",
			build: func(b *graph.Builder) {
				x := b.Apply(operator.Softmax{}, rows(b, 80))
				y := b.Apply(operator.Relu{}, x)
				b.Output(y, b.Apply(operator.Add{}, x, y))
			}},
		{name: "nodes of one name are placed apart", want: "upload:sim MatMul:sim download:sim FC:cpu",
			build: func(b *graph.Builder) {
				b.Output(b.Apply(operator.Tanh{}, layer(b, "a", layer(b, "a", rows(b, 80), 80), 2)))
			}},
		{name: "weights past the budget stay on the host", memory: 20000, build: twoLayers, want: "FC:cpu upload:sim MatMul:sim",
			why: "with it sim would need 25600 bytes, and has 20000"},
		{name: "dims that are too large move a step when they are known", memory: 100000, rows: 150, build: twoLayers,
			want: "MatMul:cpu upload:sim MatMul:sim", why: "it needs 96320 bytes, and sim has 73760"},
		{name: "a kernel that declines dims leaves them to the host", want: "Add:cpu", why: "it does not broadcast",
			build: func(b *graph.Builder) {
				b.Output(b.Apply(operator.Add{}, rows(b, 80), b.Constant(testkit.Random(1, 80))))
			}},
		{name: "a node is forced onto the host", place: map[string]string{"b": "cpu"}, build: twoLayers, want: "upload:sim MatMul:sim download:sim FC:cpu"},
		{name: "a name outranks the model", place: map[string]string{"": "cpu", "b*": "sim"}, build: twoLayers, want: "FC:cpu upload:sim MatMul:sim"},
		{name: "dims are read without a copy", want: "upload:sim Relu:sim Relu:sim", place: map[string]string{"": "sim"},
			build: func(b *graph.Builder) {
				x := b.Apply(operator.Relu{}, rows(b, 80))
				size := b.Apply(operator.Reshape{}, b.Apply(operator.Size{}, x), b.IntVector(1))
				b.Output(b.Apply(operator.Relu{}, b.Apply(operator.Reshape{}, x, size)))
			}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t, plenty)
			r.Place = test.place
			if test.memory > 0 {
				r.device.SetBudget(test.memory)
			}
			var ran []string
			r.Observe = func(e backend.Event) { ran = append(ran, e.Operator+":"+e.Backend) }
			plan := r.compile(test.build)
			r.agree(plan, test.build, testkit.Random(1, max(test.rows, 2), 80))
			if got := strings.Join(ran[len(ran)/2:], " "); got != test.want || !strings.Contains(plan.Explain(), test.why) {
				t.Errorf("ran %s, want %s and the reason %q\n%s", got, test.want, test.why, plan.Explain())
			}
		})
	}
}

func TestForcingThatCannotHoldIsAnError(t *testing.T) {
	softmax := func(b *graph.Builder) { b.Output(named(b, "s", operator.Erf{}, rows(b, 4))) }
	for key, want := range map[string]string{
		"":      `node "s" (Erf): it is forced onto sim, but sim has no kernel for Erf(float32) float32`,
		"other": `"other" is to be placed on sim, but the plan has no such node`,
	} {
		r := newRig(t, 1<<20)
		r.Place = map[string]string{key: "sim"}
		if _, err := testkit.Compile(r.Config, softmax); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRunningOutOfDeviceMemoryLeaksNothing(t *testing.T) {
	r := newRig(t, 26000)
	r.Place = map[string]string{"": "sim"}
	if _, err := testkit.Compile(r.Config, twoLayers); !errors.Is(err, backend.ErrDeviceMemory) || r.driver.Buffers != 0 {
		t.Fatalf("weights: got %v and %d buffers, want no memory and none", err, r.driver.Buffers)
	}
	r = newRig(t, 40000)
	r.Place = map[string]string{"": "sim"}
	plan := r.compile(twoLayers)
	if _, err := testkit.RunPlan(t, plan, testkit.Random(1, 100, 80)); !errors.Is(err, backend.ErrDeviceMemory) {
		t.Fatalf("a run: got %v, want no memory", err)
	}
	r.agree(plan, twoLayers, testkit.Random(1, 2, 80))
}

func TestWeightsAreUploadedOnceAndWorkIsReplayed(t *testing.T) {
	r := newRig(t, 1<<20)
	plan := r.compile(twoLayers)
	for range 2 {
		r.agree(plan, twoLayers, testkit.Random(1, 2, 80))
	}
	want := simdevice.Counts{Buffers: 3, Writes: 2 + 4, Reads: 4, Launches: 2, Recordings: 1, Replays: 3}
	if diff := cmp.Diff(want, r.driver.Counts); diff != "" {
		t.Error(diff)
	}
}

func TestValuesStayOnTheDeviceBetweenRuns(t *testing.T) {
	double := func(b *graph.Builder) {
		x := rows(b, 2)
		b.Output(b.Apply(operator.Add{}, x, x))
	}
	for i, place := range []string{"sim", "cpu", "sim", "cpu"} {
		r := newRigWith(t, 1<<20, i >= 2)
		r.Place = map[string]string{"": place}
		plan := r.compile(double)
		state, err := r.device.Upload(testkit.F32(1, 2).Of(1, -3))
		for i := 0; i < 3 && err == nil; i++ {
			err = plan.Run(t.Context(), values{"0": state}, values{"0": state})
		}
		if err != nil {
			t.Fatal(err)
		}
		if place == "sim" && r.driver.Moved != 8 {
			t.Errorf("%d bytes have crossed, want the one upload and no download", r.driver.Moved)
		}
		got, err := state.Download()
		if err != nil || !got.Equal(testkit.F32(1, 2).Of(8, -24)) {
			t.Errorf("on %s: got %v, %v, want [8 -24]", place, got.Floats(), err)
		}
		state.Free()
		if err := plan.Run(t.Context(), values{"0": state}, values{}); err == nil || !strings.Contains(err.Error(), "got an empty tensor on a device") {
			t.Errorf("a freed input: got %v", err)
		}
	}
}

func TestBadDataOnADeviceIsAnErrorOfItsNode(t *testing.T) {
	withAndWithoutStreams(t, 1<<20, testBadData)
}

func testBadData(t *testing.T, r *rig) {
	plan := r.compile(func(b *graph.Builder) {
		b.Output(named(b, "pick", operator.Gather{}, b.Constant(tensor.Vector[float32](5, 6)), b.Input("", operator.Tensor(tensor.Int64, tensor.Fixed(1)))))
	})
	for _, index := range []int64{7, 1, 1, 9, 9, 0} {
		out, want := values{}, fmt.Sprintf(`node "pick" (Gather): index %d is out of range`, index)
		err := plan.Run(t.Context(), values{"0": tensor.Vector(index)}, out)
		if index > 1 && fmt.Sprint(err) != want || index <= 1 && (err != nil || !tensor.Vector(5+float32(index)).Equal(out["0"].(*tensor.Tensor))) {
			t.Errorf("index %d: got %v, %v", index, out, err)
		}
	}
}

func TestStepsWhoseDimsComeFromDataUseTheDeviceIfTheyAreHeavy(t *testing.T) {
	build := func(b *graph.Builder) {
		x := b.Apply(operator.Reshape{}, rows(b, 80), b.Input("", operator.Tensor(tensor.Int64, tensor.Fixed(2))))
		b.Output(b.Apply(operator.Relu{}, b.Apply(operator.MatMul{}, x, b.Constant(testkit.Random(2, 80, 80)))))
	}
	r := newRig(t, 1<<20)
	r.NoRewrites = true
	r.agree(r.compile(build), build, testkit.Random(1, 64, 80), tensor.Vector[int64](-1, 80))
	if r.driver.Launches != 2 {
		t.Errorf("two runs made %d launches, want one each for MatMul", r.driver.Launches)
	}
}

// tangle builds a random graph of [rows 8] values, with bodies nested so deep.
func tangle(seed uint64, depth int) func(*graph.Builder) {
	return func(b *graph.Builder) {
		random := rand.New(rand.NewPCG(seed, uint64(depth)))
		made := []*graph.Value{rows(b, 8), rows(b, 8)}
		pick := func() *graph.Value { return made[len(made)-1-random.IntN(min(len(made), 5))] }
		for i := range 8 << depth {
			b.Name = fmt.Sprint("n", i%3, i)
			var next *graph.Value
			switch kind := random.IntN(9); {
			case kind == 0:
				next = b.Apply(operator.Relu{}, pick())
			case kind == 1:
				next = b.Apply(operator.Tanh{}, pick())
			case kind == 2:
				next = layer(b, b.Name, pick(), 8)
			case kind == 3:
				next = b.Apply(operator.Reshape{}, b.Apply(operator.Reshape{}, pick(), b.IntVector(-1)), b.IntVector(-1, 8))
			case kind == 4: // a view of a large constant
				wide := b.Apply(operator.MatMul{}, pick(), b.Apply(operator.Reshape{}, b.Constant(testkit.Random(3, 8*520)), b.IntVector(8, 520)))
				next = layer(b, b.Name, wide, 8)
			case kind == 5 && depth > 0:
				next = control(b, tangle(random.Uint64(), depth-1), random.IntN(3), pick(), pick())
			default:
				next = b.Apply(operator.Add{}, pick(), pick())
			}
			made = append(made, next)
		}
		b.Output(made[len(made)-1], pick(), made[random.IntN(len(made))])
	}
}

// control applies a tangle to x and y in an If, or in so many trips of a Loop that carries x.
func control(b *graph.Builder, tangle func(*graph.Builder), trips int, x, y *graph.Value) *graph.Value {
	body := func() *graph.Graph {
		inner := graph.NewBuilder(new(graph.Graph))
		if trips > 0 {
			inner.Input("", operator.Tensor(tensor.Int64))
			inner.Output(inner.Input("", operator.Tensor(tensor.Bool)))
		}
		all := graph.NewBuilder(new(graph.Graph))
		tangle(all)
		inner.Output(inner.Inline(all.Graph, rows(inner, 8), rows(inner, 8))[0])
		inner.Prune()
		return inner.Graph
	}
	results := []operator.Info{x.Type()}
	if trips > 0 {
		n := b.Add(operator.Loop{Carried: 1, Results: results}, b.Scalar(tensor.Int64, float64(trips+1)), nil, x, y)
		n.Bodies = []*graph.Graph{body()}
		return n.Out[0]
	}
	n := b.Add(operator.If{Results: results}, b.Cast(b.Apply(operator.Size{}, x), tensor.Bool), x, y)
	n.Bodies = []*graph.Graph{body(), body()}
	return n.Out[0]
}

func TestAnyPlacementGivesTheCPUsResults(t *testing.T) {
	for seed := range uint64(100) {
		r, build := newRigWith(t, 1<<(10+seed%11), seed%5 < 3), tangle(seed, 1)
		r.NoRewrites = seed%2 == 0
		if seed%3 == 0 {
			r.addDevice("small", 2048)
		}
		plan := r.compile(build)
		for _, count := range []int{3, 0, 40, 3, 100} {
			r.agree(plan, build, testkit.Random(1, count, 8), testkit.Random(2, count, 8))
		}
	}
}

func TestRunsTakeTurnsOnADeviceThatHoldsOnlyOne(t *testing.T) {
	withAndWithoutStreams(t, 50000, testTurns)
}

func testTurns(_ *testing.T, r *rig) {
	r.Place = map[string]string{"": "sim"}
	plan := r.compile(twoLayers)
	var group sync.WaitGroup
	for count := range 8 {
		group.Go(func() {
			for range 5 {
				r.agree(plan, twoLayers, testkit.Random(1, 24+count, 80))
			}
		})
	}
	group.Wait()
}

func TestAReplayedRunWaitsOnce(t *testing.T) {
	r := newRigWith(t, 1<<20, true)
	plan := r.compile(func(b *graph.Builder) {
		picked := b.Apply(operator.Gather{}, b.Constant(tensor.Vector[float32](-5, 6)), b.Input("", operator.Tensor(tensor.Int64, tensor.Fixed(1))))
		b.Output(picked, b.Apply(operator.Relu{}, picked))
	})
	in, out := values{"0": tensor.Vector[int64](0)}, values{}
	var waits, moved int
	for range 3 {
		waits, moved = r.streamer.Waits, r.driver.Moved
		if err := plan.Run(t.Context(), in, out); err != nil {
			t.Fatal(err)
		}
	}
	// The input goes, and two outputs and the report of faults come back.
	waits, moved = r.streamer.Waits-waits, r.driver.Moved-moved
	if waits != 1 || moved != 8+4+4+16 {
		t.Errorf("a run waits %d times and moves %d bytes, want once and 32", waits, moved)
	}
}

func TestARunGoesOnWhileAnotherWaits(t *testing.T) {
	r := newRigWith(t, 1<<20, true)
	plan := r.compile(twoLayers)
	var inner bool
	r.streamer.BeforeWait = func() error {
		if !inner {
			inner = true
			r.agree(plan, twoLayers, testkit.Random(2, 3, 80))
		}
		return nil
	}
	r.agree(plan, twoLayers, testkit.Random(1, 3, 80))
	if r.streamer.Streams != 2 {
		t.Errorf("there are %d streams, want one for each run", r.streamer.Streams)
	}
}

func TestDimsThatTakeTurnsAreReplayedToo(t *testing.T) {
	r := newRig(t, 1<<20)
	plan := r.compile(twoLayers)
	// The last count outgrows the arena, which the earlier recordings point into.
	for _, count := range []int{9, 2, 9, 2, 9, 2, 300, 2} {
		r.agree(plan, twoLayers, testkit.Random(1, count, 80))
		if count == 9 && r.driver.Launches > 4 {
			t.Errorf("there have been %d launches, want two for each new count", r.driver.Launches)
		}
	}
}
