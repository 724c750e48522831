package scheduler_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// rotate moves each element one place on, which cannot be done in place.
type rotate struct{}

func (rotate) Signature() operator.Signature { return "x:T -> y:T" }

func (rotate) Infer(in []operator.Info) ([]operator.Info, error) { return in, nil }

type rotateKernel struct {
	backend.In1[rotate, float32, float32]
	binds *int
}

func (k rotateKernel) Bind(rotate, *backend.Node) (backend.Step, error) {
	*k.binds++
	return func(f *backend.Frame) error {
		x, y := k.Args(f)
		for i := range y {
			y[i] = x[(i+len(x)-1)%len(x)]
		}
		return nil
	}, nil
}

type fixture struct {
	scheduler.Config
	binds int
	ran   []string
}

func newFixture(t *testing.T, rewrites bool) *fixture {
	t.Helper()
	f := &fixture{Config: testkit.Config(t, rewrites)}
	f.Observe = func(e backend.Event) { f.ran = append(f.ran, e.Operator) }
	if err := f.Registrar.Register("cpu", backend.Forward(rotateKernel{binds: &f.binds})...); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *fixture) compile(t *testing.T, build func(b *graph.Builder)) *scheduler.Plan {
	t.Helper()
	plan, err := testkit.Compile(f.Config, build)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// expect runs a plan, and leaves in f.ran the steps of one run.
func (f *fixture) expect(t *testing.T, plan *scheduler.Plan, in []tensor.Value, want ...tensor.Value) {
	t.Helper()
	f.ran = nil
	got, err := testkit.RunPlan(t, plan, in...)
	if err != nil {
		t.Fatal(err)
	}
	f.ran = f.ran[len(f.ran)/2:]
	for i := range want {
		if diff := testkit.Diff(got[i], want[i], 0); diff != "" {
			t.Errorf("output %d: %s\n%s", i, diff, plan.Explain())
		}
	}
}

func (f *fixture) expectSteps(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(f.ran, " "); got != want {
		t.Errorf("ran %q, want %q", got, want)
	}
}

func vector(b *graph.Builder, dtype tensor.DType, length string) *graph.Value {
	return b.Input("", operator.Tensor(dtype, tensor.Symbol(length)))
}

func floats(values ...float32) *tensor.Tensor { return tensor.Vector(values...) }

func TestEqualNodesAreMergedAndConstantsFolded(t *testing.T) {
	f := newFixture(t, true)
	plan := f.compile(t, func(b *graph.Builder) {
		x := vector(b, tensor.Float32, "n")
		folded := b.Apply(rotate{}, b.Constant(floats(10, 20, 30)))
		b.Output(b.Apply(operator.Add{}, b.Apply(rotate{}, x), folded), b.Apply(rotate{}, x), folded, x)
	})
	x := floats(1, 2, 3)
	f.expect(t, plan, testkit.Values(x), floats(33, 11, 22), floats(3, 1, 2), floats(30, 10, 20), x)
	f.expectSteps(t, "rotate Add")
}

func TestBuffersAreReusedAndReshapesAreViews(t *testing.T) {
	f := newFixture(t, false)
	plan := f.compile(t, func(b *graph.Builder) {
		x := b.Input("", operator.Tensor(tensor.Float32, tensor.Fixed(16)))
		for range 16 {
			x = b.Apply(operator.Reshape{}, b.Apply(rotate{}, x), b.IntVector(4, 4))
		}
		b.Output(x)
	})
	x := testkit.Random(1, 16)
	f.expect(t, plan, testkit.Values(x), x.Reshape(4, 4))
	f.expectSteps(t, strings.TrimSpace(strings.Repeat("rotate ", 16)))
	for _, want := range []string{"arena 256 bytes", "view of arena 0+64", `view of output "0"`, "cpu rotateKernel"} {
		if !strings.Contains(plan.Explain(), want) {
			t.Errorf("the explanation lacks %q:\n%s", want, plan.Explain())
		}
	}
}

// Random graphs of views, in-place steps and late ones meet every way to share memory.
func TestSharedMemoryNeverChangesAResult(t *testing.T) {
	for seed := range uint64(200) {
		random, f := rand.New(rand.NewPCG(seed, 1)), newFixture(t, seed%2 == 0)
		x := []float32{1, 2, 3, 4}
		var want []tensor.Value
		plan := f.compile(t, func(b *graph.Builder) {
			values, results := []*graph.Value{vector(b, tensor.Float32, "n")}, [][]float32{x}
			shape := b.Input("", operator.Tensor(tensor.Int64, tensor.Fixed(1)))
			for range 12 {
				i, j := len(values)-1-random.IntN(min(3, len(values))), random.IntN(len(values))
				p, q := results[i], results[j]
				var v *graph.Value
				switch random.IntN(9) {
				case 0, 1:
					v, p = b.Apply(rotate{}, values[i]), []float32{p[3], p[0], p[1], p[2]}
				case 2, 3:
					v = b.Apply(operator.Reshape{}, values[i], b.IntVector(-1))
				case 4:
					v = b.Apply(operator.Reshape{}, values[i], shape)
				default:
					v, p = b.Apply(operator.Add{}, values[i], values[j]), []float32{p[0] + q[0], p[1] + q[1], p[2] + q[2], p[3] + q[3]}
				}
				values, results = append(values, v), append(results, p)
			}
			for _, i := range []int{12, 11, random.IntN(13), random.IntN(13)} {
				b.Output(values[i])
				want = append(want, floats(results[i]...))
			}
		})
		f.expect(t, plan, testkit.Values(floats(x...), tensor.Vector[int64](4)), want...)
	}
}

func TestOnlyStepsWhoseDimsChangeAreBoundAgain(t *testing.T) {
	f := newFixture(t, false)
	plan := f.compile(t, func(b *graph.Builder) {
		b.Output(b.Apply(rotate{}, vector(b, tensor.Float32, "m")), b.Apply(rotate{}, vector(b, tensor.Float32, "n")))
	})
	var binds []int
	for _, length := range []int{2, 3, 2, 3} {
		f.expect(t, plan, testkit.Values(floats(1, 2), testkit.Random(0, length)), floats(2, 1))
		binds = append(binds, f.binds)
	}
	if diff := cmp.Diff([]int{2, 3, 3, 3}, binds); diff != "" {
		t.Error(diff)
	}
}

func TestWhatDependsOnDimsAloneIsNotRun(t *testing.T) {
	f := newFixture(t, false)
	plan := f.compile(t, func(b *graph.Builder) {
		x := vector(b, tensor.Float32, "n")
		b.Output(b.Apply(operator.Add{}, x, b.Cast(b.Apply(operator.Shape{}, b.Apply(rotate{}, x)), tensor.Float32)))
	})
	f.expect(t, plan, testkit.Values(floats(1, 2)), floats(3, 4))
	f.expect(t, plan, testkit.Values(floats(1, 2, 3)), floats(4, 5, 6))
	f.expectSteps(t, "Add")
}

func TestDimsMayDependOnData(t *testing.T) {
	f := newFixture(t, true)
	plan := f.compile(t, func(b *graph.Builder) {
		b.Output(b.Apply(rotate{}, b.Cast(b.Apply(operator.NonZero{}, vector(b, tensor.Float32, "n")), tensor.Float32)))
	})
	f.expect(t, plan, testkit.Values(floats(1, 0, 1, 1)), testkit.F32(1, 3).Of(3, 0, 2))
	f.expect(t, plan, testkit.Values(floats(0, 0, 0, 0)), testkit.F32(1, 0).Of())
	f.expect(t, plan, testkit.Values(floats(0, 1, 0, 1)), testkit.F32(1, 2).Of(3, 1))
}

func TestAFloatRegionIsCastOnlyAtItsEdges(t *testing.T) {
	half := func(t *tensor.Tensor) *tensor.Tensor {
		narrow, _ := tensor.Cast(t, tensor.Float16)
		return narrow
	}
	build := func(b *graph.Builder) {
		b.Output(b.Apply(rotate{}, b.Apply(operator.Reshape{}, b.Apply(rotate{}, vector(b, tensor.Float16, "n")), b.IntVector(1, -1))))
	}
	f := newFixture(t, false)
	plan := f.compile(t, build)
	f.expect(t, plan, testkit.Values(half(floats(1, 2, 3))), half(testkit.F32(1, 3).Of(2, 3, 1)))
	f.expectSteps(t, "Cast rotate rotate Cast")
	if got := strings.Count(plan.Explain(), "(fallback)"); got != 2 {
		t.Errorf("the explanation shows %d casts, want 2:\n%s", got, plan.Explain())
	}
	f.Exact = true
	if _, err := testkit.Compile(f.Config, build); err == nil || !strings.Contains(err.Error(), "no kernel for rotate(float16) float16") {
		t.Errorf("an exact plan gave the error %v", err)
	}
}

func TestAWidenedIntegerWrapsBetweenSteps(t *testing.T) {
	f := newFixture(t, false)
	plan := f.compile(t, func(b *graph.Builder) {
		x := vector(b, tensor.Int16, "n")
		b.Output(b.Apply(operator.Div{}, b.Apply(operator.Add{}, x, x), b.Scalar(tensor.Int16, 2)))
	})
	f.expect(t, plan, testkit.Values(tensor.Vector[int16](20000)), tensor.Vector[int16](-12768))
}

func TestCompileListsEveryMissingKernel(t *testing.T) {
	_, err := testkit.Compile(newFixture(t, true).Config, func(b *graph.Builder) {
		for _, dtype := range []tensor.DType{tensor.Int64, tensor.Float64, tensor.Float64} {
			b.Name = dtype.String()
			b.Output(b.Apply(rotate{}, vector(b, dtype, "n")))
		}
	})
	want := `node "int64" (rotate): no kernel for rotate(int64) int64 on cpu; there are cpu rotate(float32) float32` + "\n" +
		`node "float64" (rotate): no kernel for rotate(float64) float64 on cpu; there are cpu rotate(float32) float32`
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

// choosy declines vectors of odd length, and panics on those of length 4.
type choosy struct {
	backend.In1[rotate, float32, float32]
}

func (k choosy) Bind(_ rotate, n *backend.Node) (backend.Step, error) {
	if n.In[0].Len()%2 == 1 {
		return nil, backend.Decline("the length is odd")
	}
	return func(f *backend.Frame) error {
		x, y := k.Args(f)
		if len(x) == 4 {
			panic("four")
		}
		copy(y, slices.Repeat([]float32{-1}, len(x)))
		return nil
	}, nil
}

func TestAKernelMayDeclineAndItsPanicNamesTheNode(t *testing.T) {
	f := newFixture(t, false)
	if err := f.Registrar.Prefer("cpu", backend.Forward(choosy{})...); err != nil {
		t.Fatal(err)
	}
	plan := f.compile(t, func(b *graph.Builder) {
		b.Name = "turn"
		b.Output(b.Apply(rotate{}, vector(b, tensor.Float32, "n")))
	})
	_, err := testkit.RunPlan(t, plan, floats(1, 2, 3, 4))
	if fault := new(graph.NodeError); !errors.As(err, &fault) || fault.Node != "turn" {
		t.Errorf("got %v, want an error at the node", err)
	}
	f.expect(t, plan, testkit.Values(floats(1, 2)), floats(-1, -1))
	f.expect(t, plan, testkit.Values(floats(1, 2, 3)), floats(3, 1, 2))
}
