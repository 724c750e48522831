package onnx

import (
	"strings"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func sampleImporters() []Importer {
	return []Importer{
		Direct[operator.AffineGrid]("", "AffineGrid"),
		Direct[operator.DeformConv]("", "DeformConv"),
		Direct[operator.Col2Im]("", "Col2Im"),
		{"", "GridSample", importGridSample},
		{domainMicrosoft, "GridSample", importGridSample},
		{"", "RoiAlign", importRoiAlign},
		{"", "MaxRoiPool", importMaxRoiPool},
	}
}

func importGridSample(n *Node) {
	modes := []string{"linear", "nearest", "cubic"}
	if strings.HasPrefix(n.Text("mode", ""), "bi") {
		modes = []string{"bilinear", "nearest", "bicubic"}
	}
	op := operator.GridSample{
		Mode:         operator.SampleMode(n.wordIndex("mode", modes...)),
		Outside:      operator.PadMode(n.wordIndex("padding_mode", "zeros", "reflection", "border")),
		AlignCorners: n.Bool("align_corners", false),
	}
	if !n.Need(2) {
		return
	}
	x, grid, dtype := n.In[0], n.In[1], n.In[1].DType
	if !dtype.Holds(x.DType) {
		dtype = tensor.Float64
	}
	n.Return(n.Cast(n.Apply(op, n.Cast(x, dtype), n.Cast(grid, dtype)), x.DType))
}

func importRoiAlign(n *Node) {
	op := operator.RoiAlign{Max: n.wordIndex("mode", "avg", "max") == 1}
	op.HalfPixel = n.Opset >= 16 && n.wordIndex("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == 0
	n.Decode(&op)
	n.Emit(op, n.In...)
}

func importMaxRoiPool(n *Node) {
	bins := n.Ints("pooled_shape")
	if len(bins) != 2 {
		n.Failf("attribute \"pooled_shape\" is %v, want a height and a width", bins)
		return
	}
	n.Emit(operator.MaxRoiPool{Height: bins[0], Width: bins[1], Scale: n.Float("spatial_scale", 1)}, n.In...)
}
