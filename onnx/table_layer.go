package onnx

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// layerEntries covers products, pools, norms and recurrent layers, unless something is fused into them.
func layerEntries() []Importer {
	return []Importer{
		twoWay("MatMul", func(_ *Form, _ *graph.Node, op operator.MatMul) bool { return op == operator.MatMul{} }),
		exported("Gemm", (*Form).gemm),
		exported("Gemm", func(f *Form, n *graph.Node, op operator.FC) bool {
			return !op.Flatten && unfused(n, op.Activation) && n.In[0].DType == n.In[1].DType && f.gemm(n, operator.MatMul{TransposeB: op.TransposeW})
		}),
		exported("Conv", func(_ *Form, n *graph.Node, op operator.Conv) bool { return unfused(n, op.Activation) }),
		exported("ConvTranspose", func(_ *Form, n *graph.Node, op operator.ConvTranspose) bool { return unfused(n, op.Activation) }),
		Direct[quant.MatMulInteger]("", "MatMulInteger"),
		Direct[quant.ConvInteger]("", "ConvInteger"),
		twoWay("MaxPool", func(f *Form, n *graph.Node, _ operator.MaxPool) bool {
			f.outputs = neededOutputs(n)
			return true
		}),
		exported("LpPool", func(f *Form, _ *graph.Node, op operator.LpPool) bool { return f.order(op.P) }),
		exported("GlobalLpPool", func(f *Form, _ *graph.Node, op operator.GlobalLpPool) bool { return f.order(op.P) }),
		exported("RNN", func(f *Form, n *graph.Node, op operator.RNN) bool { return f.recurrence(n, op.Recurrence) }),
		exported("GRU", func(f *Form, n *graph.Node, op operator.GRU) bool {
			return f.Set("linear_before_reset", op.LinearBeforeReset) && f.recurrence(n, op.Recurrence)
		}),
		exported("LSTM", func(f *Form, n *graph.Node, op operator.LSTM) bool {
			return !op.Quantize && f.Set("input_forget", op.CoupleForget) && f.recurrence(n, op.Recurrence)
		}),
		exported("BatchNormalization", func(f *Form, n *graph.Node, op operator.BatchNorm) bool {
			if !op.Training {
				f.outputs = 1
			}
			return op.Training || neededOutputs(n) == 1
		}),
		exported("InstanceNormalization", func(f *Form, n *graph.Node, op operator.GroupNorm) bool {
			return op.Groups == 0 && unfused(n, op.Activation) && f.Set("epsilon", op.Epsilon)
		}),
		exported("GroupNormalization", func(f *Form, n *graph.Node, op operator.GroupNorm) bool {
			return single(n) && unfused(n, op.Activation) && f.Set("epsilon", op.Epsilon) && f.Set("num_groups", op.Groups)
		}),
		exported("LayerNormalization", func(f *Form, n *graph.Node, _ operator.LayerNorm) bool {
			return f.norm(n) && (f.outputs == 1 || f.outputs <= 3 && n.Out[0].DType == tensor.Float32)
		}),
		exported("RMSNormalization", func(f *Form, n *graph.Node, _ operator.RMSNorm) bool {
			return f.norm(n) && f.outputs == 1 && n.Input(operator.NormBias) == nil
		}),
		exported("SoftmaxCrossEntropyLoss", func(f *Form, n *graph.Node, _ operator.CrossEntropy) bool {
			return n.In[0].Rank() == 2 && f.Set("ignore_index", operator.IgnoredLabel)
		}),
	}
}

func unfused(n *graph.Node, activation operator.Activation) bool {
	return activation.Kind == operator.ActNone && n.Input(operator.LayerResidual) == nil
}

// neededOutputs returns how many outputs there are up to the last that is used.
func neededOutputs(n *graph.Node) int {
	count := len(n.Out)
	for count > 1 && !n.Out[count-1].Used() {
		count--
	}
	return count
}

func (f *Form) gemm(n *graph.Node, op operator.MatMul) bool {
	f.Set("transA", op.TransposeA)
	if op.Scale != 0 {
		f.Set("alpha", op.Scale)
	}
	f.Set("transB", op.TransposeB)
	return n.In[0].Rank() == 2 && n.In[1].Rank() == 2 && n.Out[0].DType.IsFloat()
}

func (f *Form) order(p float32) bool {
	return float64(p) == math.Trunc(float64(p)) && f.Set("p", int(p))
}

// single reports whether a norm may keep its statistics in float32, as ONNX's do.
func single(n *graph.Node) bool { return n.Out[0].DType != tensor.Float64 }

func (f *Form) norm(n *graph.Node) bool {
	f.outputs = neededOutputs(n)
	return single(n) && n.Input(operator.NormScale) != nil && n.Input(operator.NormResidual) == nil
}

func (f *Form) recurrence(n *graph.Node, op operator.Recurrence) bool {
	if r := n.In[operator.RecurrentStateWeight]; r.Rank() == 3 {
		if hidden, ok := r.Shape[2].Int(); ok {
			f.Set("hidden_size", hidden)
		}
	}
	if op.Clip > 0 {
		f.Set("clip", op.Clip)
	}
	var names []string
	var parameters [2][]float32
	for _, function := range op.Functions {
		gate := operator.Gates[function.Kind]
		names = append(names, gate.Name)
		for i, value := range []float32{function.Alpha, function.Beta}[:len(gate.Defaults)] {
			parameters[i] = append(parameters[i], value)
		}
	}
	if names != nil {
		f.Set("activations", names)
	}
	for i, name := range []string{"activation_alpha", "activation_beta"} {
		if parameters[i] != nil {
			f.Set(name, parameters[i])
		}
	}
	return f.choose("direction", op.Direction, "forward", "reverse", "bidirectional")
}
