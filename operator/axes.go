package operator

import (
	"slices"

	"github.com/tenon/tenon/internal/lists"
)

// Separable is an operator that treats the places along some axes apart, as a layer does the rows of its batch.
// A model may be batched only if its operators are. A [Pointwise] operator need not say so.
type Separable interface {
	// InputAxes returns, for each input, the axis that runs with an axis of an output, or else [Whole] or [DimsOnly].
	// Inputs past the end of the list are Whole. It returns nil if places along the output's axis may affect each other.
	//
	// Cut all those axes into the same number of equal parts: each part of the output must then
	// depend only on the inputs' matching parts and on the whole inputs, and not on where it stands.
	InputAxes(in []Info, out OutputAxis) []int
}

// What [Separable] says of an input that has no such axis.
const (
	Whole    = -1 // every part of the output may read all of it, as with a weight
	DimsOnly = -2 // it only sets the output's dims, as does a Reshape's target
)

// OutputAxis is one axis of one of an operator's outputs.
type OutputAxis struct {
	Info
	Output int
	Axis   int // counted from the start
}

// InputAxes returns an entry for each input as [Separable] does, or nil if op does not keep the output's axis apart.
func InputAxes(op Operator, in []Info, out OutputAxis) []int {
	params, _, err := op.Signature().Parse()
	if err != nil {
		return nil
	}
	var axes []int
	switch op := op.(type) {
	case Separable:
		axes = op.InputAxes(params.Pad(in), out)
	case Pointwise:
		axes = out.Broadcast(in...)
	}
	for axes != nil && len(axes) < len(in) {
		axes = append(axes, Whole)
	}
	return axes
}

// Is reports whether this is the given axis, which may count from the end.
func (out OutputAxis) Is(axis int) bool { return axis == out.Axis || axis+out.Rank() == out.Axis }

// Along answers [Separable] for inputs that have the axis where the output has it. It is nil if one has another dim there.
func (out OutputAxis) Along(in ...Info) []int {
	for _, v := range in {
		if v.Present() && (v.Rank() <= out.Axis || !v.Shape[out.Axis].Same(out.Shape[out.Axis])) {
			return nil
		}
	}
	return slices.Repeat([]int{out.Axis}, len(in))
}

// Except is [OutputAxis.Along] for an operator that mixes one axis, which may count from the end.
func (out OutputAxis) Except(mixed int, in ...Info) []int {
	return onlyIf(!out.Is(mixed), out.Along(in...))
}

// Batch is [OutputAxis.Along] for an operator that keeps only the first axis apart.
func (out OutputAxis) Batch(in ...Info) []int { return onlyIf(out.Axis == 0, out.Along(in...)) }

// Broadcast answers [Separable] for inputs that are broadcast to the output.
func (out OutputAxis) Broadcast(in ...Info) []int {
	axes := make([]int, len(in))
	for i, v := range in {
		axis := out.Axis - out.Rank() + v.Rank()
		switch {
		case v.Present() && !v.Ranked():
			return nil
		case !v.Present() || axis < 0 || v.Shape[axis].Is(1):
			axes[i] = Whole
		case v.Shape[axis].Same(out.Shape[out.Axis]):
			axes[i] = axis
		default:
			return nil
		}
	}
	return axes
}

// before reports whether this axis precedes the given one, which may count from the end.
func (out OutputAxis) before(axis int) bool {
	return out.Axis < axis || axis < 0 && out.Axis < axis+out.Rank()
}

func onlyIf(apart bool, axes []int) []int {
	if !apart {
		return nil
	}
	return axes
}

// joined returns the answers for several runs of inputs as one, which is nil if any is.
func joined(runs ...[]int) []int {
	return onlyIf(!slices.ContainsFunc(runs, func(axes []int) bool { return axes == nil }), slices.Concat(runs...))
}

// listedAxes reads an optional list of axes, which defaults to the first count.
func listedAxes(list Info, count int) (axes []int, known bool) {
	if list.Present() {
		return list.Ints()
	}
	return lists.Range(0, count), true
}
