package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// Kind tells tensors from containers.
type Kind uint8

// The kinds of value.
const (
	KindAbsent Kind = iota // an optional input or output that is left out
	KindTensor
	KindSequence
	KindMap
	KindOptional
)

// MaxValues is the most elements that [Info.Values] holds.
const MaxValues = 64

// Info is what is known of a value before a run. The zero Info is an absent one.
type Info struct {
	Kind  Kind
	DType tensor.DType // of a tensor's elements, or a map's keys
	Shape tensor.Shape // nil if the rank is unknown, or the value is no tensor
	Elem  *Info        // what a container holds

	// Const is a tensor's contents, if they are known. Nobody may change them.
	Const *tensor.Tensor
	// Values is the elements of a small integer or bool tensor, as far as they are known, or nil.
	Values []tensor.Dim
}

// Tensor describes a tensor of known rank. With no dims it is a scalar.
func Tensor(dtype tensor.DType, dims ...tensor.Dim) Info {
	if dims == nil {
		dims = tensor.Shape{}
	}
	return Info{Kind: KindTensor, DType: dtype, Shape: dims}
}

// Unranked describes a tensor of unknown rank.
func Unranked(dtype tensor.DType) Info { return Info{Kind: KindTensor, DType: dtype} }

// UnknownDims describes a tensor of which only the rank is known.
func UnknownDims(dtype tensor.DType, rank int) Info {
	return Tensor(dtype, slices.Repeat(tensor.Shape{tensor.Unknown()}, rank)...)
}

// Constant describes t and its contents.
func Constant(t *tensor.Tensor) Info {
	info := Tensor(t.DType(), tensor.ShapeOf(t.Dims()...)...)
	info.Const = t
	if info.tracksValues() {
		info.Values = tensor.ShapeOf(t.Ints()...)
	}
	return info
}

// SequenceOf describes a sequence whose items all fit item.
func SequenceOf(item Info) Info { return container(KindSequence, item) }

// OptionalOf describes an optional that is empty or fits content.
func OptionalOf(content Info) Info { return container(KindOptional, content) }

// MapOf describes a map.
func MapOf(key tensor.DType, value Info) Info {
	info := container(KindMap, value)
	info.DType = key
	return info
}

func container(kind Kind, elem Info) Info {
	elem = elem.Type()
	return Info{Kind: kind, Elem: &elem}
}

// Present reports whether the value is there.
func (v Info) Present() bool { return v.Kind != KindAbsent }

// Ranked reports whether v is a tensor of known rank.
func (v Info) Ranked() bool { return v.Shape != nil }

// Rank returns the number of axes, or -1 if it is unknown.
func (v Info) Rank() int {
	if v.Shape == nil {
		return -1
	}
	return len(v.Shape)
}

// Type returns v without its contents.
func (v Info) Type() Info {
	v.Const, v.Values = nil, nil
	return v
}

// As returns v's shape with another dtype.
func (v Info) As(dtype tensor.DType) Info {
	return Info{Kind: KindTensor, DType: dtype, Shape: v.Shape}
}

// Dims returns a new slice of the dims, or nil unless all are numbers, as they are when a kernel is bound.
func (v Info) Dims() []int {
	if dims, ok := v.Shape.Ints(); ok && v.Ranked() {
		return dims
	}
	return nil
}

// Sized reports whether v is a tensor whose dims are all numbers.
func (v Info) Sized() bool {
	for _, d := range v.Shape {
		if _, ok := d.Int(); !ok {
			return false
		}
	}
	return v.Ranked()
}

// Len returns the number of elements, or 0 unless v is [Info.Sized].
func (v Info) Len() int {
	if !v.Sized() {
		return 0
	}
	return product(v.Shape)
}

// Around returns the number of elements before, along and after an axis, which may
// count from the end. The dims must be numbers and the axis valid.
func (v Info) Around(axis int) (outer, size, inner int) {
	if axis < 0 {
		axis += len(v.Shape)
	}
	return product(v.Shape[:axis]), product(v.Shape[axis : axis+1]), product(v.Shape[axis+1:])
}

func product(dims tensor.Shape) int {
	count := 1
	for _, d := range dims {
		n, _ := d.Int()
		count *= n
	}
	return count
}

// Axis checks an axis, which may count from the end, and returns it counted from the start.
func (v Info) Axis(axis int) (int, error) {
	rank := len(v.Shape)
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis %d is outside %v, which has %d axes", axis, v, rank)
	}
	return (axis + rank) % rank, nil
}

// Ints returns a new slice of the elements, as integers, if they are all known.
func (v Info) Ints() ([]int, bool) {
	switch {
	case v.Const != nil:
		return v.Const.Ints(), true
	case v.Values != nil:
		return tensor.Shape(v.Values).Ints()
	}
	return nil, false
}

// Float returns the value of a numeric constant that has one element.
func (v Info) Float() (float64, bool) {
	if v.Const == nil || v.Const.Len() != 1 {
		return 0, false
	}
	if values := v.Const.Floats(); values != nil {
		return values[0], true
	}
	return 0, false
}

func (v Info) tracksValues() bool {
	return (v.DType.IsInteger() || v.DType == tensor.Bool) && v.DType != tensor.Uint64 && v.Sized() && v.fewElements()
}

func (v Info) fewElements() bool {
	size, ok := v.Shape.Size().Int()
	return ok && size <= MaxValues
}

// Join returns what is known of a value that may be either v or w.
func (v Info) Join(w Info) Info {
	joined := Info{Kind: v.Kind, DType: v.DType}
	if v.Elem != nil {
		joined.Elem = v.Elem
		if w.Elem != nil {
			elem := v.Elem.Join(*w.Elem)
			joined.Elem = &elem
		}
	}
	if v.Ranked() && v.Rank() == w.Rank() {
		joined.Shape = make(tensor.Shape, len(v.Shape))
		for i, d := range v.Shape {
			if !d.Same(w.Shape[i]) {
				d = tensor.Unknown()
			}
			joined.Shape[i] = d
		}
	}
	return joined
}

// String gives the type, such as "float32[batch 64]" or "sequence of int64[...]".
func (v Info) String() string {
	switch {
	case v.Kind == KindAbsent:
		return "none"
	case v.Kind == KindSequence:
		return fmt.Sprintf("sequence of %v", v.Elem)
	case v.Kind == KindOptional:
		return fmt.Sprintf("optional %v", v.Elem)
	case v.Kind == KindMap:
		return fmt.Sprintf("map from %v to %v", v.DType, v.Elem)
	case !v.Ranked():
		return v.DType.String() + "[...]"
	}
	return v.DType.String() + v.Shape.String()
}
