package builtin

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func importResize(n *onnx.Node) {
	if n.Opset < 11 {
		importUpsample(n)
		return
	}
	op := decoded(n, operator.Resize{})
	if len(n.In) > 4 {
		n.Failf("got %d inputs, want at most 4", len(n.In))
	}
	roi := n.Input(1)
	if op.Coordinates != "tf_crop_and_resize" {
		roi = nil
	}
	emitResize(n, op, roi, n.Input(2), n.Input(3))
}

func importUpsample(n *onnx.Node) {
	op := operator.Resize{Mode: n.Text("mode", "nearest"), Coordinates: "asymmetric", Rounding: "by_scale"}
	if op.Mode == "bilinear" {
		op.Mode = "linear"
	}
	scales := n.Input(1)
	switch {
	case n.Has("height_scale"):
		scales = n.Constant(tensor.Vector(1, 1, n.Float("height_scale", 1), n.Float("width_scale", 1)))
	case n.Has("scales"):
		scales = n.Constant(tensor.Vector(n.Floats("scales")...))
	}
	emitResize(n, op, nil, scales, nil)
}

// emitResize interpolates integers as floats, and gives the nearest integer in range.
func emitResize(n *onnx.Node, op operator.Resize, roi, scales, sizes *graph.Value) {
	x, picks := n.In[0], op.Mode == "" || op.Mode == "nearest"
	if x.DType == tensor.String && picks {
		op.Extrapolation = 0
		n.Return(stringsAt(n, x, n.Apply(op, placesOf(n, x), roi, scales, sizes)))
		return
	}
	if !x.DType.IsInteger() || picks {
		n.Emit(op, x, roi, scales, sizes)
		return
	}
	wide := tensor.Float64
	if tensor.Float32.Holds(x.DType) {
		wide = tensor.Float32
	}
	least, end := 0.0, math.Ldexp(1, x.DType.Bits())
	if x.DType.IsSigned() {
		least, end = -end/2, end/2
	}
	y := n.Apply(operator.Round{}, n.Apply(op, n.Cast(x, wide), roi, scales, sizes))
	most := math.Floor(math.Nextafter(end, 0))
	n.Return(n.Cast(n.Apply(operator.Clip{}, y, n.Scalar(wide, least), n.Scalar(wide, most)), x.DType))
}
