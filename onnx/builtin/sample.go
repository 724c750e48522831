package builtin

import (
	"strings"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func sampleImporters() []onnx.Importer {
	return []onnx.Importer{
		needing("", "GridSample", 2, importGridSample),
		needing(domainMicrosoft, "GridSample", 2, importGridSample),
		{Domain: "", Name: "RoiAlign", Import: importRoiAlign},
		{Domain: "", Name: "MaxRoiPool", Import: importMaxRoiPool},
		{Domain: domainMicrosoft, Name: "CropAndResize", Import: importCropAndResize},
	}
}

func importGridSample(n *onnx.Node) {
	modes := []string{"linear", "nearest", "cubic"}
	if strings.HasPrefix(n.Text("mode", ""), "bi") {
		modes = []string{"bilinear", "nearest", "bicubic"}
	}
	op := decoded(n, operator.GridSample{Mode: operator.SampleMode(choice(n, "mode", modes...))})
	x, grid, dtype := n.In[0], n.In[1], n.In[1].DType
	if x.DType == tensor.String {
		if mode := modes[op.Mode]; mode != "nearest" {
			n.Failf("the input is %v, want numbers for mode %q", x.Info, mode)
		}
		n.Return(stringsAt(n, x, n.Apply(op, n.Cast(placesOf(n, x), tensor.Float64), n.Cast(grid, tensor.Float64))))
		return
	}
	if !dtype.Holds(x.DType) {
		dtype = tensor.Float64
	}
	n.Return(n.Cast(n.Apply(op, n.Cast(x, dtype), n.Cast(grid, dtype)), x.DType))
}

func importRoiAlign(n *onnx.Node) {
	op := operator.RoiAlign{Max: choice(n, "mode", "avg", "max") == 1}
	op.HalfPixel = n.Opset >= 16 && choice(n, "coordinate_transformation_mode", "half_pixel", "output_half_pixel") == 0
	n.Decode(&op)
	n.Emit(op, n.In...)
}

func importMaxRoiPool(n *onnx.Node) {
	bins := n.Ints("pooled_shape")
	if len(bins) != 2 {
		n.Failf("attribute \"pooled_shape\" is %v, want a height and a width", bins)
		return
	}
	n.Emit(operator.MaxRoiPool{Height: bins[0], Width: bins[1], Scale: n.Float("spatial_scale", 1)}, n.In...)
}

func importCropAndResize(n *onnx.Node) {
	op := operator.CropAndResize{Extrapolation: n.Float("extrapolation_value", 0)}
	switch mode := n.Text("mode", "bilinear"); strings.ToLower(mode) {
	case "bilinear":
	case "nearest":
		op.Nearest = true
	default:
		n.Failf("attribute %q is %q, want bilinear or nearest", "mode", mode)
	}
	n.Emit(op, n.In...)
}

// placesOf numbers the elements of x from 1, for an operator that only picks elements to move in their stead.
func placesOf(n *onnx.Node, x *graph.Value) *graph.Value {
	one := n.Scalar(tensor.Int64, 1)
	places := n.Apply(operator.Range{}, one, n.Apply(operator.Add{}, n.Apply(operator.Size{}, x), one), one)
	return n.Apply(operator.Reshape{AllowZero: true}, places, n.Apply(operator.Shape{}, x))
}

// stringsAt returns the elements of x at such places, and the empty string for 0.
func stringsAt(n *onnx.Node, x, places *graph.Value) *graph.Value {
	table := n.Apply(operator.Concat{}, n.Constant(tensor.Vector("")), n.Apply(operator.Reshape{}, x, n.IntVector(-1)))
	return n.Apply(operator.Gather{}, table, n.Cast(places, tensor.Int64))
}
