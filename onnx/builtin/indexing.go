package builtin

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func indexingImporters() []onnx.Importer {
	return []onnx.Importer{
		onnx.Direct[operator.GatherND](domainMicrosoft, "GatherND"),
		onnx.Direct[operator.Trilu](domainMicrosoft, "Trilu"),
		onnx.Direct[operator.ScatterElements]("", "Scatter"),
		{Domain: "", Name: "Compress", Import: importCompress},
		{Domain: "", Name: "Unique", Import: importUnique},
		{Domain: domainMicrosoft, Name: "Unique", Import: importMicrosoftUnique},
		{Domain: "", Name: "OneHot", Import: importOneHot},
		{Domain: "", Name: "ReverseSequence", Import: importReverseSequence},
	}
}

// alongAxisOrFlat returns the first input and the attribute "axis", or without that, the input as a vector.
func alongAxisOrFlat(n *onnx.Node) (*graph.Value, int) {
	if n.Has("axis") {
		return n.Input(0), n.Int("axis", 0)
	}
	return n.Apply(operator.Reshape{}, n.Input(0), n.IntVector(-1)), 0
}

func importCompress(n *onnx.Node) {
	x, axis := alongAxisOrFlat(n)
	flat := n.IntVector(-1)
	chosen := n.Apply(operator.NonZero{}, n.Apply(operator.Reshape{}, n.Input(1), flat))
	n.Emit(operator.Gather{Axis: axis}, x, n.Apply(operator.Reshape{}, chosen, flat))
}

func importUnique(n *onnx.Node) {
	x, axis := alongAxisOrFlat(n)
	n.Emit(operator.Unique{Axis: axis, Sorted: n.Bool("sorted", true)}, x)
}

func importMicrosoftUnique(n *onnx.Node) {
	x := ofRank(n, n.Input(0), 1)
	if n.Need(1) && x.Rank() != 1 {
		n.Failf("the input is %v, want a vector", x.Info)
	}
	out := n.Add(operator.Unique{}, x).Out
	n.Return(out[0], out[2], out[3])
}

func importOneHot(n *onnx.Node) {
	n.Emit(operator.OneHot{Axis: n.Int("axis", -1)}, n.Cast(n.Input(0), tensor.Int64), n.Cast(n.Input(1), tensor.Int64), n.Input(2))
}

func importReverseSequence(n *onnx.Node) {
	batch, time := n.Int("batch_axis", 1), n.Int("time_axis", 0)
	if min(batch, time) != 0 || max(batch, time) != 1 {
		n.Failf("the batch axis is %d and the time axis %d, want 0 and 1 in either order", batch, time)
	}
	n.Emit(operator.ReverseSequence{BatchFirst: batch == 0}, n.In...)
}
