package builtin

import (
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
)

func sequenceImporters() []onnx.Importer {
	return []onnx.Importer{
		onnx.Direct[operator.SequenceEmpty]("", "SequenceEmpty"),
		onnx.Direct[operator.SequenceConstruct]("", "SequenceConstruct"),
		onnx.Direct[operator.SequenceInsert]("", "SequenceInsert"),
		onnx.Direct[operator.SequenceErase]("", "SequenceErase"),
		onnx.Direct[operator.SequenceAt]("", "SequenceAt"),
		onnx.Direct[operator.SequenceLength]("", "SequenceLength"),
		onnx.Direct[operator.SplitToSequence]("", "SplitToSequence"),
		onnx.Direct[operator.ConcatFromSequence]("", "ConcatFromSequence"),
		onnx.Direct[operator.OptionalHasElement]("", "OptionalHasElement"),
		onnx.Direct[operator.OptionalGetElement]("", "OptionalGetElement"),
		{Domain: "", Name: "Optional", Import: func(n *onnx.Node) { n.Emit(operator.Optional{Type: n.Type("type")}, n.In...) }},
	}
}
