package builtin

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

func movementImporters() []onnx.Importer {
	return []onnx.Importer{
		{Domain: "", Name: "SpaceToDepth", Import: importSpaceToDepth},
		{Domain: "", Name: "Range", Import: importRange},
		{Domain: "", Name: "Shape", Import: importShape},
		{Domain: "", Name: "Reshape", Import: importReshape},
		{Domain: "", Name: "Squeeze", Import: importSqueeze},
		{Domain: "", Name: "Unsqueeze", Import: func(n *onnx.Node) { n.Emit(operator.Unsqueeze{}, n.Input(0), listOrInput(n, "axes", 1)) }},
		{Domain: "", Name: "Concat", Import: importConcat},
		{Domain: "", Name: "Split", Import: importSplit},
		{Domain: "", Name: "Slice", Import: importSlice},
		{Domain: "", Name: "DynamicSlice", Import: importSlice},
		{Domain: "", Name: "Tile", Import: importTile},
		{Domain: "", Name: "Pad", Import: importPad},
		needing("", "CenterCropPad", 2, importCenterCropPad),
		needing("", "EyeLike", 1, importEyeLike),
		{Domain: domainMicrosoft, Name: "ExpandDims", Import: func(n *onnx.Node) { n.Emit(operator.Unsqueeze{}, n.In...) }},
		{Domain: domainMicrosoft, Name: "Range", Import: importMicrosoftRange},
		onnx.Direct[operator.Pad](domainMicrosoft, "Pad"),
	}
}

// listOrInput returns a list of integers that is an attribute in older opsets and input i in newer ones.
func listOrInput(n *onnx.Node, name string, i int) *graph.Value {
	if n.Input(i) == nil && n.Has(name) {
		return n.IntVector(n.Ints(name)...)
	}
	return n.Input(i)
}

func importShape(n *onnx.Node) {
	dims := n.Apply(operator.Shape{}, n.In...)
	if n.Has("start") || n.Has("end") {
		dims = n.Apply(operator.Slice{}, dims, n.IntVector(n.Int("start", 0)), n.IntVector(n.Int("end", math.MaxInt)))
	}
	n.Return(dims)
}

func importReshape(n *onnx.Node) {
	n.Ignore("consumed_inputs")
	n.Emit(operator.Reshape{AllowZero: n.Bool("allowzero", false)}, n.Input(0), listOrInput(n, "shape", 1))
}

func importSqueeze(n *onnx.Node) {
	axes := n.Input(1)
	if listed := n.Ints("axes"); len(listed) > 0 { // an empty attribute counts as none, but an empty input does not
		axes = n.IntVector(listed...)
	}
	n.Emit(operator.Squeeze{}, n.Input(0), axes)
}

func importSpaceToDepth(n *onnx.Node) {
	op := decoded(n, operator.SpaceToDepth{})
	y := n.Apply(op, n.In...)
	if n.Opset >= 28 && choice(n, "mode", "DCR", "CRD") == 1 {
		// The channels, which are [place in the block, channel], become [channel, place in the block].
		b := attend.Builder{Builder: n.Builder}
		order := n.Apply(operator.Transpose{}, b.Reshape(b.Count(b.Dim(y, 1)), op.Block*op.Block, -1))
		y = n.Apply(operator.Gather{Axis: 1}, y, b.Reshape(order, -1))
	}
	n.Return(y)
}

func importConcat(n *onnx.Node) {
	op := operator.Concat{Axis: 1}
	if n.Opset >= 4 || n.Has("axis") {
		n.Decode(&op)
	}
	n.Emit(op, n.In...)
}

func importSplit(n *onnx.Node) {
	op := operator.Split{Axis: n.Int("axis", 0), Parts: n.Outputs()}
	if parts := n.Int("num_outputs", op.Parts); parts != op.Parts {
		n.Failf("attribute \"num_outputs\" is %d, want the node's %d outputs", parts, op.Parts)
	}
	sizes := listOrInput(n, "split", 1)
	if sizes != nil && n.Opset == 1 {
		sizes = n.Cast(sizes, tensor.Int64)
	}
	if sizes != nil && sizes.Sized() && sizes.Len() == 0 {
		sizes = nil
	}
	n.Emit(op, n.Input(0), sizes)
}

func importSlice(n *onnx.Node) {
	n.Emit(operator.Slice{}, n.Input(0), listOrInput(n, "starts", 1), listOrInput(n, "ends", 2), listOrInput(n, "axes", 3), n.Input(4))
}

func importTile(n *onnx.Node) {
	if n.Input(2) == nil || !n.Need(3) {
		n.Emit(operator.Tile{}, n.In...)
		return
	}
	// Before opset 6, the inputs are one count and its axis, in the data's dtype.
	asList := func(v *graph.Value) *graph.Value {
		return n.Apply(operator.Reshape{}, n.Cast(v, tensor.Int64), n.IntVector(1))
	}
	rank := n.Apply(operator.Shape{}, n.Apply(operator.Shape{}, n.In[0]))
	ones := n.Apply(operator.Expand{}, n.IntVector(1), rank)
	n.Emit(operator.Tile{}, n.In[0], n.Apply(operator.ScatterElements{}, ones, asList(n.In[2]), asList(n.In[1])))
}

func importRange(n *onnx.Node) {
	n.Ignore("stash_type") // a range of half-precision floats is always worked out in float32
	n.Emit(operator.Range{}, n.In...)
}

func importMicrosoftRange(n *onnx.Node) {
	delta := n.Input(2)
	if delta == nil && n.Need(2) {
		delta = n.Scalar(n.In[0].DType, 1)
	}
	n.Emit(operator.Range{}, n.Input(0), n.Input(1), delta)
}

func importPad(n *onnx.Node) {
	op := decoded(n, operator.Pad{})
	if n.Opset >= 11 || !n.Need(1) {
		n.Emit(op, n.In...)
		return
	}
	name := "pads"
	if n.Has("paddings") {
		name = "paddings"
	}
	n.Emit(op, n.In[0], listOrInput(n, name, 1), n.Scalar(n.In[0].DType, float64(n.Float("value", 0))))
}

func importCenterCropPad(n *onnx.Node) {
	axes, dims := listOrInput(n, "axes", 2), n.Apply(operator.Shape{}, n.In[0])
	if axes != nil {
		dims = n.Apply(operator.Gather{}, dims, axes)
	}
	// Division rounds towards zero, so the end gains or loses the odd element.
	growth := n.Apply(operator.Sub{}, n.Cast(n.In[1], tensor.Int64), dims)
	before := n.Apply(operator.Div{}, growth, n.IntVector(2))
	pads := n.Apply(operator.Concat{}, before, n.Apply(operator.Sub{}, growth, before))
	n.Emit(operator.Pad{}, n.In[0], pads, nil, axes)
}

func importEyeLike(n *onnx.Node) {
	x := n.In[0]
	if x.Ranked() && x.Rank() != 2 {
		n.Failf("the input is %v, want a matrix", x.Info)
	}
	diagonal := n.IntVector(n.Int("k", 0))
	ones := n.Apply(operator.Expand{}, n.Scalar(n.DType("dtype", x.DType), 1), n.Apply(operator.Shape{}, x))
	n.Emit(operator.Trilu{}, n.Apply(operator.Trilu{Upper: true}, ones, diagonal), diagonal)
}
