package gpu_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func edges() *tensor.Tensor {
	return tensor.Vector(-infinity, -100, -3, -2.5, -1, -0.3, 0, 1e-3, 0.5, 1, 1.5, 2, 7, 100, infinity, nan)
}

func TestFloatFormulas(t *testing.T) {
	var examples []example
	for _, op := range []operator.Operator{
		operator.Neg{}, operator.Abs{}, operator.Sign{}, operator.Floor{}, operator.Ceil{}, operator.Round{}, operator.Reciprocal{},
		operator.Sqrt{}, operator.Exp{}, operator.Log{}, operator.Erf{}, operator.Sin{}, operator.Cos{}, operator.Tan{},
		operator.Asin{}, operator.Acos{}, operator.Atan{}, operator.Sinh{}, operator.Cosh{}, operator.Tanh{},
		operator.Asinh{}, operator.Acosh{}, operator.Atanh{}, operator.Softplus{}, operator.Elu{Alpha: 2},
		operator.Relu{}, operator.Clamp{Min: -1, Max: 6}, operator.LeakyRelu{Alpha: 0.1}, operator.Sigmoid{}, operator.Swish{Alpha: 1.7},
		operator.HardSigmoid{Alpha: 0.2, Beta: 0.5}, operator.HardSwish{Alpha: 0.2, Beta: 0.5}, operator.Gelu{}, operator.Gelu{Tanh: true},
		operator.IsNaN{}, operator.IsInf{Negative: true}, operator.IsInf{Positive: true},
	} {
		examples = append(examples, example{name: operator.Name(op), op: op, in: inputs{edges()}})
	}
	for _, op := range []operator.Operator{
		operator.Add{}, operator.Sub{}, operator.Mul{}, operator.Div{}, operator.Min{}, operator.Max{}, operator.Pow{},
		operator.Mod{}, operator.Mod{Truncate: true},
		operator.Equal{}, operator.Less{}, operator.LessOrEqual{}, operator.Greater{}, operator.GreaterOrEqual{},
	} {
		examples = append(examples, example{name: operator.Name(op), op: op, in: inputs{edges().Reshape(16, 1), edges()}})
	}
	check(t, append(examples, []example{
		{name: "rows with tails", op: operator.Sub{}, in: inputs{random(3, 1, 70, 7), random(2, 1, 7)}},
		{name: "scalars", op: operator.Sub{}, in: inputs{random(), other()}},
		{name: "too many axes", op: operator.Add{}, in: inputs{random(2, 1, 2, 1, 2, 1, 2, 1), random(2, 1, 2, 1, 2, 1, 2)}, declined: true},
		{name: "slopes", op: operator.PRelu{}, in: inputs{random(2, 3, 5), random(3, 1)}},
		{name: "clip", op: operator.Clip{}, in: inputs{edges(), tensor.Scalar[float32](-1), tensor.Vector[float32](2)}},
		{name: "clip above", op: operator.Clip{}, in: inputs{edges(), nil, tensor.Scalar[float32](2)}},
		{name: "clip nothing", op: operator.Clip{}, in: inputs{edges()}},
		{name: "relu", op: operator.Relu{}, in: inputs{random(1030)}, gradient: true},
	}...), "own")
}

func TestIntegerFormulas(t *testing.T) {
	var examples []example
	values := ints(math.MinInt64, math.MinInt32+1, -129, -7, -1, 1, 2, 7, 255, 1<<40+3, math.MaxInt64)
	a, b := values.Reshape(11, 1), ints(-129, -7, -1, 1, 2, 1<<40+3)
	add := func(op operator.Operator, in ...*tensor.Tensor) {
		examples = append(examples, example{name: fmt.Sprint(operator.Name(op), " ", in[0].DType()), op: op, in: in, mixed: true})
	}
	whole := []tensor.DType{tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16, tensor.Int32, tensor.Uint32, tensor.Int64}
	for _, dtype := range whole {
		for _, op := range []operator.Operator{
			operator.Add{}, operator.Sub{}, operator.Mul{}, operator.Div{}, operator.Mod{}, operator.Mod{Truncate: true}, operator.Min{}, operator.Max{},
			operator.BitwiseAnd{}, operator.BitwiseOr{}, operator.BitwiseXor{},
			operator.Equal{}, operator.Less{}, operator.LessOrEqual{}, operator.Greater{}, operator.GreaterOrEqual{},
		} {
			add(op, as(dtype, a), as(dtype, b))
		}
		for _, op := range []operator.Operator{operator.Neg{}, operator.Abs{}, operator.Sign{}} {
			add(op, as(dtype, a))
		}
	}
	for _, op := range []operator.Operator{operator.And{}, operator.Or{}, operator.Xor{}, operator.Equal{}} {
		add(op, tensor.Vector(false, true), tensor.Of([]bool{false, true}, 2, 1))
	}
	add(operator.Not{}, tensor.Vector(false, true))
	for _, to := range append(whole, tensor.Bool, tensor.Float32, tensor.Float16) {
		for _, from := range []*tensor.Tensor{values, as(tensor.Int8, values), tensor.Vector(false, true), edges(), as(tensor.Float16, edges()), as(tensor.BFloat16, edges())} {
			add(operator.Cast{To: to}, from)
		}
	}
	add(operator.Cast{To: tensor.BFloat16}, edges())
	check(t, append(examples, []example{
		{name: "zero divisor", op: operator.Div{}, in: inputs{a, ints(1, 0)}, err: "the divisor holds 0"},
		{name: "double", op: operator.Cast{To: tensor.Float64}, in: inputs{edges()}, declined: true},
	}...), "own")
}

func TestMoves(t *testing.T) {
	var examples []example
	for _, dtype := range []tensor.DType{tensor.Int8, tensor.Float32, tensor.Float64} {
		of := func(dims ...int) *tensor.Tensor {
			return as(dtype, mapped(random(dims...), func(_ int, v float32) float32 { return 100 * v }))
		}
		list := []example{
			{name: "tiles", op: operator.Transpose{Perm: []int{1, 3, 0, 2}}, in: inputs{of(2, 3, 33, 70)}},
			{name: "rows", op: operator.Transpose{Perm: []int{1, 0, 2}}, in: inputs{of(3, 5, 35)}},
			{name: "reversed axes", op: operator.Transpose{}, in: inputs{of(2, 3, 4)}},
			{name: "depth", op: operator.DepthToSpace{Block: 2}, in: inputs{of(2, 8, 3, 5)}},
			{name: "depth, channels first", op: operator.DepthToSpace{Block: 2, ChannelsFirst: true}, in: inputs{of(2, 8, 3, 5)}},
			{name: "space", op: operator.SpaceToDepth{Block: 2}, in: inputs{of(2, 3, 4, 6)}},
			{name: "concat", op: operator.Concat{Axis: 1}, in: inputs{of(3, 32), of(0), of(3, 1), of(3, 19)}},
			{name: "split", op: operator.Split{Axis: 1, Parts: 3}, in: inputs{of(3, 40), ints(33, 0, 7)}},
			{name: "split into views", op: operator.Split{Parts: 3}, in: inputs{of(5, 3)}, outputs: []int{1, 2}},
			{name: "slice", op: operator.Slice{}, in: inputs{of(5, 6, 7), ints(-1, 1), ints(-9, 5), ints(2, 0), ints(-2, 3)}},
			{name: "expand", op: operator.Expand{}, in: inputs{of(3, 1), ints(2, 3, 5)}},
			{name: "tile", op: operator.Tile{}, in: inputs{of(3, 2), ints(2, 3)}},
			{name: "pad with a value", op: operator.Pad{}, in: inputs{of(3, 4), ints(2, -1), of(), ints(-1)}},
			{name: "pad nothing", op: operator.Pad{}, in: inputs{of(0, 4), ints(1, 1, 1, 1)}},
			{name: "where", op: operator.Where{}, in: inputs{tensor.Vector(true, false, true), of(2, 1), of(4, 1, 3)}},
			{name: "gather rows", op: operator.Gather{Axis: 1}, in: inputs{of(2, 5, 35), ints(4, -5, 2, -1).Reshape(2, 2)}},
			{name: "gather one", op: operator.Gather{Axis: 1}, in: inputs{of(3, 5), tensor.Scalar[int64](3)}},
			{name: "gather elements", op: operator.GatherElements{Axis: -1}, in: inputs{of(3, 5), ints(4, -5, 2, -1).Reshape(2, 2)}},
			{name: "gather past the end", op: operator.Gather{}, in: inputs{of(5, 9), ints(0, 5)}, err: "index 5 is outside an axis of 5 elements"},
			{name: "gather far before", op: operator.GatherElements{}, in: inputs{of(5), ints(-1 << 32)}, err: "index -4294967296 is outside"},
			{name: "fill", op: operator.ConstantOfShape{Value: of(1)}, in: inputs{ints(3, 7000)}, declined: !dtype.IsFloat()},
		}
		for mode := range operator.PadWrap + 1 {
			list = append(list, example{name: fmt.Sprint("pad mode ", mode), op: operator.Pad{Mode: mode}, in: inputs{of(1, 3, 5), ints(1, 7, -1, 0, 2, 3)}})
		}
		for _, e := range list {
			e.name = fmt.Sprint(e.name, " ", dtype)
			examples = append(examples, e)
		}
	}
	check(t, append(examples, []example{
		{name: "real range", op: operator.Range{}, in: inputs{tensor.Scalar[float32](1), tensor.Scalar[float32](900), tensor.Scalar[float32](0.1)}, mixed: true},
		{name: "strings", op: operator.Transpose{}, in: inputs{tensor.Of([]string{"a", "b"}, 1, 2)}, declined: true},
	}...), "own")
}
