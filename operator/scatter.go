package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(ScatterElements{}, ScatterND{})
var _ = inONNXSince(24, TensorScatter{})

// ScatterMode says how a scatter combines an update with the element that is there.
type ScatterMode uint8

// The modes of a scatter.
const (
	ScatterReplace ScatterMode = iota // the last update stays
	ScatterAdd
	ScatterMul
	ScatterMax
	ScatterMin
)

func (m ScatterMode) check(x, updates Info, want tensor.Shape) error {
	switch {
	case m > ScatterMin:
		return fmt.Errorf("the mode is %d, want a ScatterMode", m)
	case updates.DType != x.DType || want != nil && !MayEqual(updates.Shape, want):
		return fmt.Errorf("the updates are %v, want %v%v", updates, x.DType, want)
	}
	return nil
}

// ScatterElements gives its input with updates at the places that [GatherElements] would read.
//
// Inputs: x, indices, updates. Output: y.
type ScatterElements struct {
	Axis int         `onnx:"axis"`
	Mode ScatterMode `onnx:"reduction,oneof=none|add|mul|max|min"`
}

// Signature implements [Operator].
func (ScatterElements) Signature() Signature { return "x:T indices:int64 updates:T -> y:T" }

// Infer implements [Operator].
func (op ScatterElements) Infer(in []Info) ([]Info, error) {
	if err := checkElementIndices(in[0], in[1], op.Axis); err != nil {
		return nil, err
	}
	return in[:1], op.Mode.check(in[0], in[2], in[1].Shape)
}

// ScatterND gives its input with updates at the places that [GatherND] would read.
//
// Inputs: x, indices, updates. Output: y.
type ScatterND struct {
	Mode ScatterMode `onnx:"reduction,oneof=none|add|mul|max|min"`
}

// Signature implements [Operator].
func (ScatterND) Signature() Signature { return "x:T indices:int64 updates:T -> y:T" }

// Infer implements [Operator].
func (op ScatterND) Infer(in []Info) ([]Info, error) {
	shape, err := indexedSlices(in[0], in[1], 0)
	if err != nil {
		return nil, err
	}
	return in[:1], op.Mode.check(in[0], in[2], shape)
}

// TensorScatter gives a cache with an update written along Axis, from the
// position that is given for each item of the batch, or from 0.
//
// Inputs: cache, update, positions (optional). Output: y.
type TensorScatter struct {
	Axis     int  `onnx:"axis,default=-2"`
	Circular bool `onnx:"mode,oneof=linear|circular"` // positions wrap around
}

// Signature implements [Operator].
func (TensorScatter) Signature() Signature { return "cache:T update:T positions:int64? -> y:T" }

// Infer implements [Operator].
func (op TensorScatter) Infer(in []Info) ([]Info, error) {
	cache, update, positions := in[0], in[1], in[2]
	axis, err := cache.Axis(op.Axis)
	switch {
	case err != nil:
		return nil, err
	case axis == 0:
		return nil, fmt.Errorf("axis %d is the batch of %v, want a later one", op.Axis, cache)
	case positions.Present() && !MayEqual(positions.Shape, cache.Shape[:1]):
		return nil, fmt.Errorf("the positions are %v, want one for each item of %v", positions, cache)
	}
	want := slices.Clone(cache.Shape)
	if update.Rank() == cache.Rank() && !exceeds(update.Shape[axis], want[axis]) {
		want[axis] = update.Shape[axis]
	}
	return in[:1], ScatterReplace.check(cache, update, want)
}
