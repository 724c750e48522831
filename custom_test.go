package tenon_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// copiesOf returns the CPU's forward kernels of some operators under another name, as if they were a user's.
func copiesOf(operators string) (kernels []backend.Kernel) {
	for _, k := range cpu.Kernels() {
		if k.Direction == backend.DirectionForward && slices.Contains(strings.Fields(operators), k.Operator.Name()) {
			k.Name = "my " + k.Name
			kernels = append(kernels, k)
		}
	}
	return kernels
}

// choosyRelu declines every shape.
type choosyRelu struct {
	backend.In1[operator.Relu, float32, float32]
}

func (choosyRelu) Bind(operator.Relu, *backend.Node) (backend.Step, error) {
	return nil, backend.Decline("it wants other dims")
}

func TestFusionsLeaveCustomKernelsTheirNodes(t *testing.T) {
	layer := func(b *graph.Builder, x *graph.Value) *graph.Value {
		product := b.Apply(operator.MatMul{}, x, b.Constant(testkit.Random(1, 8, 8)))
		return b.Apply(operator.Relu{}, b.Apply(operator.Add{}, product, b.Constant(testkit.Random(2, 8))))
	}
	fused := func(b *graph.Builder, x *graph.Value) *graph.Value {
		return b.Apply(operator.FC{Activation: operator.Relu{}.Activation()}, x, b.Constant(testkit.Random(1, 8, 8)), b.Constant(testkit.Random(2, 8)))
	}
	gelu := func(b *graph.Builder, x *graph.Value) *graph.Value {
		number := func(v float64) *graph.Value { return b.Scalar(tensor.Float32, v) }
		gate := b.Apply(operator.Add{}, b.Apply(operator.Erf{}, b.Apply(operator.Div{}, x, number(1.4142135))), number(1))
		return b.Apply(operator.Mul{}, b.Apply(operator.Mul{}, x, gate), number(0.5))
	}
	for _, c := range []struct {
		name, backend string
		kernels       []backend.Kernel
		build         func(*graph.Builder, *graph.Value) *graph.Value
		want          string // the steps of the backend, or with "cpu" of the user's kernels
	}{
		{"all the parts", "mine", copiesOf("MatMul Add Relu"), layer, "MatMul Add Relu"},
		{"one part", "mine", copiesOf("Relu"), layer, "Relu"},
		{"one part among the CPU's", "cpu", copiesOf("Relu"), layer, "Relu"},
		{"the fused operator too", "mine", copiesOf("MatMul Add Relu FC"), layer, "FC"},
		{"the parts of a fused operator", "mine", copiesOf("MatMul Add Relu"), fused, "MatMul Add Relu"},
		{"inside a formula", "mine", copiesOf("Erf"), gelu, "Erf"},
		{"the formula too", "mine", copiesOf("Erf Gelu"), gelu, "Gelu"},
		{"what is declined goes to the CPU", "mine", backend.Forward(choosyRelu{}), layer, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := graph.NewBuilder(new(graph.Graph))
			b.Output(b.Named("y", c.build(b, b.Input("x", operator.Tensor(tensor.Float32, tensor.Symbol("n"), tensor.Fixed(8))))))
			run := func(options ...tenon.Option) tensor.Value {
				model, err := tenon.OpenGraph(b.Graph, options...)
				if err != nil {
					t.Fatal(err)
				}
				defer model.Close()
				out, err := model.Run(t.Context(), tenon.Values{"x": testkit.Random(3, 5, 8)})
				if err != nil {
					t.Fatal(err)
				}
				return out["y"]
			}
			var steps []string
			got := run(tenon.With(tenon.Extension{Backend: c.backend, Kernels: c.kernels}), tenon.Observe(func(e tenon.Event) {
				if e.Backend == "mine" || strings.HasPrefix(e.Kernel, "my ") {
					steps = append(steps, e.Operator)
				}
			}))
			if diff := testkit.Diff(got, run(), 1e-5); diff != "" || strings.Join(steps, " ") != c.want {
				t.Errorf("its kernels ran %v, want %q; %s", steps, c.want, diff)
			}
		})
	}
}
