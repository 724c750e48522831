package quantized

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// Lookup gives the element of a table that each code picks.
type Lookup struct{ Table *simd.ByteTable }

// Signature implements [operator.Operator].
func (Lookup) Signature() operator.Signature { return "x:uint8 -> y:uint8" }

// Infer implements [operator.Operator].
func (Lookup) Infer(in []operator.Info) ([]operator.Info, error) { return in[:1], nil }

type lookup struct {
	backend.In1[Lookup, uint8, uint8]
}

func (k lookup) Bind(op Lookup, n *backend.Node) (backend.Step, error) {
	n.InPlace(0, 0)
	return backend.Split(n.In[0].Len(), 0.15, func(f *backend.Frame, _, lo, hi int) {
		x, y := k.Args(f)
		op.Table.Apply(y[lo:hi], x[lo:hi])
	}), nil
}

// tabulate puts a Lookup in the place of codes that are a function of other codes, element by element.
func tabulate(e *rewrite.Editor, n *graph.Node, op quant.QuantizeLinear) {
	var f formula
	if op.To != tensor.Uint8 || !f.takes(n, 0) || f.variable == nil || !sameType(f.variable, n.Out[0]) {
		return
	}
	codes := make([]uint8, 256)
	for i := range codes {
		codes[i] = uint8(i)
	}
	results := map[*graph.Value]*graph.Value{f.variable: e.Constant(tensor.Vector(codes...))}
	for _, step := range f.steps {
		in := make([]*graph.Value, len(step.In))
		for i, v := range step.In {
			in[i] = results[v]
			if in[i] == nil {
				in[i] = v
			}
		}
		results[step.Out[0]] = e.Fold(step.Op, in...)
	}
	if table := results[n.Out[0]].Const; table != nil && table.Len() == len(codes) {
		e.Replace(n.Out[0], e.Apply(Lookup{simd.NewByteTable([256]uint8(table.Bytes()))}, f.variable))
	}
}

// formula is the steps that make a value of one uint8 variable and constants of one element.
type formula struct {
	variable *graph.Value
	steps    []*graph.Node
}

// takes adds n, which may be nil, after what it reads, and reports whether that leaves a formula.
func (f *formula) takes(n *graph.Node, depth int) bool {
	const maxDepth, maxSteps = 12, 32
	if n == nil || depth > maxDepth || len(f.steps) > maxSteps || operator.IsRandom(n.Op) {
		return false
	}
	switch n.Op.(type) {
	case quant.QuantizeLinear, quant.DequantizeLinear, Lookup, operator.Pointwise:
	default:
		return false
	}
	for _, v := range n.In {
		_, _, tabulated := rewrite.MadeBy[Lookup](v)
		switch {
		case v == nil || v == f.variable || v.Const != nil && v.Len() == 1:
		case v.DType == tensor.Uint8 && f.variable == nil && !tabulated:
			f.variable = v
		case !f.takes(v.Producer, depth+1):
			return false
		}
	}
	f.steps = append(f.steps, n)
	return true
}
