package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(NonZero{}, Trilu{})

// NonZero gives the coordinates of its input's elements that are not zero, with a row for each axis.
//
// Input: x. Output: coordinates.
type NonZero struct{}

// Signature implements [Operator].
func (NonZero) Signature() Signature { return "x:T -> coordinates:int64" }

// Infer implements [Operator].
func (NonZero) Infer(in []Info) ([]Info, error) {
	return []Info{Tensor(tensor.Int64, tensor.Fixed(in[0].Rank()), tensor.Unknown())}, nil
}

// Unique gives the distinct slices of its input along Axis, where each first
// occurs, which of them each slice of the input is, and how often each occurs.
//
// Input: x. Outputs: y, first, inverse, counts.
type Unique struct {
	Axis   int
	Sorted bool // in ascending order, rather than that of first occurrence
}

// Signature implements [Operator].
func (Unique) Signature() Signature { return "x:T -> y:T first:int64 inverse:int64 counts:int64" }

// Infer implements [Operator].
func (op Unique) Infer(in []Info) ([]Info, error) {
	x := in[0]
	axis, err := x.Axis(op.Axis)
	if err != nil {
		return nil, err
	}
	shape, list := slices.Clone(x.Shape), UnknownDims(tensor.Int64, 1)
	shape[axis] = tensor.Unknown()
	return []Info{Tensor(x.DType, shape...), list, Tensor(tensor.Int64, x.Shape[axis]), list}, nil
}

// Trilu keeps a triangle of each matrix and zeroes the rest. The triangle ends
// at the diagonal that is the given number of columns right of the main one.
//
// Inputs: x, diagonal (optional). Output: y.
type Trilu struct {
	Upper bool `onnx:"upper,default=true"`
}

// Signature implements [Operator].
func (Trilu) Signature() Signature { return "x:T diagonal:int64? -> y:T" }

// Infer implements [Operator].
func (Trilu) Infer(in []Info) ([]Info, error) {
	if in[0].Rank() < 2 {
		return nil, fmt.Errorf("the input is %v, want 2 axes or more", in[0])
	}
	return in[:1], oneElement("diagonal", in[1])
}

// InputAxes implements [Separable].
func (Trilu) InputAxes(in []Info, out OutputAxis) []int {
	return onlyIf(out.before(-2), out.Along(in[0]))
}

// ReverseSequence reverses the start of each sequence of a batch, as far as its given length.
//
// Inputs: x, lengths. Output: y.
type ReverseSequence struct {
	BatchFirst bool // the first axes are batch and time, rather than time and batch
}

// Signature implements [Operator].
func (ReverseSequence) Signature() Signature { return "x:T lengths:int64 -> y:T" }

// Infer implements [Operator].
func (op ReverseSequence) Infer(in []Info) ([]Info, error) {
	x, batch := in[0], 1
	if op.BatchFirst {
		batch = 0
	}
	if x.Rank() < 2 || !MayEqual(in[1].Shape, x.Shape[batch:batch+1]) {
		return nil, fmt.Errorf("the input is %v and the lengths %v, want 2 axes or more and a length for each item along axis %d", x, in[1], batch)
	}
	return in[:1], nil
}
