package rowwise

import (
	"slices"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// keepsApart reports whether each row's part of an output comes from that row's
// parts of the inputs, wherever the row stands. The output has an axis of rows, so
// an operator with one split input has not summed over it.
func keepsApart(op operator.Operator, in []fact, out fact, output int) bool {
	in = append(slices.Clip(in), make([]fact, 8)...) // optional inputs that are left out are absent
	x := in[0]
	alone := x.role == split && allShared(in[1:])
	leading := alone && x.axis == 0 && x.matches(out)
	beside := func(axis int) bool { return alone && !x.isAxis(axis) }

	switch op := op.(type) {
	case operator.Pointwise, operator.Clip, operator.StringConcat, operator.RegexFullMatch, operator.MurmurHash3:
		return broadcast(in, out)
	case operator.Reshape, operator.Flatten, operator.Squeeze, operator.Unsqueeze:
		return x.role == split && in[1].role != split && x.Shape[:x.axis].Size().Same(out.Shape[:out.axis].Size())
	case operator.ConstantOfShape:
		return x.role == counted
	case operator.Expand:
		return in[1].role != split && broadcast(in[:1], out)
	case operator.Tile:
		return in[1].role != split && (x.role == shared || x.matches(out))
	case operator.Transpose, operator.OneHot, operator.ArgMax, operator.ArgMin,
		operator.ReduceSum, operator.ReduceSumSquare, operator.ReduceMean, operator.ReduceProd,
		operator.ReduceMax, operator.ReduceMin, operator.ReduceL2, operator.ReduceLogSumExp:
		return alone
	case operator.Concat:
		return !out.isAxis(op.Axis) && allMatch(in, out)
	case operator.Split:
		return beside(op.Axis)
	case operator.Softmax:
		return beside(op.Axis)
	case operator.LogSoftmax:
		return beside(op.Axis)
	case operator.Hardmax:
		return beside(op.Axis)
	case operator.TopK:
		return beside(op.Axis)
	case operator.CumSum, operator.CumProd:
		axis, known := in[1].Ints()
		return known && len(axis) == 1 && beside(axis[0])
	case operator.LayerNorm:
		return alone && x.isBefore(op.Axis) && broadcast(in, out)
	case operator.RMSNorm:
		return alone && x.isBefore(op.Axis) && broadcast(in, out)
	case operator.Trilu:
		return alone && x.isBefore(-2)
	case operator.Slice:
		return alone && x.matches(out) && slicesForwards(x, in[3], in[4])
	case operator.Pad:
		return alone && padsOtherAxes(x, in[1], in[3])
	case operator.Resize:
		return x.matches(out) && x.axis == 0 && !slices.ContainsFunc(in[1:], isSplit) &&
			op.Coordinates != "tf_crop_and_resize" && op.Coordinates != "tf_half_pixel_for_nn"
	case operator.Gather:
		return beside(op.Axis) || x.role == shared && in[1].role == split
	case operator.GatherElements:
		return x.matches(out) && in[1].matches(out) && !x.isAxis(op.Axis)
	case operator.GatherND:
		return x.role == shared && in[1].role == split && op.BatchAxes == 0
	case operator.MatMul:
		if out.isBefore(-2) && x.Rank() > 1 && in[1].Rank() > 1 {
			return broadcast(in, out)
		}
		return alone || x.role == shared && in[1].role == split
	case operator.FC, operator.Conv:
		return x.axis == 0 && x.matches(out) && allShared(in[1:3]) && allMatch(in[3:], out)
	case operator.BatchNorm:
		return leading && !op.Training
	case operator.MaxPool:
		return leading && output == 0 // its indices count through the whole batch
	case operator.ConvTranspose, operator.AveragePool, operator.LpPool, operator.GlobalAveragePool,
		operator.GlobalMaxPool, operator.GlobalLpPool, operator.GroupNorm, operator.LRN,
		operator.DepthToSpace, operator.SpaceToDepth, operator.NGramCount, quant.ConvInteger, quant.MatMulNBits,
		ml.TreeEnsemble, ml.SquaredDistance, ml.OneVersusOne:
		return leading
	case quant.QuantizeLinear:
		return alone && scalesOtherAxes(x, in[1], op.Granularity)
	case quant.DequantizeLinear:
		return alone && scalesOtherAxes(x, in[1], op.Granularity)
	case operator.RNN, operator.GRU:
		return recurs(in)
	case operator.LSTM:
		return recurs(in) && !op.Quantize // which takes the range of the whole batch
	case operator.Attention:
		scores := fact{Info: operator.Tensor(out.DType, out.Shape[0], tensor.Unknown(), tensor.Unknown(), tensor.Unknown())}
		return !op.Appends && out.axis == 0 && allMatch(in[:3], out) && broadcast(in[3:4], scores) && allMatch(in[4:], out)
	case operator.RotaryEmbedding:
		return x.axis == 0 && x.matches(out) && in[1].Rank() == 3 && broadcast(in[1:], fact{Info: operator.Tensor(out.DType, out.Shape[:3]...)})
	}
	return false
}

// givesMaps reports whether op gives a sequence with one map for each row.
func givesMaps(op operator.Operator, in []fact) bool {
	_, zips := op.(ml.ZipMap)
	return zips && in[0].role == split && in[0].Rank() == 2 && in[0].axis == 0
}

// broadcast reports whether each input has its rows where the output has, or is the same for all of them.
func broadcast(in []fact, out fact) bool {
	for _, f := range in {
		axis := out.axis - out.Rank() + f.Rank()
		switch {
		case !f.Present():
		case !f.Ranked():
			return false
		case f.role == shared && (axis < 0 || f.Shape[axis].Is(1)):
		case f.role != split || f.axis != axis || !f.Shape[axis].Same(out.Shape[out.axis]):
			return false
		}
	}
	return true
}

// slicesForwards reports whether a slice that takes all the rows leaves them in order.
func slicesForwards(x, axesInput, stepsInput fact) bool {
	if !stepsInput.Present() {
		return true
	}
	steps, stepsKnown := stepsInput.Ints()
	axes, axesKnown := axesOf(axesInput, len(steps))
	i := slices.IndexFunc(axes, x.isAxis)
	return stepsKnown && axesKnown && len(axes) == len(steps) && (i < 0 || steps[i] == 1)
}

func padsOtherAxes(x, padsInput, axesInput fact) bool {
	pads, padsKnown := padsInput.Ints()
	axes, axesKnown := axesOf(axesInput, x.Rank())
	i := slices.IndexFunc(axes, x.isAxis)
	return padsKnown && axesKnown && len(pads) == 2*len(axes) && (i < 0 || pads[i] == 0 && pads[i+len(axes)] == 0)
}

// axesOf reads an optional list of axes, which defaults to the first n.
func axesOf(list fact, n int) (axes []int, known bool) {
	if list.Present() {
		return list.Ints()
	}
	for axis := range n {
		axes = append(axes, axis)
	}
	return axes, true
}

func scalesOtherAxes(x, scale fact, g quant.Granularity) bool {
	return scale.Ranked() && scale.Shape.Size().Is(1) || g.BlockSize == 0 && !x.isAxis(g.Axis)
}

// recurs reports whether a recurrent layer's rows are its batch.
func recurs(in []fact) bool {
	x := in[0]
	along := func(f fact, axis int) bool {
		return !f.Present() || f.role == split && f.axis == axis && f.Shape[axis].Same(x.Shape[1])
	}
	return x.role == split && x.axis == 1 && allShared(in[1:4]) && along(in[4], 0) && along(in[5], 1) && along(in[6], 1) && allShared(in[7:])
}

// matches reports whether f is split as out is.
func (f fact) matches(out fact) bool {
	return f.role == split && f.axis == out.axis && f.Ranked() && f.Shape[f.axis].Same(out.Shape[out.axis])
}

// isAxis reports whether the rows lie along an axis, which may count from the end.
func (f fact) isAxis(axis int) bool { return axis == f.axis || axis+f.Rank() == f.axis }

// isBefore reports whether the rows lie along an earlier axis than this one, which may count from the end.
func (f fact) isBefore(axis int) bool { return f.axis < axis || axis < 0 && f.axis < axis+f.Rank() }

func isSplit(f fact) bool { return f.role == split }

func allShared(in []fact) bool {
	return !slices.ContainsFunc(in, func(f fact) bool { return f.role != shared })
}

func allMatch(in []fact, out fact) bool {
	return !slices.ContainsFunc(in, func(f fact) bool { return f.Present() && !f.matches(out) })
}
