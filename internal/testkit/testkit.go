// Package testkit runs operators and small graphs on the CPU backend, for tests.
package testkit

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// Case is one application of an operator, with its answer.
type Case struct {
	Name string
	Op   operator.Operator
	In   []tensor.Value // nil for an absent input
	Want []tensor.Value // nil for an output that is not wanted
	Err  string         // part of the error, if one is wanted
	// Tolerance is relative to the larger of 1 and the wanted float; 0 means 1e-5.
	Tolerance float64
}

// Values lists values.
func Values(values ...tensor.Value) []tensor.Value { return values }

// Dims is the shape of a tensor that is yet to be filled.
type Dims[T tensor.Elem] []int

// Of returns the tensor with these elements.
func (d Dims[T]) Of(values ...T) *tensor.Tensor { return tensor.Vector(values...).Reshape(d...) }

// F32 starts a float32 tensor.
func F32(dims ...int) Dims[float32] { return dims }

// F64 starts a float64 tensor.
func F64(dims ...int) Dims[float64] { return dims }

// I32 starts an int32 tensor.
func I32(dims ...int) Dims[int32] { return dims }

// I64 starts an int64 tensor.
func I64(dims ...int) Dims[int64] { return dims }

// I8 starts an int8 tensor.
func I8(dims ...int) Dims[int8] { return dims }

// U8 starts a uint8 tensor.
func U8(dims ...int) Dims[uint8] { return dims }

// Bool starts a bool tensor.
func Bool(dims ...int) Dims[bool] { return dims }

// Text starts a string tensor.
func Text(dims ...int) Dims[string] { return dims }

// Random returns float32 values from -1 to 1.
func Random(seed uint64, dims ...int) *tensor.Tensor {
	t, random := tensor.New(tensor.Float32, dims...), rand.New(rand.NewPCG(seed, 0))
	values, _ := tensor.Data[float32](t)
	for i := range values {
		values[i] = 2*random.Float32() - 1
	}
	return t
}

// Draws returns how many random cases to try: all, or a fifth of them with -short, as under an emulator.
func Draws(all int) int {
	if testing.Short() {
		return all / 5
	}
	return all
}

// Config returns the configuration of the CPU backend, with a registrar that may be changed.
func Config(t testing.TB, rewrites bool) scheduler.Config {
	t.Helper()
	config, err := tenon.Configure(tenon.Registrar(tenon.DefaultRegistrar()), tenon.Seed(0))
	if err != nil {
		t.Fatal(err)
	}
	config.NoRewrites = !rewrites
	config.BuiltIn = nil // the rules do not spare the kernels that a test adds
	return config
}

// TypeOf describes a value.
func TypeOf(v tensor.Value) operator.Info {
	switch v := v.(type) {
	case *tensor.Tensor:
		return operator.Constant(v).Type()
	case tensor.Sequence:
		if len(v.Items) == 0 {
			return operator.SequenceOf(operator.Unranked(v.DType))
		}
		return operator.SequenceOf(TypeOf(v.Items[0]).Join(operator.Info{}))
	case tensor.Map:
		return operator.MapOf(v.Keys.DType(), operator.Unranked(v.Values.DType()))
	case tensor.Optional:
		if v.Value == nil {
			return operator.OptionalOf(operator.Unranked(tensor.Float32))
		}
		return operator.OptionalOf(TypeOf(v.Value))
	}
	return operator.Info{}
}

// Compile plans the graph that build makes, whose inputs and outputs are named "0", "1" and so on.
func Compile(config scheduler.Config, build func(b *graph.Builder)) (*scheduler.Plan, error) {
	b := graph.NewBuilder(new(graph.Graph))
	build(b)
	if b.Err() != nil {
		return nil, b.Err()
	}
	b.Prune()
	for i, v := range b.Graph.Inputs {
		v.Name = strconv.Itoa(i)
	}
	names := lists.Map(lists.Range(0, len(b.Graph.Outputs)), strconv.Itoa)
	return scheduler.Compile(b.Graph, names, config)
}

// RunPlan runs a plan from [Compile] twice, since the second run meets used memory.
func RunPlan(t testing.TB, plan *scheduler.Plan, inputs ...tensor.Value) ([]tensor.Value, error) {
	t.Helper()
	in, out := map[string]tensor.Value{}, map[string]tensor.Value{}
	for i, v := range inputs {
		in[strconv.Itoa(i)] = tensor.Clone(v)
	}
	for range 2 {
		for _, v := range out {
			if used, ok := v.(*tensor.Tensor); ok {
				for i := range used.Bytes() {
					used.Bytes()[i] = 0xff
				}
			}
		}
		if err := plan.Run(t.Context(), in, out); err != nil {
			return nil, err
		}
	}
	for i, v := range inputs {
		if diff := Diff(in[strconv.Itoa(i)], v, 0); diff != "" {
			t.Errorf("the run changed input %d: %s", i, diff)
		}
	}
	return lists.Map(lists.Range(0, len(out)), func(i int) tensor.Value { return out[strconv.Itoa(i)] }), nil
}

// apply runs op with the first fed inputs fed and the rest constant. With a nil want it gives all outputs.
func apply(t testing.TB, op operator.Operator, in, want []tensor.Value, fed int, rewrites bool) ([]tensor.Value, error) {
	t.Helper()
	var inputs []tensor.Value
	plan, err := Compile(Config(t, rewrites), func(b *graph.Builder) {
		values := make([]*graph.Value, len(in))
		for i, v := range in {
			if constant, ok := v.(*tensor.Tensor); ok && i >= fed {
				values[i] = b.Constant(constant)
			} else if v != nil {
				values[i], inputs = b.Input("", TypeOf(v)), append(inputs, v)
			}
		}
		for i, v := range b.Add(op, values...).Out {
			if want == nil && v.Present() || i < len(want) && want[i] != nil {
				b.Output(v)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return RunPlan(t, plan, inputs...)
}

// Eval returns all the outputs of op, with no rewrites.
func Eval(t testing.TB, op operator.Operator, in ...tensor.Value) []tensor.Value {
	t.Helper()
	out, err := apply(t, op, in, nil, len(in), false)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// Run checks each case twice: with all inputs fed and no rewrites, and with
// rewrites and all inputs but the first constant.
func Run(t *testing.T, cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name+"/fed", func(t *testing.T) { c.check(t, len(c.In), false) })
		t.Run(c.Name+"/constant", func(t *testing.T) { c.check(t, 1, true) })
	}
}

func (c Case) check(t *testing.T, fed int, rewrites bool) {
	got, err := apply(t, c.Op, c.In, c.Want, fed, rewrites)
	if c.Err != "" {
		if err == nil || !strings.Contains(err.Error(), c.Err) || strings.Contains(err.Error(), "panic") {
			t.Fatalf("got error %v, want one with %q", err, c.Err)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	compare(t, got, slices.DeleteFunc(slices.Clone(c.Want), func(v tensor.Value) bool { return v == nil }), cmp.Or(c.Tolerance, 1e-5))
}

func compare(t testing.TB, got, want []tensor.Value, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d outputs, want %d", len(got), len(want))
	}
	for i := range want {
		if diff := Diff(got[i], want[i], tolerance); diff != "" {
			t.Errorf("output %d: %s", i, diff)
		}
	}
}

// SameRewritten checks that a graph gives the same results, within 1e-4, with
// rewrites on and off. It returns the operators of the rewritten plan.
func SameRewritten(t testing.TB, build func(b *graph.Builder), inputs ...tensor.Value) []string {
	t.Helper()
	run := func(rewrites bool) (*scheduler.Plan, []tensor.Value) {
		plan, err := Compile(Config(t, rewrites), build)
		if err != nil {
			t.Fatalf("rewrites %v: %v", rewrites, err)
		}
		out, err := RunPlan(t, plan, inputs...)
		if err != nil {
			t.Fatalf("rewrites %v: %v", rewrites, err)
		}
		return plan, out
	}
	_, want := run(false)
	plan, got := run(true)
	compare(t, got, want, 1e-4)
	return plan.Operators()
}
