package onnx

import "github.com/tenon/tenon/operator"

func sequenceImporters() []Importer {
	return []Importer{
		Direct[operator.SequenceEmpty]("", "SequenceEmpty"),
		Direct[operator.SequenceConstruct]("", "SequenceConstruct"),
		Direct[operator.SequenceInsert]("", "SequenceInsert"),
		Direct[operator.SequenceErase]("", "SequenceErase"),
		Direct[operator.SequenceAt]("", "SequenceAt"),
		Direct[operator.SequenceLength]("", "SequenceLength"),
		Direct[operator.SplitToSequence]("", "SplitToSequence"),
		Direct[operator.ConcatFromSequence]("", "ConcatFromSequence"),
		Direct[operator.OptionalHasElement]("", "OptionalHasElement"),
		Direct[operator.OptionalGetElement]("", "OptionalGetElement"),
		{"", "Optional", func(n *Node) { n.Emit(operator.Optional{Type: n.Type("type")}, n.In...) }},
	}
}
