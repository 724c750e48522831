package builtin

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

// microsoftEpsilon is the default of the norms in the domain com.microsoft.
const microsoftEpsilon = 1e-12

func layerNormImporters() []onnx.Importer {
	return []onnx.Importer{
		{Domain: "", Name: "LayerNormalization", Import: func(n *onnx.Node) { n.Return(importLayerNorm(n, true)...) }},
		{Domain: "", Name: "RMSNormalization", Import: func(n *onnx.Node) { n.Return(importLayerNorm(n, false)[0]) }},
		{Domain: "", Name: "SimplifiedLayerNormalization", Import: func(n *onnx.Node) {
			out := importLayerNorm(n, false)
			n.Return(out[0], out[2])
		}},
		{Domain: domainMicrosoft, Name: "SkipLayerNormalization", Import: func(n *onnx.Node) { importSkipNorm(n, true, n.Input(3), n.Input(4)) }},
		{Domain: domainMicrosoft, Name: "SkipSimplifiedLayerNormalization", Import: func(n *onnx.Node) { importSkipNorm(n, false, nil, n.Input(3)) }},
		{Domain: domainMicrosoft, Name: "EmbedLayerNormalization", Import: importEmbedLayerNorm},
		{Domain: domainMicrosoft, Name: "QEmbedLayerNormalization", Import: importQuantizedEmbedLayerNorm},
	}
}

// layerNorm is a norm as ONNX has it: the scale and the bias broadcast to x, and give the result its dtype.
type layerNorm struct {
	operator.LayerNorm
	centered    bool
	scale, bias *graph.Value
	stash       tensor.DType // of the statistics, if they are wanted
}

func importLayerNorm(n *onnx.Node, centered bool) []*graph.Value {
	norm := layerNorm{centered: centered, scale: n.Input(1), bias: n.Input(2)}
	n.Decode(&norm.LayerNorm)
	if stash := n.DType("stash_type", tensor.Float32); n.Wants(1) || n.Wants(2) {
		norm.stash = stash
	}
	if !n.Need(2) {
		return make([]*graph.Value, 3)
	}
	return norm.apply(n, n.In[0])
}

// apply returns the result, the mean and the inverse deviation.
func (l layerNorm) apply(n *onnx.Node, x *graph.Value) []*graph.Value {
	var op operator.Operator = l.LayerNorm
	if !l.centered {
		op = operator.RMSNorm(l.LayerNorm)
	}
	if l.stash.Holds(x.DType) {
		x = n.Cast(x, l.stash)
	}
	var out []*graph.Value
	if l.fits(l.scale, x) && (l.bias == nil || l.fits(l.bias, x)) {
		out = slices.Clone(n.Add(op, x, l.scale, l.bias).Out[:3])
	} else {
		out = slices.Clone(n.Add(op, x).Out[:3])
		scaled := n.Apply(operator.Mul{}, n.Cast(out[0], l.scale.DType), l.scale)
		out[0] = attend.Builder{Builder: n.Builder}.Sum(scaled, l.bias)
	}
	if l.stash != tensor.Undefined {
		out[1], out[2] = n.Cast(out[1], l.stash), n.Cast(out[2], l.stash)
	}
	return out
}

// fits reports whether v has the dtype of x and can only have the dims of its normalised axes.
func (l layerNorm) fits(v, x *graph.Value) bool {
	axes := -l.Axis
	if l.Axis >= 0 {
		axes += x.Rank()
	}
	if v.DType != x.DType || !v.Ranked() || v.Rank() != axes {
		return false
	}
	for i, d := range v.Shape {
		if size, _ := d.Int(); size <= 1 && (x.Rank() < v.Rank() || !d.Same(x.Shape[x.Rank()-v.Rank()+i])) {
			return false
		}
	}
	return true
}

func lastAxisNorm(n *onnx.Node, centered bool, scale, bias *graph.Value) layerNorm {
	op := operator.LayerNorm{Axis: -1, Epsilon: n.Float("epsilon", microsoftEpsilon)}
	return layerNorm{LayerNorm: op, centered: centered, scale: scale, bias: bias}
}

// importSkipNorm makes the sum a node of its own, which the FC before it can then absorb.
func importSkipNorm(n *onnx.Node, centered bool, beta, bias *graph.Value) {
	norm := lastAxisNorm(n, centered, n.Input(2), beta)
	if n.Wants(1) || n.Wants(2) {
		norm.stash = tensor.Float32
	}
	if n.Need(3) {
		b := attend.Builder{Builder: n.Builder}
		sum := b.Sum(b.Sum(n.In[0], bias), n.In[1])
		n.Return(append(norm.apply(n, sum), sum)...)
	}
}

// The positions of the inputs that EmbedLayerNormalization and its quantised form share.
const (
	embedIDs = iota
	embedSegmentIDs
	embedWords
	embedPositions
	embedSegments
	embedScale
	embedBias
	embedMask
)

func importEmbedLayerNorm(n *onnx.Node) {
	n.Ignore("mask_index_type")
	embedAndNormalize(n, n.Input(embedMask+1), func(_ int, v *graph.Value) *graph.Value { return v })
}

// importQuantizedEmbedLayerNorm dequantises only the rows that are looked up.
func importQuantizedEmbedLayerNorm(n *onnx.Node) {
	// The five weights' scales follow the mask, in their order, and then their zero points.
	const toScale, toZero = embedMask + 1 - embedWords, embedMask + 6 - embedWords
	n.IgnoreInputs(embedSegments+toScale, embedSegments+toZero) // files have them even with no segments
	embedAndNormalize(n, nil, func(input int, codes *graph.Value) *graph.Value {
		return n.Apply(quant.DequantizeLinear{}, codes, spreadAlong(n, n.Input(input+toScale), 0), spreadAlong(n, n.Input(input+toZero), 0))
	})
}

// embedAndNormalize sums the embeddings of tokens and normalises them. widen gives the floats that all or part of an input stands for.
func embedAndNormalize(n *onnx.Node, positions *graph.Value, widen func(input int, v *graph.Value) *graph.Value) {
	ids, segments, mask := n.Input(embedIDs), n.Input(embedSegmentIDs), n.Input(embedMask)
	if ids == nil || n.Input(embedScale) == nil {
		n.Failf("the ids or the scale are missing, want both")
		return
	}
	norm := lastAxisNorm(n, true, widen(embedScale, n.In[embedScale]), nil)
	if bias := n.Input(embedBias); bias != nil {
		norm.bias = widen(embedBias, bias)
	}
	b := attend.Builder{Builder: n.Builder}
	if positions == nil {
		positions = b.Count(b.Dim(ids, 1))
	}
	rows := func(table int, places *graph.Value) *graph.Value {
		return widen(table, n.Apply(operator.Gather{}, n.Input(table), places))
	}
	sum := b.Sum(rows(embedWords, ids), rows(embedPositions, positions))
	n.IgnoreInputs(embedSegments) // without ids for it
	if segments != nil {
		sum = b.Sum(sum, rows(embedSegments, segments))
	}
	lengths := n.Apply(operator.Expand{}, n.Scalar(tensor.Int32, 0), b.Dim(ids, 0))
	if mask != nil {
		ones := n.Cast(n.Apply(operator.Equal{}, mask, n.Scalar(mask.DType, 1)), tensor.Int32)
		lengths = n.Apply(operator.ReduceSum{}, ones, n.IntVector(1))
	}
	n.Return(norm.apply(n, sum)[0], lengths, sum)
}
