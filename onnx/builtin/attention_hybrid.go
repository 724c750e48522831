package builtin

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/attend"
)

// onlyAs fails if an attribute has another value than its default, as state_window has
// when a recurrent layer is to return the states after several tokens, and not only after its last.
func onlyAs(n *onnx.Node, name string, value int) {
	if n.Int(name, value) != value {
		n.Failf("its attribute %q is not supported, other than as %d", name, value)
	}
}

// importMicrosoftLinearAttention differs from ONNX's in that several heads of values may share a head of queries, and one of keys.
func importMicrosoftLinearAttention(n *onnx.Node) {
	onlyAs(n, "state_window", 0)
	op := operator.LinearAttention{Heads: headCount(n, "q_num_heads"), KVHeads: headCount(n, "kv_num_heads"), Scale: n.Float("scale", 0)}
	q, k := n.In[0], n.In[1]
	if size := lastDim(q) / op.Heads; size > 0 {
		k = repeatHeads(n, k, size, op.KVHeads)
		q = repeatHeads(n, q, size, op.KVHeads)
		op.Heads = lastDim(q) / size
	}
	applyLinearAttention(n, op, q, k)
}

// lastDim returns the width of a sequence of rank 3, or 0 if that is not known.
func lastDim(v *graph.Value) int {
	if v.Rank() != 3 {
		return 0
	}
	width, _ := v.Shape[2].Int()
	return width
}

// repeatHeads repeats each head of v until it has the wanted number. Where that cannot be, v is left for the operator to judge.
func repeatHeads(n *onnx.Node, v *graph.Value, size, wanted int) *graph.Value {
	heads := lastDim(v) / size
	if heads == 0 || heads >= wanted || wanted%heads != 0 || size > math.MaxInt32/wanted {
		return v
	}
	b := attend.Builder{Builder: n.Builder}
	repeated := n.Apply(operator.Expand{}, b.Reshape(v, 0, 0, heads, 1, size), n.IntVector(wanted/heads, 1))
	return b.Reshape(repeated, 0, 0, wanted*size)
}

func importMicrosoftCausalConv(n *onnx.Node) {
	onlyAs(n, "state_window", 0)
	onlyAs(n, "ndim", 1)
	dilation := n.Int("dilation", 1)
	if dilation < 1 || dilation > math.MaxInt16 {
		n.Failf("attribute %q is %d, want 1 to %d", "dilation", dilation, math.MaxInt16)
		return
	}
	channelsLast := n.Bool("channels_last", false)
	turn := func(v *graph.Value) *graph.Value {
		if v == nil || !channelsLast {
			return v
		}
		return n.Apply(operator.Transpose{Perm: []int{0, 2, 1}}, v)
	}
	y, present := convolveCausally(n, turn(n.In[0]), turn(n.Input(3)), dilation)
	n.Return(turn(y), turn(present))
}
