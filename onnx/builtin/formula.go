package builtin

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// formula is shorthand for an importer that decomposes its operator into simpler ones.
type formula struct {
	*onnx.Node
	dtype tensor.DType // of its numbers
}

// needing returns the importer of an operator that has at least so many inputs.
func needing(domain, name string, inputs int, read func(n *onnx.Node)) onnx.Importer {
	return onnx.Importer{Domain: domain, Name: name, Import: func(n *onnx.Node) {
		if n.Need(inputs) {
			read(n)
		}
	}}
}

// decomposed is [needing] for a formula, whose dtype is that of the first input.
func decomposed(domain, name string, inputs int, decompose func(f formula, x *graph.Value) *graph.Value) onnx.Importer {
	return needing(domain, name, inputs, func(n *onnx.Node) {
		n.Ignore("consumed_inputs")
		n.Return(decompose(formula{n, n.In[0].DType}, n.In[0]))
	})
}

// decoded returns op with the attributes that its tags name.
func decoded[Op operator.Operator](n *onnx.Node, op Op) Op {
	n.Decode(&op)
	return op
}

func (f formula) number(x float32) *graph.Value       { return f.Scalar(f.dtype, float64(x)) }
func (f formula) add(a, b *graph.Value) *graph.Value  { return f.Apply(operator.Add{}, a, b) }
func (f formula) sub(a, b *graph.Value) *graph.Value  { return f.Apply(operator.Sub{}, a, b) }
func (f formula) mul(a, b *graph.Value) *graph.Value  { return f.Apply(operator.Mul{}, a, b) }
func (f formula) div(a, b *graph.Value) *graph.Value  { return f.Apply(operator.Div{}, a, b) }
func (f formula) less(a, b *graph.Value) *graph.Value { return f.Apply(operator.Less{}, a, b) }
func (f formula) sqrt(x *graph.Value) *graph.Value    { return f.Apply(operator.Sqrt{}, x) }

func (f formula) times(factor float32, x *graph.Value) *graph.Value {
	return f.mul(x, f.number(factor))
}

func (f formula) where(condition, a, b *graph.Value) *graph.Value {
	return f.Apply(operator.Where{}, condition, a, b)
}

// inFloats applies decompose to x, in float64 if x holds integers.
func (f formula) inFloats(x *graph.Value, decompose func(f formula, x *graph.Value) *graph.Value) *graph.Value {
	if !x.DType.IsInteger() {
		return decompose(f, x)
	}
	return f.Cast(decompose(formula{f.Node, tensor.Float64}, f.Cast(x, tensor.Float64)), x.DType)
}

// ranked reports whether the rank of each value is known, and fails if not.
func (f formula) ranked(values ...*graph.Value) bool {
	for _, v := range values {
		if !v.Ranked() {
			f.Failf("an input is %v, want one whose rank is known when the model is loaded", v.Info)
		}
	}
	return f.Err() == nil
}

// ofRank returns v with the rank that the operator demands of it, if its own is unknown. A run checks it.
func ofRank(n *onnx.Node, v *graph.Value, rank int) *graph.Value {
	if v == nil || v.Ranked() || rank < 0 {
		return v
	}
	return n.Apply(operator.Reshape{}, v, n.IntVector(make([]int, rank)...))
}

// shareRank gives some inputs, which must be present, the rank that one of them is known to have, or else fallback.
func shareRank(n *onnx.Node, fallback int, inputs ...int) {
	rank := fallback
	for _, i := range inputs {
		if n.In[i].Ranked() {
			rank = n.In[i].Rank()
		}
	}
	for _, i := range inputs {
		n.In[i] = ofRank(n, n.In[i], rank)
	}
}

// withTrailingAxes appends axes of size 1 to v.
func (f formula) withTrailingAxes(v *graph.Value, count int) *graph.Value {
	if count <= 0 {
		return v
	}
	return f.Apply(operator.Unsqueeze{}, v, f.IntVector(lists.Range(-count, 0)...))
}
