package tensor

import (
	"fmt"
	"slices"
)

// Shape is the dims of a tensor that does not exist yet.
type Shape []Dim

// ShapeOf returns a shape of numbers. It is never nil.
func ShapeOf(dims ...int) Shape {
	s := make(Shape, len(dims))
	for i, d := range dims {
		s[i] = Fixed(d)
	}
	return s
}

// Ints returns the dims if all are numbers.
func (s Shape) Ints() ([]int, bool) {
	dims := make([]int, len(s))
	for i, d := range s {
		if !d.fixed() {
			return nil, false
		}
		dims[i] = d.constant
	}
	return dims, true
}

// Size returns the number of elements.
func (s Shape) Size() Dim {
	size := Fixed(1)
	for _, d := range s {
		if d.Is(0) {
			return d
		}
		size = size.Mul(d)
	}
	return size
}

// Same reports whether s and t are certain to be equal.
func (s Shape) Same(t Shape) bool { return slices.EqualFunc(s, t, Dim.Same) }

// String gives the dims, such as "[batch 64]".
func (s Shape) String() string { return fmt.Sprint([]Dim(s)) }
