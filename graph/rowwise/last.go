package rowwise

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// LastRowOf returns the type that [KeepLast] leaves an output with.
func LastRowOf(info operator.Info) operator.Info {
	info.Shape = slices.Clone(info.Shape)
	info.Shape[info.Rank()-2] = tensor.Fixed(1)
	return info
}

// KeepLast cuts some outputs, given by index, to their last place along the last axis but one. The cut is made
// as early as the nodes before it allow: those that keep the places apart, and whose other places nothing needs.
func KeepLast(g *graph.Graph, outputs []int) error {
	if outputs == nil {
		return nil
	}
	c := cutter{Builder: &graph.Builder{Graph: g}, wants: map[*graph.Value]*want{}, cuts: map[place]*graph.Value{}}
	for _, i := range outputs {
		v := g.Outputs[i]
		if v.Kind != operator.KindTensor || v.Ranked() && v.Rank() < 2 {
			return fmt.Errorf("the last row of %q is asked for, which is %v, want a tensor of rank 2 or more", v.Name, v.Info)
		}
		if v.Ranked() {
			c.note(v, rowAxis(v))
		}
	}
	nodes, axes := g.Nodes(), map[*graph.Node][]int{}
	for _, n := range slices.Backward(nodes) {
		axes[n] = c.inputAxes(n)
		for i, axis := range axes[n] {
			if n.Input(i) != nil && axis >= 0 {
				c.note(n.In[i], axis)
			}
		}
	}
	for _, n := range nodes {
		if axes[n] == nil {
			continue
		}
		c.Name, c.Origin = n.Name, n.Source()
		in := slices.Clone(n.In)
		for i, v := range in {
			if v != nil && axes[n][i] >= 0 {
				in[i] = c.cut(v, axes[n][i])
			}
		}
		short := c.Apply(n.Op, in...)
		short.Name = n.Out[0].Name
		c.cuts[place{n.Out[0], c.wants[n.Out[0]].axis}] = short
	}
	for _, i := range outputs {
		if short := c.cut(g.Outputs[i], rowAxis(g.Outputs[i])); c.Err() == nil {
			g.SetOutput(i, short)
		}
	}
	return c.Err()
}

func rowAxis(v *graph.Value) int { return max(v.Rank(), 0) - 2 }

type cutter struct {
	*graph.Builder
	wants map[*graph.Value]*want
	cuts  map[place]*graph.Value
}

type place struct {
	value *graph.Value
	axis  int
}

// want counts the uses of a value that need only its last place along an axis.
type want struct{ axis, uses int }

func (c cutter) note(v *graph.Value, axis int) {
	if c.wants[v] == nil {
		c.wants[v] = &want{axis: axis}
	}
	if w := c.wants[v]; w.axis == axis {
		w.uses++
	}
}

// inputAxes returns nil unless the node can compute just the last place, and nothing needs more.
func (c cutter) inputAxes(n *graph.Node) []int {
	y := n.Out[0]
	w, uses := c.wants[y], len(y.Readers())
	for _, output := range c.Graph.Outputs {
		if output == y {
			uses++
		}
	}
	if w == nil || w.uses < uses || n.Bodies != nil || operator.IsRandom(n.Op) || slices.ContainsFunc(n.Out[1:], (*graph.Value).Used) {
		return nil
	}
	axes := operator.InputAxes(n.Op, graph.Infos(n.In), operator.OutputAxis{Info: y.Info, Axis: w.axis})
	params, _, _ := n.Op.Signature().Parse()
	follows := false
	for i, v := range n.In {
		switch {
		case axes == nil:
			return nil
		case v == nil:
		case params.At(i).Shaping || axes[i] == operator.DimsOnly: // they may state the length
			return nil
		case axes[i] >= 0 && !v.Shape[axes[i]].Same(y.Shape[w.axis]):
			return nil
		case axes[i] >= 0:
			follows = true
		}
	}
	if !follows {
		return nil
	}
	return axes
}

func (c cutter) cut(v *graph.Value, axis int) *graph.Value {
	at := place{v, axis}
	if c.cuts[at] == nil {
		c.cuts[at] = c.Apply(operator.Slice{}, v, c.IntVector(-1), c.IntVector(math.MaxInt32), c.IntVector(axis))
	}
	return c.cuts[at]
}
