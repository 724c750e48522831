package operator_test

import (
	"testing"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestArithmeticOnSizes(t *testing.T) {
	n, number := tensor.Symbol("n"), tensor.Fixed
	vector := func(dtype tensor.DType, values ...tensor.Dim) operator.Info {
		info := operator.Tensor(dtype, number(len(values)))
		info.Values = values
		return info
	}
	sizes := func(values ...tensor.Dim) operator.Info { return vector(tensor.Int64, values...) }
	for _, c := range []struct {
		name string
		op   operator.Operator
		in   []operator.Info
		want string
	}{
		{"one element broadcasts", operator.Mul{}, []operator.Info{sizes(n, number(3)), sizes(number(2))}, "[2*n 6]"},
		{"Div truncates", operator.Div{}, []operator.Info{sizes(number(-7), n.Mul(number(4)), n.Sub(number(1))), sizes(number(2))}, "[-3 2*n ?]"},
		{"Div by zero", operator.Div{}, []operator.Info{sizes(number(0), n), sizes(number(0))}, "[? ?]"},
		{"Mod floors", operator.Mod{}, []operator.Info{sizes(number(-7), n.Mul(number(3))), sizes(number(3))}, "[2 0]"},
		{"fmod truncates", operator.Mod{Truncate: true}, []operator.Info{sizes(number(-7)), sizes(number(3))}, "[-1]"},
		{"a size is never -1", operator.Equal{}, []operator.Info{sizes(n, number(-1), tensor.Unknown()), sizes(number(-1))}, "[0 1 ?]"},
		{"a size may be 0", operator.Greater{}, []operator.Info{sizes(n, n.Add(number(1))), sizes(number(0))}, "[? 1]"},
		{"bytes wrap", operator.Add{}, []operator.Info{vector(tensor.Int8, number(127), number(1)), vector(tensor.Int8, number(1))}, "[? 2]"},
		{"Where", operator.Where{}, []operator.Info{vector(tensor.Bool, number(1), number(0), tensor.Unknown()), sizes(number(1)), sizes(n)}, "[1 n ?]"},
		{"a product of all", operator.ReduceProd{KeepDims: true}, []operator.Info{sizes(n, number(12))}, "[12*n]"},
	} {
		out, err := operator.Infer(c.op, c.in)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got := tensor.Shape(out[0].Values).String(); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestActivationsNameTheirOperators(t *testing.T) {
	for _, op := range []operator.Activator{
		operator.Relu{}, operator.Clamp{Max: 6}, operator.LeakyRelu{Alpha: 2}, operator.HardSigmoid{Alpha: 2, Beta: 3},
		operator.HardSwish{Alpha: 2, Beta: 3}, operator.Sigmoid{}, operator.Swish{Alpha: 2}, operator.Tanh{}, operator.Gelu{}, operator.Gelu{Tanh: true},
	} {
		if got := op.Activation().Operator(); got != op {
			t.Errorf("got %#v, want %#v", got, op)
		}
	}
}
