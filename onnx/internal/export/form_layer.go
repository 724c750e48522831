package export

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// layer covers products, pools, norms and recurrent layers, unless something is fused into them.
func (f *form) layer(n *graph.Node) bool {
	switch op := n.Op.(type) {
	case operator.MatMul:
		return op == operator.MatMul{} || f.gemm(n, op)
	case operator.FC:
		return !op.Flatten && op.Activation.Kind == operator.ActNone && n.Input(3) == nil && n.In[0].DType == n.In[1].DType &&
			f.gemm(n, operator.MatMul{TransposeB: op.TransposeW})
	case operator.Conv:
		return op.Activation.Kind == operator.ActNone && n.Input(3) == nil
	case operator.ConvTranspose:
		return op.Activation.Kind == operator.ActNone
	case operator.MaxPool:
		f.outputs = neededOutputs(n)
		return true
	case operator.LpPool:
		return f.order(op.P)
	case operator.GlobalLpPool:
		return f.order(op.P)
	case operator.RNN:
		return f.recurrence(n, op.Recurrence)
	case operator.GRU:
		f.set("linear_before_reset", op.LinearBeforeReset)
		return f.recurrence(n, op.Recurrence)
	case operator.LSTM:
		f.set("input_forget", op.CoupleForget)
		return !op.Quantize && f.recurrence(n, op.Recurrence)
	}
	return f.norm(n)
}

func (f *form) gemm(n *graph.Node, op operator.MatMul) bool {
	f.opType = "Gemm"
	f.set("transA", op.TransposeA)
	if op.Scale != 0 {
		f.set("alpha", op.Scale)
	}
	f.set("transB", op.TransposeB)
	return n.In[0].Rank() == 2 && n.In[1].Rank() == 2 && n.Out[0].DType.IsFloat()
}

func (f *form) order(p float32) bool {
	f.set("p", int(p))
	return float64(p) == math.Trunc(float64(p))
}

func (f *form) norm(n *graph.Node) bool {
	const scale, bias, residual = 1, 2, 3
	// ONNX keeps a norm's statistics in float32, which would lose digits of a float64.
	single := n.Out[0].DType != tensor.Float64
	switch op := n.Op.(type) {
	case operator.BatchNorm:
		f.opType = "BatchNormalization"
		if !op.Training {
			f.outputs = 1
		}
		return op.Training || neededOutputs(n) == 1
	case operator.GroupNorm:
		f.set("epsilon", op.Epsilon)
		f.opType = "InstanceNormalization"
		if op.Groups > 0 {
			f.opType = "GroupNormalization"
			f.set("num_groups", op.Groups)
		}
		return op.Activation.Kind == operator.ActNone && (op.Groups == 0 || single)
	case operator.LayerNorm:
		f.opType, f.outputs = "LayerNormalization", neededOutputs(n)
		return single && n.Input(scale) != nil && n.Input(residual) == nil && (f.outputs == 1 || f.outputs <= 3 && n.Out[0].DType == tensor.Float32)
	case operator.RMSNorm:
		f.opType, f.outputs = "RMSNormalization", neededOutputs(n)
		return single && n.Input(scale) != nil && n.Input(bias) == nil && n.Input(residual) == nil && f.outputs == 1
	}
	return false
}

// gates has the name of each [operator.GateKind], and how many of alpha and beta it takes.
var gates = map[operator.GateKind]struct {
	name       string
	parameters int
}{
	operator.GateSigmoid: {"Sigmoid", 0}, operator.GateTanh: {"Tanh", 0}, operator.GateRelu: {"Relu", 0},
	operator.GateAffine: {"Affine", 2}, operator.GateLeakyRelu: {"LeakyRelu", 1}, operator.GateThresholdedRelu: {"ThresholdedRelu", 1},
	operator.GateScaledTanh: {"ScaledTanh", 2}, operator.GateHardSigmoid: {"HardSigmoid", 2}, operator.GateElu: {"Elu", 1},
	operator.GateSoftsign: {"Softsign", 0}, operator.GateSoftplus: {"Softplus", 0},
}

func (f *form) recurrence(n *graph.Node, op operator.Recurrence) bool {
	if r := n.In[2]; r.Rank() == 3 {
		if hidden, ok := r.Shape[2].Int(); ok {
			f.set("hidden_size", hidden)
		}
	}
	if op.Clip > 0 {
		f.set("clip", op.Clip)
	}
	var names []string
	var parameters [2][]float32
	for _, function := range op.Functions {
		gate := gates[function.Kind]
		names = append(names, gate.name)
		for i, value := range []float32{function.Alpha, function.Beta}[:gate.parameters] {
			parameters[i] = append(parameters[i], value)
		}
	}
	if names != nil {
		f.set("activations", names)
	}
	for i, name := range []string{"activation_alpha", "activation_beta"} {
		if parameters[i] != nil {
			f.set(name, parameters[i])
		}
	}
	return f.choose("direction", op.Direction, "forward", "reverse", "bidirectional")
}
