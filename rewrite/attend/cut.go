package attend

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
)

// Cut says that a value is the Count elements of Source from First on along Axis.
type Cut struct {
	Source             *graph.Value
	Axis, First, Count int
}

// CutOf reports how a Slice or a Split makes v, if it does so along one axis whose dim is a number.
func CutOf(v *graph.Value) (Cut, bool) {
	n := v.Producer
	if n == nil || len(n.In) == 0 || !v.Ranked() || n.In[0] == nil || n.In[0].Rank() != v.Rank() {
		return Cut{}, false
	}
	switch op := n.Op.(type) {
	case operator.Split:
		return splitCut(n, op, v)
	case operator.Slice:
		return sliceCut(n)
	}
	return Cut{}, false
}

func splitCut(n *graph.Node, op operator.Split, v *graph.Value) (Cut, bool) {
	axis, err := v.Axis(op.Axis)
	if err != nil {
		return Cut{}, false
	}
	c := Cut{Source: n.In[0], Axis: axis}
	for _, part := range n.Out {
		count, fixed := part.Shape[axis].Int()
		c.First, c.Count = c.First+c.Count, count
		if part == v || !fixed {
			return c, fixed
		}
	}
	return c, false
}

func sliceCut(n *graph.Node) (Cut, bool) {
	only := func(input, fallback int) (int, bool) {
		if n.Input(input) == nil {
			return fallback, true
		}
		if list, _ := n.In[input].Ints(); len(list) == 1 {
			return list[0], true
		}
		return 0, false
	}
	first, knowsFirst := only(1, 0)
	axis, knowsAxis := only(3, 0)
	step, _ := only(4, 1)
	axis, err := n.In[0].Axis(axis)
	if !knowsFirst || !knowsAxis || step != 1 || err != nil {
		return Cut{}, false
	}
	size, sized := n.In[0].Shape[axis].Int()
	count, counted := n.Out[0].Shape[axis].Int()
	if first < 0 {
		first = max(first+size, 0)
	}
	return Cut{n.In[0], axis, first, count}, sized && counted && count > 0
}
