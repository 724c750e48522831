package opcases

import (
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// training has the losses and dropout, and cases that lie at the edges of backward kernels.
func training() []Case {
	x, both := signed(3, 4, 5), operator.Recurrence{Direction: operator.Bidirectional}
	lengths, state := Input{Value: tensor.Vector[int32](3, 0, 2, 1)}, signed(2, 4, 2)
	return []Case{
		of(operator.CrossEntropy{}, between(-3, 3, 2, 2, 19), cycle([]int64{18, 0, operator.IgnoredLabel, 4}, 2, 2)),
		of(operator.CrossEntropy{}, between(90, 100, 301), index(7)),
		of(operator.CrossEntropy{}, signed(3, 4), cycle([]int32{3, 1, 2}, 3)), of(operator.Gather{}, signed(4, 3), cycle([]int32{3, 1, -2}, 3)),
		of(operator.SquaredError{}, signed(3, 400), signed(3, 400)),
		of(operator.Dropout{}, signed(3, 500), Input{Value: tensor.Scalar(0.25)}),

		of(operator.Gelu{}, between(-4, 4, 2, 1100)), of(operator.LeakyRelu{Alpha: -0.5}, signed(19)),
		of(operator.Mul{}, signed(9, 700), signed(9, 1)), of(operator.Mul{}, signed(0, 3), signed(3)),
		of(operator.Pow{}, signed(7), list(3)),
		of(operator.ReduceProd{}, cycle([]float64{2, 0, 3, 0, 0, 5}, 2, 3), list(1)),
		of(operator.Softmax{Axis: 1}, signed(2, 3, 300)), of(operator.LogSoftmax{Axis: 1}, signed(2, 3, 300)),
		of(operator.LayerNorm{Axis: -1, Epsilon: 1e-3}, signed(37, 5), signed(5), signed(5), signed(37, 5)),
		of(operator.Gather{}, signed(5, 300), list(4, -1, 0, 4)), of(operator.Slice{}, x, list(2), list(2)),
		of(operator.LRN{Size: 4, Alpha: 2, Beta: 0.5, Bias: 1}, signed(1, 5, 2, 3)),
		of(operator.FC{}, signed(0, 7), signed(7, 3), signed(3)),
		of(operator.GRU{Recurrence: both}, x, signed(2, 6, 5), signed(2, 6, 2), signed(2, 12), lengths, state),
		of(operator.LSTM{Recurrence: both}, x, signed(2, 8, 5), signed(2, 8, 2), signed(2, 16), lengths, state, state),
	}
}
