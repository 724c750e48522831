package builtin

import (
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

func attentionImporters() []onnx.Importer {
	return []onnx.Importer{
		needing("", "Attention", 3, importAttention),
		needing("", "RotaryEmbedding", 3, importRotary),
		needing("", "LinearAttention", 3, importLinearAttention),
		needing("", "CausalConvWithState", 2, importCausalConv),
		needing(domainPreview, "FlexAttention", 3, importFlexAttention),
		needing(domainMicrosoft, "Attention", 2, importProjectedAttention),
		needing(domainMicrosoft, "MultiHeadAttention", 1, importMultiHeadAttention),
		{Domain: domainMicrosoft, Name: "GroupQueryAttention", Import: importGroupQueryAttention},
		needing(domainMicrosoft, "RotaryEmbedding", 4, importMicrosoftRotary),
		needing(domainMicrosoft, "LinearAttention", 3, importMicrosoftLinearAttention),
		needing(domainMicrosoft, "CausalConvWithState", 2, importMicrosoftCausalConv),
	}
}

func importAttention(n *onnx.Node) {
	op := operator.Attention{
		Heads: n.Int("q_num_heads", 0), KVHeads: n.Int("kv_num_heads", 0),
		Softcap: n.Float("softcap", 0), Causal: n.Bool("is_causal", false),
	}
	stage, precision := n.Int("qk_matmul_output_mode", 0), n.DType("softmax_precision", tensor.Float32)
	if stage < 0 || stage > 3 {
		n.Failf("attribute %q is %d, want 0 to 3", "qk_matmul_output_mode", stage)
		return
	}
	if op.Heads > 0 {
		shareRank(n, 3, 0, 1, 2)
	} else {
		shareRank(n, 4, 0, 1, 2)
	}
	q, v := n.In[0], n.In[2]
	in := []*graph.Value{scaleQueries(n, &op), n.In[1], v, attentionMask(n, &op), n.Input(4), n.Input(5)}
	// Kernels compute in float32 at least, so only more than that needs asking for.
	if precision == tensor.Float64 || v.DType != q.DType {
		wide := tensor.Float32
		if slices.Contains([]tensor.DType{precision, q.DType, v.DType}, tensor.Float64) {
			wide = tensor.Float64
		}
		for i, operand := range in {
			if operand != nil {
				in[i] = n.Cast(operand, wide)
			}
		}
	}
	out := n.Add(op, in...).Out
	results := []*graph.Value{n.Cast(out[0], q.DType), n.Cast(out[1], q.DType), n.Cast(out[2], v.DType), nil}
	if n.Wants(3) && n.Err() == nil {
		b := attend.Builder{Builder: n.Builder}
		s := b.Decompose(op, in...)
		results[3] = n.Cast([]*graph.Value{s.Scaled, s.Capped, s.Masked, b.Weights(s.Masked)}[stage], q.DType)
	}
	n.Return(results...)
}

// scaleQueries reads the scale and returns the queries. To the operator a scale
// of 0 means the default, so a stated 0 is applied here.
func scaleQueries(n *onnx.Node, op *operator.Attention) *graph.Value {
	op.Scale = n.Float("scale", 0)
	if op.Scale == 0 && n.Has("scale") {
		return n.Apply(operator.Mul{}, n.In[0], n.Scalar(n.In[0].DType, 0))
	}
	return n.In[0]
}

// attentionMask joins the mask, the lengths and the window of ONNX's Attention into one mask to add, or nil.
func attentionMask(n *onnx.Node, op *operator.Attention) *graph.Value {
	b, dtype, hidden := attend.Builder{Builder: n.Builder}, n.In[0].DType, math.Inf(-1)
	mask, past, lengths := n.Input(3), n.Input(4), n.Input(6)
	keys := b.Length(n.In[1])
	if past != nil {
		keys = b.Sum(b.Length(past), keys)
	}
	if mask != nil {
		if mask.DType == tensor.Bool {
			mask = b.Mask(mask, dtype, hidden)
		}
		mask = n.Cast(mask, dtype)
		if short := mask.Rank() < 1 || keys.Values == nil || !mask.Shape[mask.Rank()-1].Same(keys.Values[0]); short && n.Opset >= 24 && mask.Rank() != 0 {
			// A mask that is too long stays so, and is refused.
			mask = b.PadTo(mask, -1, n.Apply(operator.Max{}, keys, b.Dim(mask, -1)), hidden)
		}
	}
	if lengths != nil {
		mask = b.Sum(mask, b.Mask(n.Apply(operator.Less{}, b.Count(keys), b.Reshape(lengths, -1, 1, 1, 1)), dtype, hidden))
	}
	left, right := windowSize(n, "left_window_size"), windowSize(n, "right_window_size")
	// The queries follow the past, or else end at the last valid key. The operator's own causal mask knows only of a past.
	first := n.IntVector(0)
	switch {
	case past != nil:
		first = b.Length(past)
	case lengths != nil:
		first = n.Apply(operator.Sub{}, b.Reshape(lengths, -1, 1, 1, 1), b.Length(n.In[0]))
		if op.Causal {
			op.Causal, right = false, 0
		}
	}
	ahead := n.Apply(operator.Sub{}, b.Count(keys), b.Sum(first, b.Unsqueeze(b.Count(b.Length(n.In[0])), 1)))
	if left >= 0 {
		mask = b.Sum(mask, b.Mask(n.Apply(operator.GreaterOrEqual{}, ahead, n.IntVector(-left)), dtype, hidden))
	}
	if right >= 0 && !op.Causal {
		mask = b.Sum(mask, b.Mask(n.Apply(operator.LessOrEqual{}, ahead, n.IntVector(right)), dtype, hidden))
	}
	return mask
}

// windowSize returns how many keys a query sees on one side of its own place, or -1 for all.
func windowSize(n *onnx.Node, name string) int {
	if n.Opset < 25 {
		return -1
	}
	size := n.Int(name, -1)
	if size < -1 {
		n.Failf("attribute %q is %d, want -1 or more", name, size)
	}
	return size
}

func importFlexAttention(n *onnx.Node) {
	shareRank(n, 4, 0, 1, 2)
	var op operator.Attention
	q, k, v := scaleQueries(n, &op), n.In[1], n.In[2]
	precision := tensor.Float32
	if q.DType == tensor.Float64 {
		precision = tensor.Float64
	}
	precision = n.DType("softmax_precision", precision)
	fused := n.Apply(op, q, k, v) // which also checks the inputs
	if n.Err() != nil || !n.Has("score_mod") && !n.Has("prob_mod") && precision != tensor.Float64 {
		n.Return(fused)
		return
	}
	modify := func(name string, x *graph.Value) *graph.Value {
		if !n.Has(name) {
			return x
		}
		if out := n.InlineGraph(name, x); len(out) == 1 {
			return out[0]
		}
		n.Failf("attribute %q does not give one value, want the changed input", name)
		return x
	}
	b := attend.Builder{Builder: n.Builder}
	scores := modify("score_mod", n.Cast(b.Decompose(op, q, k, v).Scaled, precision))
	n.Return(b.Weigh(modify("prob_mod", n.Apply(operator.Softmax{Axis: -1}, scores)), v, q))
}

func importRotary(n *onnx.Node) {
	op := decoded(n, operator.RotaryEmbedding{})
	if n.In[0].Rank() == 4 {
		op.Heads = 0
	}
	n.Return(rotate(n, op, n.In[0], n.In[1], n.In[2], n.Input(3)))
}

// rotate applies op with the rows of cos and sin at the positions, or with cos and sin themselves if there are none.
func rotate(n *onnx.Node, op operator.RotaryEmbedding, x, cos, sin, positions *graph.Value) *graph.Value {
	if positions != nil {
		cos, sin = n.Apply(operator.Gather{}, cos, positions), n.Apply(operator.Gather{}, sin, positions)
	}
	return n.Apply(op, x, cos, sin)
}

func importLinearAttention(n *onnx.Node) {
	applyLinearAttention(n, decoded(n, operator.LinearAttention{}), n.In[0], n.In[1])
}

// applyLinearAttention returns the node's results, with q and k in the place of its first inputs.
func applyLinearAttention(n *onnx.Node, op operator.LinearAttention, q, k *graph.Value) {
	n.Ignore("chunk_size")
	rule, rules := n.Text("update_rule", "gated_delta"), []string{"linear", "gated", "delta", "gated_delta"}
	gates := slices.Index(rules, rule)
	if gates < 0 {
		n.Failf("attribute %q is %q, want one of %q", "update_rule", rule, rules)
	}
	if decays, corrects := gates&1 != 0, gates&2 != 0; decays != (n.Input(4) != nil) || corrects != (n.Input(5) != nil) {
		n.Failf("the inputs do not fit update rule %q, want a decay only if it is gated and a beta only if it is a delta rule", rule)
	}
	// The state may be more precise than the tokens, and is kept so.
	in, stateType := append([]*graph.Value{q, k}, n.In[2:]...), q.DType
	if past := n.Input(3); past != nil {
		stateType = past.DType
	}
	for i, v := range in {
		if v != nil && stateType != n.In[0].DType {
			in[i] = n.Cast(v, tensor.Float32)
		}
	}
	out := n.Add(op, in...).Out
	n.Return(n.Cast(out[0], n.In[0].DType), n.Cast(out[1], stateType))
}

func importCausalConv(n *onnx.Node) { n.Return(convolveCausally(n, n.In[0], n.Input(3), 1)) }

// convolveCausally applies the node's weights to x after the past, which may be nil. Both have their channels first.
func convolveCausally(n *onnx.Node, x, past *graph.Value, dilation int) (y, present *graph.Value) {
	activated := choice(n, "activation", "none", "silu", "swish") > 0
	w, dims := n.In[1], n.In[1].Dims()
	if len(dims) != 3 || dims[1] != 1 || dims[2] < 1 {
		n.Failf("the weight is %v, want known dims [channels 1 k]", w.Info)
		return x, x
	}
	b, carried := attend.Builder{Builder: n.Builder}, (dims[2]-1)*dilation
	padded := n.Apply(operator.Pad{}, x, n.IntVector(0, 0, carried, 0, 0, 0))
	if past != nil {
		if past.Rank() == 3 && operator.Differ(past.Shape[2], tensor.Fixed(carried)) {
			n.Failf("the past state has %v positions, want %d", past.Shape[2], carried)
		}
		if past.Rank() != 3 || !past.Shape[2].Is(carried) { // The reshape refuses another length once a run shows it.
			past = n.Apply(operator.Reshape{AllowZero: true}, past, n.Apply(operator.Concat{}, b.Dim(past, 0), b.Dim(past, 1), n.IntVector(carried)))
		}
		padded = n.Apply(operator.Concat{Axis: 2}, past, x)
	}
	conv := operator.Conv{Group: dims[0]}
	if dilation > 1 {
		conv.Dilations = []int{dilation}
	}
	if activated {
		conv.Activation = operator.Swish{Alpha: 1}.Activation()
	}
	present = b.Slice(padded, 2, 0, 0)
	if carried > 0 {
		present = b.Slice(padded, 2, -carried, math.MaxInt)
	}
	return n.Apply(conv, padded, w, n.Input(2)), present
}
