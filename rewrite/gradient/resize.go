package gradient

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// The places of a Resize's inputs.
const (
	resizeScales = 2
	resizeSizes  = 3
)

func resizeDecomposition(n *graph.Node, op operator.Resize) func(*nodeGradient) values {
	switch {
	case op.Coordinates == "tf_crop_and_resize":
		return nil
	case op.Mode == "" || op.Mode == "nearest":
		return (*nodeGradient).byPlaces
	case !n.In[0].Ranked() || op.Aspect != "" && op.Aspect != "stretch":
		return nil
	}
	return func(s *nodeGradient) values { return values{s.interpolated(op)} }
}

// interpolated undoes one axis at a time. Resizing an identity matrix gives the weights along it.
func (s *nodeGradient) interpolated(op operator.Resize) *graph.Value {
	x, dy, by := s.node.In[0], s.dy[0], resizeScales
	if scales, sizes := s.node.Input(resizeScales), s.node.Input(resizeSizes); scales == nil ||
		scales.Len() == 0 && sizes != nil && !sizes.Shape.Size().Is(0) {
		by = resizeSizes
	}
	order := lists.Range(0, x.Rank())
	axes, list := op.Axes, s.node.In[by]
	op.Axes = []int{0}
	if len(axes) == 0 {
		axes = order
	}
	for i, axis := range axes {
		axis = (axis + x.Rank()) % x.Rank()
		unscaled := by == resizeScales && list.Const != nil && list.Const.Floats()[i] == 1 ||
			by == resizeSizes && s.node.Out[0].Shape[axis].Same(x.Shape[axis])
		if unscaled && op.Coordinates != "tf_half_pixel_for_nn" {
			continue
		}
		size := s.Apply(operator.Gather{}, s.Dims(x), s.Scalar(tensor.Int64, float64(axis)))
		in := make(values, resizeSizes+1)
		in[0] = s.Apply(operator.OneHot{Axis: 1}, s.count(size), size, s.Cast(s.IntVector(0, 1), x.DType))
		in[by] = s.Apply(operator.Gather{}, list, s.IntVector(i))
		swap := operator.Transpose{Perm: slices.Clone(order)}
		swap.Perm[axis], swap.Perm[len(order)-1] = len(order)-1, axis
		dy = s.Apply(swap, s.Apply(operator.MatMul{}, s.Apply(swap, dy), s.Apply(op, in...)))
	}
	return dy
}
