package builtin

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func signalImporters() []onnx.Importer {
	withDType := func(n *onnx.Node, v *graph.Value) { n.Return(n.Cast(v, n.DType("output_datatype", tensor.Float32))) }
	window := func(name string, terms ...float64) onnx.Importer {
		return onnx.Importer{Domain: "", Name: name, Import: func(n *onnx.Node) {
			withDType(n, n.Apply(operator.CosineWindow{Terms: terms, Periodic: n.Bool("periodic", true)}, n.In...))
		}}
	}
	return []onnx.Importer{
		{Domain: "", Name: "DFT", Import: func(n *onnx.Node) {
			var op operator.DFT
			n.Decode(&op)
			if n.Opset < 20 {
				n.In = []*graph.Value{n.Input(0), n.Input(1), n.IntVector(n.Int("axis", 1))}
			}
			n.Emit(op, n.In...)
		}},
		{Domain: "", Name: "STFT", Import: func(n *onnx.Node) {
			var op operator.STFT
			n.Decode(&op)
			// PyTorch leaves out the last axis of a real signal.
			if n.Need(2) && n.In[0].Rank() == 2 {
				n.In[0] = n.Apply(operator.Unsqueeze{}, n.In[0], n.IntVector(2))
			}
			n.Emit(op, n.In...)
		}},
		window("HannWindow", 0.5, -0.5),
		window("HammingWindow", 25.0/46, -21.0/46),
		window("BlackmanWindow", 0.42, -0.5, 0.08),
		{Domain: "", Name: "MelWeightMatrix", Import: func(n *onnx.Node) { withDType(n, n.Apply(operator.MelWeightMatrix{}, n.In...)) }},
	}
}
