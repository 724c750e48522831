// Package rowwise proves that a graph treats each row of its inputs alone, so
// that inputs may be joined along their first axis and the outputs cut apart.
//
// Dims cannot show that: a Softmax over the first axis keeps them, and so does
// quantising by the whole batch's range. So each value is followed from the
// inputs, through operators that say, as an [operator.Separable], that they keep rows apart.
package rowwise

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// role says how a value depends on the rows.
type role uint8

const (
	shared      role = iota // not at all
	counted                 // only on their number, and all its elements are known in terms of that
	split                   // it is one equal part for each row, in order along one axis
	interleaved             // the rows take turns along its first axis
	numbered                // it is split, but that each part holds indices that grow with the row's place
	addressed               // it is split, but that the first element along its last axis is numbered
	mixed                   // in any other way
)

// fact is what is known of a value.
type fact struct {
	operator.Info
	role      role
	axis      int         // along which a split value's parts lie
	numbering *numbering  // if one is known
	cause     *graph.Node // that mixed the rows
}

// prover follows values in terms of the symbol for the number of rows.
type prover struct {
	rows  tensor.Dim
	facts map[*graph.Value]fact
}

// Prove returns nil if row i of each of g's outputs, which have the given names,
// depends only on row i of the inputs. An error says where the proof stops.
func Prove(g *graph.Graph, outputs []string) error { return prove(g, outputs, false) }

// ProveFixed is [Prove] for a graph whose inputs may fix the number of rows, which must then be the same in all.
func ProveFixed(g *graph.Graph, outputs []string) error { return prove(g, outputs, true) }

func prove(g *graph.Graph, outputs []string, mayFix bool) error {
	p := prover{rows: tensor.Fresh(), facts: map[*graph.Value]fact{}}
	if len(g.Inputs) == 0 {
		return errors.New("the model has no inputs")
	}
	for _, v := range g.Inputs {
		info := v.Type()
		if info.Kind != operator.KindTensor || info.Rank() < 1 || !mayFix && isNumber(info.Shape[0]) {
			return fmt.Errorf("input %q is %v, want a tensor whose first dim may vary", v.Name, info)
		}
		info.Shape = nameUnknown(info.Shape)
		info.Shape[0] = p.rows
		p.facts[v] = fact{Info: info, role: split}
	}
	for _, n := range g.Nodes() {
		p.follow(n)
	}
	for i, v := range g.Outputs {
		switch f := p.factOf(v); {
		case f.role == mixed:
			return fmt.Errorf("%v may mix rows", f.cause)
		case f.role != split || f.axis != 0 || f.Kind == operator.KindTensor && f.Shape[0] != p.rows:
			return fmt.Errorf("output %q is %v, want one row for each of the inputs'", outputs[i], v.Type())
		}
	}
	return nil
}

func (p *prover) factOf(v *graph.Value) fact {
	if f, ok := p.facts[v]; ok || v == nil {
		return f
	}
	return fact{Info: v.Info}
}

func (p *prover) follow(n *graph.Node) {
	if _, same := n.Op.(operator.Identity); same {
		p.facts[n.Out[0]] = p.factOf(n.In[0])
		return
	}
	in, infos := make([]fact, len(n.In)), make([]operator.Info, len(n.In))
	lost := fact{role: mixed, cause: n}
	for i, v := range n.In {
		in[i] = p.factOf(v)
		infos[i] = in[i].Info
		if in[i].role == mixed && lost.cause == n {
			lost.cause = in[i].cause
		}
	}
	var out []operator.Info
	_, measures := n.Op.(operator.Shape)
	if (lost.cause == n || measures && in[0].Present()) && n.Bodies == nil && !operator.IsRandom(n.Op) {
		if _, cuts := n.Op.(operator.Slice); cuts {
			infos[operator.SliceEnds].Values = endless(infos[operator.SliceEnds].Values)
		}
		out, _ = operator.Infer(n.Op, infos) // with an error, every output is lost
	}
	for i, v := range n.Out {
		p.facts[v] = lost
		if i < len(out) {
			if f := p.judge(n.Op, in, out[i], i); f.role != mixed {
				p.facts[v] = f
			} else if _, ok := n.Op.(operator.Pointwise); ok && !slices.ContainsFunc(out[i].Shape, tensor.Dim.IsUnknown) {
				p.facts[v] = fact{Info: f.Info, role: mixed, cause: n} // exporters broadcast two values only to measure them
			}
		}
	}
}

// judge finds the role of an operator's output, none of whose inputs is mixed, unless it reads only their dims.
func (p *prover) judge(op operator.Operator, in []fact, info operator.Info, output int) fact {
	out := fact{Info: info, axis: p.axisOf(info.Shape)}
	out.numbering = p.number(op, in, out)
	_, counts := op.(operator.Range)
	switch {
	case allShared(in) || info.Sized() && info.Len() == 0:
	case info.Values != nil && !slices.ContainsFunc(info.Values, tensor.Dim.IsUnknown):
		if slices.ContainsFunc(info.Values, p.varies) {
			out.role = counted
		}
	case slices.ContainsFunc(in, isInterleaved):
		out.role = p.interleavedRole(op, in, out)
	case p.interleaves(op, in, out):
		out.role = interleaved
	case counts || slices.ContainsFunc(in, isNumbered):
		out.role = p.numberedRole(op, in, out)
		if out.role == addressed {
			out.numbering = in[0].numbering
		}
	case slices.ContainsFunc(in, func(f fact) bool { return f.role == mixed }):
		out.role = mixed
	case givesMaps(op, in):
		out.role, out.axis = split, 0
	case out.axis >= 0 && countsOnlyShape(op, in, out) && keepsApart(op, in, out, output):
		out.role = split
	default:
		out.role = mixed
	}
	out.Shape = nameUnknown(out.Shape)
	return out
}

// axisOf returns the only axis whose dim varies with the rows if it is a multiple of their number, or else -1.
func (p *prover) axisOf(shape tensor.Shape) int {
	axis := slices.IndexFunc(shape, p.varies)
	if axis < 0 || slices.ContainsFunc(shape[axis+1:], p.varies) {
		return -1
	}
	if each := shape[axis].Div(p.rows); p.varies(each) || !each.Mul(p.rows).Same(shape[axis]) {
		return -1
	}
	return axis
}

// varies reports whether a dim that is not unknown may depend on the number of rows.
func (p *prover) varies(d tensor.Dim) bool {
	if d.IsUnknown() {
		return false
	}
	rows, _ := p.rows.Name()
	_, ok := d.Eval(func(name string) (int, bool) { return 1 << 10, name != rows })
	return !ok
}

// countsOnlyShape reports whether the number of rows reaches op only as dims, and leaves none unknown.
func countsOnlyShape(op operator.Operator, in []fact, out fact) bool {
	params, _, _ := op.Signature().Parse() // Infer has parsed it
	for i, f := range in {
		if f.role == counted && (!params.At(i).Shaping || slices.ContainsFunc(out.Shape, tensor.Dim.IsUnknown)) {
			return false
		}
	}
	return true
}

// endless copies a Slice's ends, reading tf2onnx's 1e9 as the end of the axis that it stands for.
func endless(ends []tensor.Dim) []tensor.Dim {
	ends = slices.Clone(ends)
	for i, end := range ends {
		if end.Is(1e9) {
			ends[i] = tensor.Fixed(math.MaxInt)
		}
	}
	return ends
}

// nameUnknown copies a shape, with symbols for its unknown dims, so that they can be compared.
func nameUnknown(shape tensor.Shape) tensor.Shape {
	shape = slices.Clone(shape)
	for i, d := range shape {
		if d.IsUnknown() {
			shape[i] = tensor.Fresh()
		}
	}
	return shape
}

func isNumber(d tensor.Dim) bool {
	_, ok := d.Int()
	return ok
}
