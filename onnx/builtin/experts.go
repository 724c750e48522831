package builtin

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/moe"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

func expertImporters() []onnx.Importer {
	return []onnx.Importer{
		{Domain: domainMicrosoft, Name: "MoE", Import: importMoE},
		{Domain: domainMicrosoft, Name: "QMoE", Import: importQMoE},
	}
}

// The layers of an expert, which ONNX Runtime calls fc1, fc2 and fc3.
const (
	expertUp = iota
	expertDown
	expertLinear // optional: it multiplies the activation
)

// The values of the attribute swiglu_fusion, which says where the first layer has the linear half of SwiGLU.
const (
	swigluApart = iota
	swigluInterleaved
	swigluHalves
)

// mixture imports a mixture of experts: y = Σ weight·down(activation(up(x))) over each row's chosen experts.
type mixture struct {
	attend.Builder
	n *onnx.Node
	// layer applies one layer of the chosen experts. It returns nil if the node lacks that layer.
	layer func(index int, x, chosen *graph.Value) *graph.Value
	// routerWeights, unless it is nil, weighs the experts in place of the softmax of the router's logits.
	routerWeights *graph.Value
}

func importMoE(n *onnx.Node) {
	const firstWeight, perLayer = 2, 2 // a weight and a bias
	m := mixture{Builder: attend.Builder{Builder: n.Builder}, n: n}
	m.layer = func(index int, x, chosen *graph.Value) *graph.Value {
		at := firstWeight + perLayer*index
		if n.Input(at) == nil {
			return nil
		}
		return n.Apply(moe.ExpertMatMul{}, x, n.In[at], chosen, n.Input(at+1))
	}
	m.build()
}

func importQMoE(n *onnx.Node) {
	const firstCodes, perLayer = 2, 3 // codes, scales and a bias
	const firstZeros, routerWeights = 11, 14
	choice(n, "quant_type", "int")
	n.Ignore("accuracy_level") // which allows rounding the input, and does not ask for it
	if layout := n.Int("weights_prepacked", -1); layout != -1 && layout != 0 {
		n.Failf("attribute %q is %d, want -1 or 0: weights that were packed for one kernel are not supported", "weights_prepacked", layout)
	}
	var bits [expertLinear + 1]int
	for index := range bits {
		bits[index] = n.Int(fmt.Sprintf("fc%d_expert_weight_bits", index+1), n.Int("expert_weight_bits", 4))
	}
	m := mixture{Builder: attend.Builder{Builder: n.Builder}, n: n, routerWeights: n.Input(routerWeights)}
	m.layer = func(index int, x, chosen *graph.Value) *graph.Value {
		at := firstCodes + perLayer*index
		if n.Input(at) == nil {
			return nil
		}
		op := moe.ExpertMatMulNBits{Bits: bits[index], BlockSize: n.Int("block_size", 0)}
		scales, zeros := n.Input(at+1), n.Input(firstZeros+index)
		switch {
		case scales == nil:
			n.Failf("fc%d has no scales, want some", index+1)
			return x
		case scales.Rank() == 2 && zeros != nil:
			n.Failf("fc%d has zero points and one scale for each row, which is not supported", index+1)
		case scales.Rank() == 2:
			op.BlockSize, scales = 0, m.Unsqueeze(scales, 2)
		}
		return n.Apply(op, x, n.In[at], n.Cast(scales, x.DType), zeros, chosen, n.Input(at+2))
	}
	m.build()
}

func (m mixture) build() {
	n := m.n
	if n.Bool("use_sparse_mixer", false) {
		n.Failf("its attribute %q is not supported, other than as 0", "use_sparse_mixer")
	}
	if !n.Need(3) {
		return
	}
	x := n.In[0]
	experts := m.Dim(n.In[2], 0)
	chosen, weights := m.route(experts)
	rows := m.Apply(operator.Reshape{}, x, m.Apply(operator.Concat{}, m.IntVector(-1, 1), m.Dim(x, -1)))
	hidden := m.activate(m.layer(expertUp, rows, chosen), m.layer(expertLinear, rows, chosen))
	results := m.layer(expertDown, hidden, chosen)
	if results == nil {
		n.Failf("fc2 has no weights, want some")
		return
	}
	weighted := m.Apply(operator.Mul{}, results, m.Unsqueeze(m.Cast(weights, x.DType), 2))
	sum := m.Apply(operator.ReduceSum{}, weighted, m.IntVector(1))
	n.Return(m.Apply(operator.Reshape{}, sum, m.Apply(operator.Shape{}, x)))
}

// route returns each row's chosen experts and their weights, as [rows, choices].
func (m mixture) route(experts *graph.Value) (chosen, weights *graph.Value) {
	choices, normalizes := m.n.Int("k", 1), m.n.Bool("normalize_routing_weights", false)
	if choices < 1 {
		m.Failf("attribute %q is %d, want at least 1", "k", choices)
	}
	// The reshape refuses a router that has not one column for each expert.
	byExpert := func(v *graph.Value) *graph.Value {
		v = m.Apply(operator.Reshape{}, v, m.Apply(operator.Concat{}, m.IntVector(0), experts))
		if tensor.Float32.Holds(v.DType) {
			return m.Cast(v, tensor.Float32)
		}
		return v
	}
	logits := byExpert(m.n.In[1])
	top := m.Add(operator.TopK{Axis: 1}, logits, m.IntVector(choices)).Out
	if m.Err() != nil {
		return logits, logits
	}
	chosen = top[1]
	switch {
	case m.routerWeights != nil:
		given := m.Apply(operator.Reshape{}, byExpert(m.routerWeights), m.Apply(operator.Shape{}, logits))
		weights = m.Apply(operator.GatherElements{Axis: 1}, given, chosen)
		if normalizes {
			total, zero := m.Apply(operator.ReduceSum{KeepDims: true}, weights, m.IntVector(1)), m.Scalar(weights.DType, 0)
			weights = m.Apply(operator.Where{}, m.Apply(operator.Equal{}, total, zero), zero, m.Apply(operator.Div{}, weights, total))
		}
	case normalizes:
		weights = m.Apply(operator.Softmax{Axis: 1}, top[0])
	default:
		weights = m.Apply(operator.GatherElements{Axis: 1}, m.Apply(operator.Softmax{Axis: 1}, logits), chosen)
	}
	return chosen, weights
}

// activate returns the input of the second layer, from the results of the first and of the third, which may be nil.
func (m mixture) activate(up, linear *graph.Value) *graph.Value {
	functions := []operator.Operator{operator.Relu{}, operator.Gelu{Tanh: true}, operator.Swish{Alpha: 1}, nil}
	kind := choice(m.n, "activation_type", "relu", "gelu", "silu", "identity", "swiglu")
	fusion := m.n.Int("swiglu_fusion", swigluApart)
	if linear != nil && up.Rank() == 3 && linear.Rank() == 3 && operator.Differ(up.Shape[2], linear.Shape[2]) {
		m.Failf("fc1 has %v outputs and fc3 has %v, want one number", up.Shape[2], linear.Shape[2])
	}
	if kind == len(functions) {
		return m.swiglu(up, linear, fusion)
	}
	m.n.Ignore("activation_alpha", "activation_beta", "swiglu_limit")
	if fusion != swigluApart {
		m.Failf("attribute %q is %d, want 0 unless the activation is swiglu", "swiglu_fusion", fusion)
	}
	if functions[kind] != nil {
		up = m.Apply(functions[kind], up)
	}
	if linear != nil {
		up = m.Apply(operator.Mul{}, up, linear)
	}
	return up
}

// swiglu gives gate·sigmoid(alpha·gate)·(linear + beta), with the gate at most the limit, and the linear part within it.
func (m mixture) swiglu(gate, linear *graph.Value, fusion int) *graph.Value {
	switch {
	case fusion == swigluApart && linear != nil:
	case fusion == swigluInterleaved && linear == nil:
		pairs := m.Apply(operator.Reshape{}, gate, m.Apply(operator.Concat{}, m.IntVector(0, 0), m.halfWidth(gate), m.IntVector(2)))
		gate, linear = pick(m.n, pairs, 3, 0), pick(m.n, pairs, 3, 1)
	case fusion == swigluHalves && linear == nil:
		halves := m.Apply(operator.Reshape{}, gate, m.Apply(operator.Concat{}, m.IntVector(0, 0, 2), m.halfWidth(gate)))
		gate, linear = pick(m.n, halves, 2, 0), pick(m.n, halves, 2, 1)
	default:
		m.Failf("attribute %q is %d, want 0 with an fc3, and 1 or 2 without", "swiglu_fusion", fusion)
		return gate
	}
	unlimited := float32(math.Inf(1))
	if limit := m.n.Float("swiglu_limit", unlimited); limit != unlimited {
		gate = m.Apply(operator.Clamp{Min: -unlimited, Max: limit}, gate)
		linear = m.Apply(operator.Clamp{Min: -limit, Max: limit}, linear)
	}
	if beta := m.n.Float("activation_beta", 0); beta != 0 {
		linear = m.Sum(linear, m.Scalar(linear.DType, float64(beta)))
	}
	return m.Apply(operator.Mul{}, m.Apply(operator.Swish{Alpha: m.n.Float("activation_alpha", 1)}, gate), linear)
}

func (m mixture) halfWidth(v *graph.Value) *graph.Value {
	return m.Apply(operator.Div{}, m.Dim(v, 2), m.IntVector(2))
}
