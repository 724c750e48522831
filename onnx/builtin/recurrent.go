package builtin

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func recurrentImporters() []onnx.Importer {
	return []onnx.Importer{
		{Domain: "", Name: "RNN", Import: func(n *onnx.Node) {
			r := recurrence(n)
			// The default has two activations whatever the direction, and some files write it out.
			if len(r.Functions) == 2 {
				r.Functions = r.Functions[:r.Direction.Count()]
			}
			emitRecurrent(n, operator.RNN{Recurrence: r})
		}},
		{Domain: "", Name: "GRU", Import: func(n *onnx.Node) {
			emitRecurrent(n, operator.GRU{Recurrence: recurrence(n), LinearBeforeReset: n.Bool("linear_before_reset", false)})
		}},
		{Domain: "", Name: "LSTM", Import: func(n *onnx.Node) {
			emitRecurrent(n, operator.LSTM{Recurrence: recurrence(n), CoupleForget: n.Bool("input_forget", false)})
		}},
		needing(domainMicrosoft, "DynamicQuantizeLSTM", 3, importDynamicQuantizeLSTM),
	}
}

func recurrence(n *onnx.Node) operator.Recurrence {
	n.Ignore("output_sequence")
	r := operator.Recurrence{Clip: n.Float("clip", 0)}
	// The schema of GRU-1 misspells its default, and some files copy it.
	if n.Opset >= 3 || n.Text("direction", "") != "foward" { //nolint:misspell // as in the schema
		r.Direction = operator.Direction(choice(n, "direction", "forward", "reverse", "bidirectional"))
	}
	if n.Has("clip") && !(r.Clip > 0) {
		n.Failf("attribute %q is %v, want a positive number", "clip", r.Clip)
	}
	given := [2][]float32{n.Floats("activation_alpha"), n.Floats("activation_beta")}
	for _, name := range n.Texts("activations") {
		kind := slices.IndexFunc(operator.Gates[:], func(g operator.GateSpec) bool { return strings.EqualFold(g.Name, name) })
		if kind < 0 {
			n.Failf("an activation is %q, want one such as Sigmoid, Tanh or Relu", name)
			break
		}
		var parameters [2]float32
		for i := range copy(parameters[:], operator.Gates[kind].Defaults) {
			if len(given[i]) > 0 {
				parameters[i], given[i] = given[i][0], given[i][1:]
			}
		}
		r.Functions = append(r.Functions, operator.GateFunction{Kind: operator.GateKind(kind), Alpha: parameters[0], Beta: parameters[1]})
	}
	return r
}

// emitRecurrent turns the layout that has the batch first into transposes.
func emitRecurrent(n *onnx.Node, op operator.Operator) {
	const r = operator.RecurrentStateWeight
	if !n.Need(3) {
		return
	}
	if size := n.Int("hidden_size", 0); size != 0 && n.In[r].Rank() == 3 && operator.Differ(n.In[r].Shape[2], tensor.Fixed(size)) {
		n.Failf("attribute %q is %d, want the last dim of the recurrent weights %v", "hidden_size", size, n.In[r].Info)
	}
	if !n.Bool("layout", false) {
		n.Emit(op, n.In...)
		return
	}
	swap := operator.Transpose{Perm: []int{1, 0, 2}}
	for _, i := range []int{operator.RecurrentInput, operator.RecurrentHidden, operator.RecurrentCell} {
		if n.Input(i) != nil {
			n.In[i] = n.Apply(swap, n.In[i])
		}
	}
	out := n.Add(op, n.In...).Out
	results := []*graph.Value{n.Apply(operator.Transpose{Perm: []int{2, 0, 1, 3}}, out[0])}
	for _, state := range out[1:] {
		results = append(results, n.Apply(swap, state))
	}
	n.Return(results...)
}

// importDynamicQuantizeLSTM widens the weights, [directions inputs 4*hidden], each with a
// scale and a zero point for each direction or for each column.
func importDynamicQuantizeLSTM(n *onnx.Node) {
	const lstmInputs = 8
	for i := 1; i <= 2; i++ {
		scale, zero := n.Input(lstmInputs+2*i-2), n.Input(lstmInputs+2*i-1)
		if scale == nil || zero == nil {
			n.Failf("input %d has no scale or no zero point, want both", i)
			return
		}
		column := func(v *graph.Value) *graph.Value {
			return n.Apply(operator.Reshape{}, n.Cast(v, tensor.Float32), n.IntVector(0, -1, 1))
		}
		weights := n.Cast(n.Apply(operator.Transpose{Perm: []int{0, 2, 1}}, n.In[i]), tensor.Float32)
		n.In[i] = n.Apply(operator.Mul{}, n.Apply(operator.Sub{}, weights, column(zero)), column(scale))
	}
	n.In = n.In[:lstmInputs]
	emitRecurrent(n, operator.LSTM{Recurrence: recurrence(n), CoupleForget: n.Bool("input_forget", false), Quantize: true})
}
