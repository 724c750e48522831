package onnx

import (
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func movementImporters() []Importer {
	return []Importer{
		Direct[operator.Identity]("", "Identity"),
		Direct[operator.Size]("", "Size"),
		Direct[operator.Flatten]("", "Flatten"),
		Direct[operator.Expand]("", "Expand"),
		Direct[operator.SpaceToDepth]("", "SpaceToDepth"),
		Direct[operator.ConstantOfShape]("", "ConstantOfShape"),
		{"", "Range", importRange},
		{"", "Shape", importShape},
		{"", "Reshape", importReshape},
		{"", "Squeeze", func(n *Node) { n.Emit(operator.Squeeze{}, n.Input(0), n.listOrInput("axes", 1)) }},
		{"", "Unsqueeze", func(n *Node) { n.Emit(operator.Unsqueeze{}, n.Input(0), n.listOrInput("axes", 1)) }},
		Direct[operator.Transpose]("", "Transpose"),
		{"", "DepthToSpace", importDepthToSpace},
		{"", "Concat", importConcat},
		{"", "Split", importSplit},
		{"", "Slice", importSlice},
		{"", "DynamicSlice", importSlice},
		{"", "Tile", importTile},
		{"", "Pad", importPad},
		{"", "CenterCropPad", importCenterCropPad},
		{"", "EyeLike", importEyeLike},
		{domainMicrosoft, "ExpandDims", func(n *Node) { n.Emit(operator.Unsqueeze{}, n.In...) }},
		{domainMicrosoft, "Range", importMicrosoftRange},
		{domainMicrosoft, "Pad", func(n *Node) { n.Emit(padOf(n), n.In...) }},
	}
}

// listOrInput returns a list of integers that is an attribute in older opsets and input i in newer ones.
func (n *Node) listOrInput(name string, i int) *graph.Value {
	if n.Input(i) == nil && n.Has(name) {
		return n.IntVector(n.Ints(name)...)
	}
	return n.Input(i)
}

// wordIndex returns the place of a string attribute among words, the first of which is its default.
func (n *Node) wordIndex(name string, words ...string) int {
	word := n.Text(name, words[0])
	index := slices.Index(words, word)
	if index < 0 {
		n.Failf("attribute %q is %q, want one of %q", name, word, words)
	}
	return max(index, 0)
}

func importShape(n *Node) {
	dims := n.Apply(operator.Shape{}, n.In...)
	if n.Has("start") || n.Has("end") {
		dims = n.Apply(operator.Slice{}, dims, n.IntVector(n.Int("start", 0)), n.IntVector(n.Int("end", math.MaxInt)))
	}
	n.Return(dims)
}

func importReshape(n *Node) {
	n.Ignore("consumed_inputs")
	n.Emit(operator.Reshape{AllowZero: n.Bool("allowzero", false)}, n.Input(0), n.listOrInput("shape", 1))
}

func importDepthToSpace(n *Node) {
	op := operator.DepthToSpace{ChannelsFirst: n.wordIndex("mode", "DCR", "CRD") == 1}
	n.Decode(&op)
	n.Emit(op, n.In...)
}

func importConcat(n *Node) {
	op := operator.Concat{Axis: 1}
	if n.Opset >= 4 || n.Has("axis") {
		n.Decode(&op)
	}
	n.Emit(op, n.In...)
}

func importSplit(n *Node) {
	op := operator.Split{Axis: n.Int("axis", 0), Parts: n.Outputs()}
	if parts := n.Int("num_outputs", op.Parts); parts != op.Parts {
		n.Failf("attribute \"num_outputs\" is %d, want the node's %d outputs", parts, op.Parts)
	}
	sizes := n.listOrInput("split", 1)
	if sizes != nil && n.Opset == 1 {
		sizes = n.Cast(sizes, tensor.Int64)
	}
	if sizes != nil && sizes.Sized() && sizes.Len() == 0 {
		sizes = nil
	}
	n.Emit(op, n.Input(0), sizes)
}

func importSlice(n *Node) {
	n.Emit(operator.Slice{}, n.Input(0), n.listOrInput("starts", 1), n.listOrInput("ends", 2), n.listOrInput("axes", 3), n.Input(4))
}

func importTile(n *Node) {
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

func importRange(n *Node) {
	n.Ignore("stash_type") // a range of half-precision floats is always worked out in float32
	n.Emit(operator.Range{}, n.In...)
}

func importMicrosoftRange(n *Node) {
	delta := n.Input(2)
	if delta == nil && n.Need(2) {
		delta = n.Scalar(n.In[0].DType, 1)
	}
	n.Emit(operator.Range{}, n.Input(0), n.Input(1), delta)
}

func padOf(n *Node) operator.Pad {
	return operator.Pad{Mode: operator.PadMode(n.wordIndex("mode", "constant", "reflect", "edge", "wrap"))}
}

func importPad(n *Node) {
	op := padOf(n)
	if n.Opset >= 11 || !n.Need(1) {
		n.Emit(op, n.In...)
		return
	}
	name := "pads"
	if n.Has("paddings") {
		name = "paddings"
	}
	n.Emit(op, n.In[0], n.listOrInput(name, 1), n.Scalar(n.In[0].DType, float64(n.Float("value", 0))))
}

func importCenterCropPad(n *Node) {
	if !n.Need(2) {
		return
	}
	axes, dims := n.listOrInput("axes", 2), n.Apply(operator.Shape{}, n.In[0])
	if axes != nil {
		dims = n.Apply(operator.Gather{}, dims, axes)
	}
	// Division rounds towards zero, so the end gains or loses the odd element.
	growth := n.Apply(operator.Sub{}, n.Cast(n.In[1], tensor.Int64), dims)
	before := n.Apply(operator.Div{}, growth, n.IntVector(2))
	pads := n.Apply(operator.Concat{}, before, n.Apply(operator.Sub{}, growth, before))
	n.Emit(operator.Pad{}, n.In[0], pads, nil, axes)
}

func importEyeLike(n *Node) {
	if !n.Need(1) {
		return
	}
	x := n.In[0]
	if x.Ranked() && x.Rank() != 2 {
		n.Failf("the input is %v, want a matrix", x.Info)
	}
	diagonal := n.IntVector(n.Int("k", 0))
	ones := n.Apply(operator.Expand{}, n.Scalar(n.DType("dtype", x.DType), 1), n.Apply(operator.Shape{}, x))
	n.Emit(operator.Trilu{}, n.Apply(operator.Trilu{Upper: true}, ones, diagonal), diagonal)
}
