package opcases

import (
	"math"
	"slices"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func pointwise() []Case {
	within := func(low, high float64) inputs { return inputs{{between(low, high)}, {between(low, high, 3, 91)}} }
	pairs := func(second func(...int) Input) inputs {
		return inputs{
			{signed(3, 91), second(3, 91)}, {signed(5, 7), second()}, {signed(), second(19)}, {signed(2, 3, 17), second(17)},
			{signed(2, 3, 5, 4), second(3, 1, 1)}, {signed(2, 1, 3, 1), second(4, 1, 5)},
		}
	}
	var casts []Case
	for _, to := range []tensor.DType{tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Float64, tensor.Int64, tensor.Int32, tensor.Int8, tensor.Uint8, tensor.Bool} {
		casts = append(casts, of(operator.Cast{To: to}, between(0, 9, 3, 23)))
	}
	// Neither reciprocals nor logarithms give these whole results.
	exact := []Case{
		of(operator.Div{}, cycle([]float64{41, 94, 55, 122}, 19), cycle([]float64{41, 47, 55, 61}, 19)),
		of(operator.Div{}, cycle([]float64{41, 82, 164}, 19), cycle([]float64{41})),
		of(operator.Pow{}, cycle([]float64{2, 3}, 19), cycle([]float64{16, 5, 23, 13, 7, 0}, 19)),
	}
	return slices.Concat(casts,
		each(operators{
			operator.Neg{}, operator.Abs{}, operator.Sign{}, operator.Floor{}, operator.Ceil{}, operator.Round{}, operator.Exp{},
			operator.Erf{}, operator.Sin{}, operator.Cos{}, operator.Atan{}, operator.Sinh{}, operator.Cosh{}, operator.Asinh{},
			operator.Relu{}, operator.Clamp{Min: -1, Max: 2}, operator.LeakyRelu{Alpha: 0.25}, operator.HardSigmoid{Alpha: 0.25, Beta: 0.5},
			operator.HardSwish{Alpha: 1.0 / 6, Beta: 0.5}, operator.Sigmoid{}, operator.Swish{Alpha: 1.5}, operator.Tanh{}, operator.Gelu{},
			operator.Gelu{Tanh: true}, operator.Elu{Alpha: 0.5}, operator.Softplus{}, operator.BitwiseNot{},
		}, within(-4, 4)),
		each(operators{operator.Asin{}, operator.Acos{}, operator.Atanh{}, operator.Tan{}}, within(-0.9, 0.9)),
		each(operators{operator.Sqrt{}, operator.Log{}, operator.Reciprocal{}}, within(0.1, 5)),
		each(operators{operator.Acosh{}}, within(1.1, 5)),
		each(operators{
			operator.Add{}, operator.Sub{}, operator.Mul{}, operator.Min{}, operator.Max{},
			operator.Equal{}, operator.Less{}, operator.LessOrEqual{}, operator.Greater{}, operator.GreaterOrEqual{},
			operator.And{}, operator.Or{}, operator.Xor{}, operator.BitwiseAnd{}, operator.BitwiseOr{}, operator.BitwiseXor{},
		}, pairs(signed)),
		each(operators{operator.Div{}, operator.Mod{}, operator.Mod{Truncate: true}}, pairs(positive)),
		each(operators{operator.BitShift{}, operator.BitShift{Right: true}}, inputs{{positive(3, 19), between(0, 0.6, 19)}}),
		each(operators{operator.Pow{}}, inputs{{between(0.1, 0.5, 3, 19), between(0.1, 0.4, 19)}, {between(-0.6, 0.6, 37), between(2, 2)}}),
		each(operators{operator.PRelu{}}, inputs{{signed(2, 3, 19), signed(3, 1)}, {signed(5, 7), signed(7)}, {signed(9), signed(1)}}),
		each(operators{operator.Clip{}}, inputs{{signed(3, 19), between(-0.6, -0.4), between(0.4, 0.6)}, {signed(37), absent, between(0.2, 0.3)}}),
		each(operators{operator.Where{}}, inputs{{truths(3, 19), signed(3, 19), signed(3, 19)}, {truths(2, 1, 5), signed(3, 1), signed()}}),
		each(operators{operator.Not{}}, inputs{{truths(3, 19)}}),
		each(operators{operator.IsNaN{}, operator.IsInf{Positive: true}, operator.IsInf{Negative: true, Positive: true}},
			inputs{{cycle([]float64{1, math.NaN(), math.Inf(1), 0, math.Inf(-1)}, 37)}}),
		exact,
		each(operators{operator.BitCast{To: tensor.Int32}}, inputs{{signed(19)}}),
		each(operators{operator.MurmurHash3{Seed: 7}}, inputs{{cycle([]int32{3, -1, 0}, 19)}, {cycle([]int64{3, -1, 0}, 19)}}),
	)
}

func reductions() (cases []Case) {
	x := signed(3, 5, 19)
	for _, keep := range []bool{false, true} {
		r := operator.Reduction{KeepDims: keep}
		lists := inputs{{x, list(-1)}, {x, list(0, 2)}, {signed(2, 301), list(1)}}
		if keep {
			lists = inputs{{x, list(1)}, {signed(3, 7)}, {signed(67, 1, 3), list(0, 1)}}
		}
		cases = append(cases, each(operators{
			operator.ReduceSum(r), operator.ReduceMean(r), operator.ReduceMax(r), operator.ReduceMin(r),
			operator.ReduceSumSquare(r), operator.ReduceL2(r), operator.ReduceLogSumExp(r),
		}, lists)...)
		cases = append(cases, of(operator.ReduceProd(r), signed(2, 3, 5), list(1)))
	}
	return slices.Concat(cases,
		each(operators{operator.ReduceMean{}}, inputs{{cycle([]float64{1}, 2, 41), list(1)}, {cycle([]float64{1}, 47, 3), list(0)}}),
		each(operators{operator.ReduceSum{}}, inputs{{signed(3, 0), list(1)}}),
		each(operators{
			operator.ArgMax{Axis: -1}, operator.ArgMax{Axis: 1, KeepDims: true, Last: true}, operator.ArgMin{Axis: -1, Last: true}, operator.ArgMin{},
			operator.Softmax{Axis: -1}, operator.Softmax{Axis: 1}, operator.LogSoftmax{Axis: -1}, operator.LogSoftmax{}, operator.Hardmax{Axis: 1},
		}, inputs{{between(-4, 4, 3, 5, 19)}, {between(90, 100, 2, 1, 301)}}),
		each(operators{operator.CumSum{}, operator.CumSum{Exclusive: true, Reverse: true}, operator.CumProd{}, operator.CumProd{Reverse: true}},
			inputs{{signed(2, 3, 5), index(1)}, {signed(7, 2), index(-1)}}),
		each(operators{operator.TopK{Axis: -1}, operator.TopK{Axis: 1, Smallest: true}}, inputs{{x, list(3)}}),
	)
}
