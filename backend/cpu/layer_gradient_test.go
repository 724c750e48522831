package cpu_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/gradient"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// layers is a small graph of float inputs whose gradients are checked.
type layers struct {
	build  func(b *graph.Builder, in []*graph.Value) *graph.Value
	in     []*tensor.Tensor // nil for an absent one
	frozen uint             // a bit for each input whose gradient is not wanted
}

func single(op operator.Operator, in ...*tensor.Tensor) layers {
	return layers{in: in, build: func(b *graph.Builder, in []*graph.Value) *graph.Value { return b.Apply(op, in...) }}
}

// drawer draws the parts of a random case.
type drawer struct{ *rand.Rand }

func (d drawer) among(choices ...int) int { return choices[d.IntN(len(choices))] }

func (d drawer) flip() bool { return d.IntN(2) == 0 }

func (d drawer) tensor(dims ...int) *tensor.Tensor { return testkit.Random(d.Uint64(), dims...) }

func (d drawer) maybe(dims ...int) *tensor.Tensor {
	if d.flip() {
		return nil
	}
	return d.tensor(dims...)
}

func cast(t *testing.T, v *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	t.Helper()
	v, err := tensor.Cast(v, dtype)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// compile plans the result, weighted at random, and then the gradients of its sum. It also returns the inputs.
func (l layers) compile(t *testing.T, dtype tensor.DType, rewrites bool, threads int) (*scheduler.Plan, []tensor.Value) {
	t.Helper()
	var inputs []tensor.Value
	config := testkit.Config(t, rewrites)
	config.Threads = threads
	plan, err := testkit.Compile(config, func(b *graph.Builder) {
		values, wanted := make([]*graph.Value, len(l.in)), []*graph.Value(nil)
		for i, v := range l.in {
			if v != nil {
				inputs = append(inputs, cast(t, v, dtype))
				values[i] = b.Input("", testkit.TypeOf(inputs[len(inputs)-1]))
			}
			if v != nil && l.frozen>>i&1 == 0 {
				wanted = append(wanted, values[i])
			}
		}
		y := l.build(b, values)
		if b.Err() != nil {
			return
		}
		dy := b.Constant(cast(t, testkit.Random(1, y.Dims()...), dtype))
		b.Output(b.Apply(operator.Mul{}, y, dy))
		gradients, err := gradient.Add(b, gradient.Request{Outputs: []*graph.Value{y}, Gradients: []*graph.Value{dy}, Inputs: wanted})
		if err != nil {
			t.Fatal(err)
		}
		b.Output(gradients...)
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(plan.Close)
	return plan, inputs
}

func outputs(t *testing.T, plan *scheduler.Plan, inputs []tensor.Value) (results []*tensor.Tensor) {
	t.Helper()
	values, err := testkit.RunPlan(t, plan, inputs...)
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range values {
		results = append(results, v.(*tensor.Tensor))
	}
	return results
}

// check compares float64 with finite differences, float32 with float64, and
// one thread with three. It returns the operators of the rewritten plan.
func (l layers) check(t *testing.T) []string {
	t.Helper()
	plan, inputs := l.compile(t, tensor.Float64, false, 1)
	want := outputs(t, plan, inputs)
	l.checkDifferences(t, plan, inputs, want[1:])
	var got []*tensor.Tensor
	for _, rewrites := range []bool{false, true} {
		plan, inputs = l.compile(t, tensor.Float32, rewrites, 1)
		got = outputs(t, plan, inputs)
		checkAllocations(t, plan, inputs)
		for i := range want {
			var gap, size float64
			precise := want[i].Floats()
			for at, v := range got[i].Floats() {
				gap, size = gap+(v-precise[at])*(v-precise[at]), size+precise[at]*precise[at]
			}
			if !(math.Sqrt(gap) <= 1e-4*max(math.Sqrt(size), 1)) {
				t.Errorf("rewrites %v: output %d is %g from float64's, whose norm is %g", rewrites, i, math.Sqrt(gap), math.Sqrt(size))
			}
		}
	}
	plan, inputs = l.compile(t, tensor.Float32, true, 3)
	for i, shared := range outputs(t, plan, inputs) {
		if !bytes.Equal(shared.Bytes(), got[i].Bytes()) {
			t.Errorf("output %d depends on the threads", i)
		}
	}
	return plan.Operators()
}

func checkAllocations(t *testing.T, plan *scheduler.Plan, inputs []tensor.Value) {
	t.Helper()
	in, out := map[string]tensor.Value{}, map[string]tensor.Value{}
	for i, v := range inputs {
		in[strconv.Itoa(i)] = v
	}
	err := plan.Run(t.Context(), in, out) // it allocates the outputs
	if count := testing.AllocsPerRun(2, func() { err = errors.Join(err, plan.Run(t.Context(), in, out)) }); count > 0 || err != nil {
		t.Errorf("a run of %v allocates %v times, with error %v", plan.Operators(), count, err)
	}
}

// checkDifferences moves each input in a random direction.
func (l layers) checkDifferences(t *testing.T, plan *scheduler.Plan, inputs []tensor.Value, gradients []*tensor.Tensor) {
	t.Helper()
	const step = 1e-7
	at := -1
	for i, x := range l.in {
		if x == nil {
			continue
		}
		at++
		if l.frozen>>i&1 != 0 {
			continue
		}
		direction, original := testkit.Random(2, x.Dims()...).Floats(), inputs[at]
		var got, want float64
		for e, g := range gradients[0].Floats() {
			got += g * direction[e]
		}
		for _, sign := range []float64{1, -1} {
			moved := x.Floats()
			for e := range moved {
				moved[e] += sign * step * direction[e]
			}
			inputs[at] = tensor.Of(moved, x.Dims()...)
			for _, v := range outputs(t, plan, inputs)[0].Floats() {
				want += sign * v / (2 * step)
			}
		}
		if !(math.Abs(got-want) <= 1e-4*max(math.Abs(want), 1)) {
			t.Errorf("along input %d the slope is %g, but finite differences give %g", i, got, want)
		}
		inputs[at], gradients = original, gradients[1:]
	}
}
