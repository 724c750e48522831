package builtin

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// linearImporters import every product as a MatMul. Rewrites make an FC of those with a constant weight.
func linearImporters() []onnx.Importer {
	return []onnx.Importer{
		{Domain: "", Name: "Gemm", Import: func(n *onnx.Node) { n.Return(gemm(n)) }},
		{Domain: "", Name: "Einsum", Import: importEinsum},
		onnx.Direct[operator.Inverse](domainMicrosoft, "Inverse"),
		{Domain: domainMicrosoft, Name: "FusedGemm", Import: importFusedGemm},
		{Domain: domainMicrosoft, Name: "FusedMatMul", Import: importFusedMatMul},
		{Domain: domainMicrosoft, Name: "TransposeMatMul", Import: importFusedMatMul},
	}
}

// gemm returns alpha*A·B + beta*C.
func gemm(n *onnx.Node) *graph.Value {
	n.Ignore("broadcast")
	op := operator.MatMul{TransposeA: n.Bool("transA", false), TransposeB: n.Bool("transB", false)}
	alpha, beta := float64(n.Float("alpha", 1)), float64(n.Float("beta", 1))
	if !n.Need(2) {
		return nil
	}
	a, b, c := n.In[0], n.In[1], n.Input(2)
	if a.Ranked() && a.Rank() != 2 || b.Ranked() && b.Rank() != 2 {
		n.Failf("the inputs are %v and %v, want two matrices", a.Info, b.Info)
	}
	product, dtype := n.Apply(op, a, b), a.DType
	if dtype.IsInteger() && (alpha != math.Trunc(alpha) || beta != math.Trunc(beta)) {
		dtype = tensor.Float64
	}
	y := scaledBy(n, n.Cast(product, dtype), alpha)
	if c != nil && beta != 0 {
		y = n.Apply(operator.Add{}, y, scaledBy(n, n.Cast(c, dtype), beta))
		if product.Ranked() && y.Ranked() && !operator.MayEqual(y.Shape, product.Shape) {
			n.Failf("C is %v, want one that broadcasts to %v", c.Info, product.Info)
		}
	}
	return n.Cast(y, a.DType)
}

func scaledBy(n *onnx.Node, v *graph.Value, factor float64) *graph.Value {
	if factor == 1 {
		return v
	}
	return n.Apply(operator.Mul{}, v, n.Scalar(v.DType, factor))
}

func importFusedGemm(n *onnx.Node) {
	y := gemm(n)
	if n.Err() != nil {
		return
	}
	f := formula{n, y.DType}
	n.Ignore("activation_alpha", "activation_beta", "activation_gamma")
	alpha := func(fallback float32) float32 { return n.Float("activation_alpha", fallback) }
	beta := func(fallback float32) float32 { return n.Float("activation_beta", fallback) }
	switch name := n.Text("activation", ""); name {
	case "":
	case "Relu":
		y = f.Apply(operator.Relu{}, y)
	case "LeakyRelu":
		y = f.Apply(operator.LeakyRelu{Alpha: alpha(0.01)}, y)
	case "ThresholdedRelu":
		y = f.thresholded(alpha(1), y)
	case "Elu":
		y = f.Apply(operator.Elu{Alpha: alpha(1)}, y)
	case "Celu":
		y = f.celu(alpha(1), y)
	case "Selu":
		y = f.times(n.Float("activation_gamma", seluGamma), f.Apply(operator.Elu{Alpha: alpha(seluAlpha)}, y))
	case "Sigmoid":
		y = f.Apply(operator.Sigmoid{}, y)
	case "HardSigmoid":
		y = f.Apply(operator.HardSigmoid{Alpha: alpha(0.2), Beta: beta(0.5)}, y)
	case "Softsign":
		y = decomposeSoftsign(f, y)
	case "Tanh":
		y = f.Apply(operator.Tanh{}, y)
	case "ScaledTanh":
		y = f.times(alpha(1), f.Apply(operator.Tanh{}, f.times(beta(1), y)))
	case "Softplus":
		y = f.Apply(operator.Softplus{}, y)
	case "ParametricSoftplus":
		y = f.times(alpha(1), f.Apply(operator.Softplus{}, f.times(beta(1), y)))
	default:
		n.Failf("the activation is %q, want one such as Relu, Selu, Sigmoid or Tanh", name)
	}
	n.Return(y)
}

func importFusedMatMul(n *onnx.Node) {
	// operand moves the first axis behind the other batch axes, if the attribute says so.
	operand := func(i int, attribute string) *graph.Value {
		v := n.Input(i)
		if !n.Bool(attribute, false) || v == nil {
			return v
		}
		if v.Rank() < 3 {
			n.Failf("%s is set for %v, want at least 3 axes", attribute, v.Info)
			return v
		}
		return n.Apply(operator.Transpose{Perm: append(lists.Range(1, v.Rank()-1), 0, v.Rank()-1)}, v)
	}
	op := operator.MatMul{TransposeA: n.Bool("transA", false), TransposeB: n.Bool("transB", false)}
	y := n.Apply(op, operand(0, "transBatchA"), operand(1, "transBatchB"))
	n.Return(scaledBy(n, y, float64(n.Float("alpha", 1))))
}
