package onnx

import (
	"strings"

	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func importConstant(n *Node) {
	var t *tensor.Tensor
	switch {
	case n.Has("value"):
		t = n.tensorView("value")
	case n.Has("sparse_value"):
		if a := n.attr("sparse_value", pb.AttrSparse); a != nil {
			var err error
			t, err = n.scope.file.sparse(a.Sparse)
			if err != nil {
				n.Failf("attribute %q: %w", a.Name, err)
			}
		}
	case n.Has("value_float"):
		t = tensor.Scalar(n.Float("value_float", 0))
	case n.Has("value_floats"):
		t = tensor.Vector(n.Floats("value_floats")...)
	case n.Has("value_int"):
		if a := n.attr("value_int", pb.AttrInt); a != nil {
			t = tensor.Scalar(a.I)
		}
	case n.Has("value_ints"):
		t = tensor.Vector(n.Int64s("value_ints")...)
	case n.Has("value_string"):
		t = tensor.Scalar(n.Text("value_string", ""))
	case n.Has("value_strings"):
		t = tensor.Vector(n.Texts("value_strings")...)
	default:
		n.Failf("it has no value")
	}
	if n.Err() == nil {
		n.Return(n.Constant(t))
	}
}

func importCast(n *Node) {
	if !n.Has("to") {
		n.Failf("attribute %q is missing", "to")
	}
	if n.Opset >= 6 {
		emitCast(n, n.DType("to", tensor.Undefined))
		return
	}
	name := strings.ToLower(n.Text("to", ""))
	if renamed, ok := map[string]string{"float": "float32", "double": "float64"}[name]; ok {
		name = renamed
	}
	dtype, err := tensor.ParseDType(name)
	if err != nil {
		n.Failf("attribute %q: %w", "to", err)
	}
	emitCast(n, dtype)
}

func importCastLike(n *Node) {
	if n.Need(2) {
		emitCast(n, n.In[1].DType)
	}
}

func emitCast(n *Node, to tensor.DType) {
	rounding := n.Text("round_mode", "up")
	round, ok := map[string]tensor.RoundMode{"up": tensor.RoundUp, "down": tensor.RoundDown, "nearest": tensor.RoundNearest}[rounding]
	if !ok {
		n.Failf("round_mode is %q, want up, down or nearest", rounding)
	}
	op := operator.Cast{To: to, Mode: tensor.CastMode{NoSaturate: !n.Bool("saturate", true), Round: round}}
	if n.Need(1) && n.In[0].DType == to {
		n.Return(n.In[0])
		return
	}
	n.Emit(op, n.Input(0))
}
