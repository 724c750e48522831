package operator

import (
	"errors"
	"fmt"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(
	SequenceEmpty{}, SequenceConstruct{}, SequenceInsert{}, SequenceErase{}, SequenceAt{},
	SequenceLength{}, SplitToSequence{}, ConcatFromSequence{}, OptionalHasElement{}, OptionalGetElement{},
)

// onContainers is shared by the operators that may read sequences and optionals.
type onContainers struct{}

// ReadsContainers implements [ContainerReader].
func (onContainers) ReadsContainers() {}

// checkSequence refuses a value that is no sequence, and a position in it that is not one integer.
func checkSequence(sequence, position Info) error {
	if sequence.Kind != KindSequence || sequence.Elem == nil {
		return fmt.Errorf("the input is %v, want a sequence", sequence)
	}
	return oneElement("position", position)
}

// takenOut describes what a container gives up. Declared dims of its contents
// are only hints, so those of a tensor are found during the run.
func takenOut(content Info) Info {
	if content.Kind == KindTensor {
		return Unranked(content.DType)
	}
	return content
}

// SequenceEmpty gives a sequence of no tensors.
//
// No inputs. Output: sequence.
type SequenceEmpty struct {
	DType tensor.DType `onnx:"dtype,default=float32"`
}

// Signature implements [Operator].
func (SequenceEmpty) Signature() Signature { return "-> sequence:S" }

// Infer implements [Operator].
func (op SequenceEmpty) Infer([]Info) ([]Info, error) {
	if !op.DType.Valid() {
		return nil, fmt.Errorf("the dtype is %v, want a valid one", op.DType)
	}
	return []Info{SequenceOf(Unranked(op.DType))}, nil
}

// SequenceConstruct gives a sequence of its inputs.
//
// Inputs: items (repeated). Output: sequence.
type SequenceConstruct struct{ onContainers }

// Signature implements [Operator].
func (SequenceConstruct) Signature() Signature { return "items:T... -> sequence:S" }

// Infer implements [Operator].
func (SequenceConstruct) Infer(in []Info) ([]Info, error) {
	for _, item := range in {
		if item.Kind != KindTensor || item.DType != in[0].DType {
			return nil, fmt.Errorf("the items are %v and %v, want tensors of one dtype", in[0], item)
		}
	}
	return []Info{SequenceOf(Unranked(in[0].DType))}, nil
}

// SequenceInsert gives a sequence with one more item, at the given position or the end.
//
// Inputs: sequence, item, position (optional). Output: longer.
type SequenceInsert struct{ onContainers }

// Signature implements [Operator].
func (SequenceInsert) Signature() Signature { return "sequence:S item:T position:int64? -> longer:S" }

// Infer implements [Operator].
func (SequenceInsert) Infer(in []Info) ([]Info, error) {
	if err := checkSequence(in[0], in[2]); err != nil {
		return nil, err
	}
	if item := in[1]; item.Kind != in[0].Elem.Kind || item.DType != in[0].Elem.DType {
		return nil, fmt.Errorf("the item is %v, want one that fits a %v", item, in[0])
	}
	return []Info{SequenceOf(takenOut(in[1]))}, nil
}

// SequenceErase gives a sequence without the item at the given position, or the last.
//
// Inputs: sequence, position (optional). Output: shorter.
type SequenceErase struct{ onContainers }

// Signature implements [Operator].
func (SequenceErase) Signature() Signature { return "sequence:S position:int64? -> shorter:S" }

// Infer implements [Operator].
func (SequenceErase) Infer(in []Info) ([]Info, error) { return in[:1], checkSequence(in[0], in[1]) }

// SequenceAt gives the item at a position, which may count from the end.
//
// Inputs: sequence, position. Output: item.
type SequenceAt struct{ onContainers }

// Signature implements [Operator].
func (SequenceAt) Signature() Signature { return "sequence:S position:int64 -> item:T" }

// Infer implements [Operator].
func (SequenceAt) Infer(in []Info) ([]Info, error) {
	if err := checkSequence(in[0], in[1]); err != nil {
		return nil, err
	}
	return []Info{takenOut(*in[0].Elem)}, nil
}

// SequenceLength gives the number of items in a sequence.
//
// Input: sequence. Output: length.
type SequenceLength struct{ onContainers }

// Signature implements [Operator].
func (SequenceLength) Signature() Signature { return "sequence:S -> length:int64" }

// Infer implements [Operator].
func (SequenceLength) Infer(in []Info) ([]Info, error) {
	return []Info{Tensor(tensor.Int64)}, checkSequence(in[0], Info{})
}

// SplitToSequence cuts a tensor along Axis into a sequence. The sizes are a
// vector, or a scalar for all parts but the last, or else 1.
//
// Inputs: x, sizes (optional). Output: sequence.
type SplitToSequence struct {
	Axis     int  `onnx:"axis"`
	KeepAxis bool `onnx:"keepdims,default=true"` // false drops the axis, unless sizes are given
}

// Signature implements [Operator].
func (SplitToSequence) Signature() Signature { return "x:T sizes:int64? -> sequence:S" }

// Infer implements [Operator].
func (op SplitToSequence) Infer(in []Info) (out []Info, err error) {
	if in[1].Rank() > 1 {
		return nil, fmt.Errorf("the sizes are %v, want a scalar or a vector", in[1])
	}
	if in[0].Ranked() {
		_, err = in[0].Axis(op.Axis)
	}
	return []Info{SequenceOf(Unranked(in[0].DType))}, err
}

// ConcatFromSequence joins the tensors of a sequence along Axis.
//
// Input: sequence. Output: y.
type ConcatFromSequence struct {
	onContainers
	Axis    int  `onnx:"axis,required"`
	NewAxis bool `onnx:"new_axis"` // each tensor gains the axis first
}

// Signature implements [Operator].
func (ConcatFromSequence) Signature() Signature { return "sequence:S -> y:T" }

// Infer implements [Operator].
func (ConcatFromSequence) Infer(in []Info) ([]Info, error) {
	if checkSequence(in[0], Info{}) != nil || in[0].Elem.Kind != KindTensor {
		return nil, fmt.Errorf("the input is %v, want a sequence of tensors", in[0])
	}
	return []Info{takenOut(*in[0].Elem)}, nil
}

// Optional gives an optional that holds its input, or without one, an empty optional of Type.
//
// Input: content (optional). Output: optional.
type Optional struct {
	onContainers
	Type Info
}

// Signature implements [Operator].
func (Optional) Signature() Signature { return "content:T? -> optional:O" }

// Infer implements [Operator].
func (op Optional) Infer(in []Info) ([]Info, error) {
	content := in[0]
	if !content.Present() {
		content = op.Type
	}
	if !content.Present() {
		return nil, errors.New("it has neither an input nor a type, want one of them")
	}
	return []Info{OptionalOf(takenOut(content))}, nil
}

// OptionalHasElement reports whether its input is there, and is not an empty optional.
//
// Input: optional (optional). Output: has.
type OptionalHasElement struct{ onContainers }

// Signature implements [Operator].
func (OptionalHasElement) Signature() Signature { return "optional:O? -> has:bool" }

// Infer implements [Operator].
func (OptionalHasElement) Infer([]Info) ([]Info, error) { return []Info{Tensor(tensor.Bool)}, nil }

// InferValues implements [ValueInferrer].
func (OptionalHasElement) InferValues(in []Info, _ Info) []tensor.Dim {
	switch in[0].Kind {
	case KindOptional:
		return nil
	case KindAbsent:
		return tensor.ShapeOf(0)
	}
	return tensor.ShapeOf(1)
}

// OptionalGetElement gives what an optional holds. It gives any other value as it is.
//
// Input: optional. Output: content.
type OptionalGetElement struct{ onContainers }

// Signature implements [Operator].
func (OptionalGetElement) Signature() Signature { return "optional:O -> content:T" }

// Infer implements [Operator].
func (OptionalGetElement) Infer(in []Info) ([]Info, error) {
	content := in[0]
	if content.Kind == KindOptional {
		content = *content.Elem
	}
	return []Info{takenOut(content)}, nil
}
