package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// rowRules move a choice of rows before the layers that treat each row alone. A classifier
// that reads one token, or a decoder that reads its last, then spares most of its last layer.
func rowRules() []rewrite.Rule {
	const name = "choose rows early"
	return []rewrite.Rule{rewrite.On(name, rewrite.Absorb, gatherRowsEarly), rewrite.On(name, rewrite.Absorb, sliceRowsEarly)}
}

func gatherRowsEarly(e *rewrite.Editor, n *graph.Node, op operator.Gather) {
	x, index := n.In[0], n.In[1]
	axis, err := x.Axis(op.Axis)
	if err != nil || index.Len() != 1 || index.Rank() > 1 || index.Const == nil {
		return
	}
	y := chooseRows(e, x, axis, func(v *graph.Value, axis int) *graph.Value {
		return e.Apply(operator.Gather{Axis: axis}, v, e.Constant(index.Const.Reshape(1)))
	})
	if y != nil && index.Rank() == 0 {
		y = e.Apply(operator.Squeeze{}, y, e.IntVector(axis))
	}
	if y != nil {
		e.Replace(n.Out[0], y)
	}
}

func sliceRowsEarly(e *rewrite.Editor, n *graph.Node, op operator.Slice) {
	if n.Input(operator.SliceAxes) == nil {
		return
	}
	axes, _ := n.In[operator.SliceAxes].Ints()
	if len(axes) != 1 {
		return
	}
	axis, err := n.In[0].Axis(axes[0])
	if err != nil {
		return
	}
	y := chooseRows(e, n.In[0], axis, func(v *graph.Value, axis int) *graph.Value {
		return e.Apply(op, v, n.In[1], n.In[2], e.IntVector(axis), n.Input(operator.SliceSteps))
	})
	if y != nil {
		e.Replace(n.Out[0], y)
	}
}

// chooseRows returns choose(y, axis) as made by y's operator from chosen inputs, or nil.
func chooseRows(e *rewrite.Editor, y *graph.Value, axis int, choose func(v *graph.Value, axis int) *graph.Value) *graph.Value {
	n := y.Producer
	if n == nil || y.SoleReader() == nil || y != n.Out[0] || slices.ContainsFunc(n.Out[1:], (*graph.Value).Used) ||
		!y.DType.IsFloat() || axis == y.Rank()-1 || y.Shape[axis].Is(1) {
		return nil
	}
	in := slices.Clone(n.In)
	for _, i := range rowInputs(n, axis) {
		v := n.Input(i)
		if v == nil {
			continue
		}
		if !v.Ranked() {
			return nil
		}
		// Axes line up from the end, which holds for attention's mask too.
		switch at := axis + v.Rank() - y.Rank(); {
		case at < 0 || v.Shape[at].Is(1):
		case v.Shape[at].Same(y.Shape[axis]):
			in[i] = choose(v, at)
		default:
			return nil
		}
	}
	if slices.Equal(in, n.In) {
		return nil
	}
	return e.Apply(n.Op, in...)
}

// rowInputs returns the inputs that share an axis of n's result, if n treats each index along it alone.
func rowInputs(n *graph.Node, axis int) []int {
	const residual, mask = 3, 3
	switch op := n.Op.(type) {
	case operator.FC:
		if !op.Flatten {
			return []int{0, residual}
		}
	case operator.LayerNorm, operator.RMSNorm:
		if first, _ := normAxis(n.Out[0]); axis < first {
			return []int{0, residual}
		}
	case operator.Attention:
		if axis == n.Out[0].Rank()-2 && !op.Causal {
			return []int{0, mask}
		}
	case operator.Add, operator.Mul:
		return []int{0, 1}
	case operator.Activator:
		return []int{0}
	}
	return nil
}
