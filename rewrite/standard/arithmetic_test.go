package standard_test

import (
	"math"
	"strings"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// term is an operator and its operands, each a term, a float32 number, a tensor, or "x".
type term []any

func (operands term) build(b *graph.Builder, x *graph.Value) *graph.Value {
	var in []*graph.Value
	for _, operand := range operands[1:] {
		switch operand := operand.(type) {
		case term:
			in = append(in, operand.build(b, x))
		case float64:
			in = append(in, b.Scalar(tensor.Float32, operand))
		case *tensor.Tensor:
			in = append(in, b.Constant(operand))
		default:
			in = append(in, x)
		}
	}
	return b.Apply(operands[0].(operator.Operator), in...)
}

func TestArithmeticForms(t *testing.T) {
	const x = "x"
	add, sub, mul, div := operator.Add{}, operator.Sub{}, operator.Mul{}, operator.Div{}
	erf := func(argument term) term { return term{add, term{operator.Erf{}, argument}, 1.0} }
	tanh := func(argument term) term { return term{add, 1.0, term{operator.Tanh{}, argument}} }
	cast := func(to tensor.DType, of any) term { return term{operator.Cast{To: to}, of} }
	biased := term{add, x, testkit.Random(2, 8)}
	relu6 := term{operator.Clip{}, term{add, x, 3.0}, 0.0, 6.0}
	exponentials := func(peakAxis int64) term {
		return term{operator.Exp{}, term{sub, x, term{operator.ReduceMax{KeepDims: true}, x, tensor.Vector(peakAxis)}}}
	}
	normalized := func(of term, keep bool) term {
		return term{div, of, term{operator.ReduceSum{KeepDims: keep}, of, tensor.Vector[int64](-1)}}
	}
	for _, c := range []struct {
		name    string
		formula term
		want    string
	}{
		{"GELU, halved last", term{mul, term{mul, x, erf(term{div, x, math.Sqrt2})}, 0.5}, "Gelu"},
		{"GELU, halved first", term{mul, term{mul, 0.5, x}, erf(term{mul, x, 0.70710678})}, "Gelu"},
		{"GELU of a sum", term{mul, biased, term{div, erf(term{div, biased, 1.4142135}), 2.0}}, "Chain"},
		{"GELU by erfc", term{mul, term{mul, x, 0.5}, term{sub, 1.0, term{operator.Erf{}, term{mul, term{operator.Neg{}, x}, 0.70710678}}}}, "Gelu"},
		{"GELU by tanh", term{mul, term{mul, x, 0.5}, tanh(term{mul, 0.7978846, term{add, x, term{mul, 0.044715, term{operator.Pow{}, x, 3.0}}}})}, "Gelu"},
		{"GELU by tanh, factored", term{mul, x, term{mul, 0.5, tanh(term{mul, term{mul, x, 0.7978846}, term{add, 1.0, term{mul, term{mul, 0.044715, x}, x}}})}}, "Gelu"},
		{"not quite GELU", term{mul, term{mul, x, erf(term{div, x, 1.4})}, 0.5}, "Chain"},
		{"a half that adds an axis", term{mul, term{mul, x, erf(term{div, x, math.Sqrt2})}, testkit.F32(1, 1, 1).Of(0.5)}, "Chain Mul"},
		{"SiLU", term{mul, term{operator.Sigmoid{}, x}, x}, "Swish"},
		{"quick GELU", term{mul, x, term{operator.Sigmoid{}, term{mul, 1.702, x}}}, "Swish"},
		{"a shifted gate", term{mul, x, term{operator.Sigmoid{}, term{add, 1.0, x}}}, "Chain"},
		{"hard swish", term{mul, x, term{operator.HardSigmoid{Alpha: 0.2, Beta: 0.5}, x}}, "HardSwish"},
		{"hard swish by Clip", term{div, term{mul, x, relu6}, 6.0}, "HardSwish"},
		{"hard swish, divided first", term{mul, term{mul, relu6, 0.16666667}, x}, "HardSwish"},
		{"hard sigmoid by Clip", term{div, relu6, 6.0}, "HardSigmoid"},
		{"hard sigmoid by Min and Max", term{operator.Max{}, term{operator.Min{}, term{add, term{mul, x, 0.2}, 0.5}, 1.0}, 0.0}, "HardSigmoid"},
		{"Relu6", term{operator.Min{}, term{operator.Relu{}, x}, 6.0}, "Clamp"},
		{"clamps that miss each other", term{operator.Clip{}, term{operator.Clip{}, x, 2.0, 3.0}, -2.0, 1.0}, "Clamp"},
		{"Relu by Max", term{operator.Max{}, 0.0, x}, "Relu"},
		{"one slope", term{operator.PRelu{}, x, 0.25}, "LeakyRelu"},
		{"softmax", normalized(exponentials(1), true), "Softmax"},
		{"softmax after another axis's peak", normalized(exponentials(0), true), "ReduceMax Sub Softmax"},
		{"a sum that broadcasts the other way", normalized(term{operator.Exp{}, x}, false), "Exp ReduceSum Div"},
		{"neutral operands", term{operator.Sin{}, term{add, tensor.New(tensor.Float32, 8), term{div, term{mul, x, 1.0}, 1.0}}}, "Sin"},
		{"zeros that broadcast x", term{add, x, tensor.New(tensor.Float32, 2, 1, 1)}, "Add"},
		{"zero on the left", term{sub, 0.0, x}, "Sub"},
		{"a cast that loses nothing", term{operator.Sin{}, cast(tensor.Float32, cast(tensor.Float64, x))}, "Sin"},
		{"a cast that rounds", cast(tensor.Float32, cast(tensor.Int32, x)), "Cast Cast"},
		{"an activation after GroupNorm", term{operator.Relu{}, term{operator.GroupNorm{Groups: 2}, x, testkit.Random(3, 8), testkit.Random(4, 8)}}, "GroupNorm"},
	} {
		t.Run(c.name, func(t *testing.T) {
			data := make([]float32, 64)
			for i := range data {
				data[i] = float32(i*37%64-32) / 4
			}
			in := tensor.Of(data, 8, 8)
			steps := testkit.SameRewritten(t, func(b *graph.Builder) { b.Output(c.formula.build(b, b.Input("0", testkit.TypeOf(in)))) }, in)
			if got := strings.Join(steps, " "); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestConvAbsorbsArithmeticBeyondASqueeze(t *testing.T) {
	for _, conv := range []term{
		{operator.Conv{Group: 1}, "x", testkit.Random(1, 8, 4, 3, 1)},
		{operator.ConvTranspose{Group: 1}, "x", testkit.Random(1, 4, 8, 3, 1)},
	} {
		biased := term{operator.Add{}, testkit.Random(2, 8, 1), term{operator.Squeeze{}, conv, tensor.Vector[int64](-1)}}
		in := testkit.Random(3, 2, 4, 10, 1)
		steps := testkit.SameRewritten(t, func(b *graph.Builder) {
			b.Output(term{operator.Relu{}, biased}.build(b, b.Input("0", testkit.TypeOf(in))))
		}, in)
		for _, step := range steps {
			if step == "Add" || step == "Relu" || step == "Chain" {
				t.Errorf("%T: got %v, want no %s", conv[0], steps, step)
			}
		}
	}
}
