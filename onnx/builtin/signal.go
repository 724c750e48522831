package builtin

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
)

func signalImporters() []onnx.Importer {
	return []onnx.Importer{
		{Domain: "", Name: "DFT", Import: func(n *onnx.Node) {
			op := decoded(n, operator.DFT{})
			if n.Opset < 20 {
				n.In = []*graph.Value{n.Input(0), n.Input(1), n.IntVector(n.Int("axis", 1))}
			}
			n.Emit(op, n.In...)
		}},
		{Domain: "", Name: "STFT", Import: func(n *onnx.Node) {
			op := decoded(n, operator.STFT{})
			// PyTorch leaves out the last axis of a real signal.
			if n.Need(2) && n.In[0].Rank() == 2 {
				n.In[0] = n.Apply(operator.Unsqueeze{}, n.In[0], n.IntVector(2))
			}
			n.Emit(op, n.In...)
		}},
	}
}
