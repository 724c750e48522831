package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

// pointwise is embedded by every family of element-wise operators.
type pointwise struct{}

// IsPointwise implements [Pointwise].
func (pointwise) IsPointwise() {}

// commutative is embedded by operators whose two inputs may change places.
type commutative struct{}

// Commutes implements [Commutative].
func (commutative) Commutes() {}

// unary is embedded by operators whose output has the type of their one input.
type unary struct{ pointwise }

// Signature implements [Operator].
func (unary) Signature() Signature { return "x:T -> y:T" }

// Infer implements [Operator].
func (unary) Infer(in []Info) ([]Info, error) { return in[:1], nil }

// slopeByX is a unary operator whose slope is found from its input.
type slopeByX struct{ unary }

// Derivative implements [Differentiable].
func (slopeByX) Derivative([]Info) Derivative { return reads("x") }

// slopeByY is a unary operator whose slope is found from its output, so that it stays fused with what makes its input.
type slopeByY struct{ unary }

// Derivative implements [Differentiable].
func (slopeByY) Derivative([]Info) Derivative { return reads("y") }

// readsOfPair returns the [Derivative] of an operator of a and b.
func readsOfPair(forA, forB []string) Derivative {
	return Derivative{Reads: map[string][]string{"a": forA, "b": forB}}
}

// binary is embedded by operators that broadcast two inputs of one dtype, and give that dtype.
type binary struct{ pointwise }

// Signature implements [Operator].
func (binary) Signature() Signature { return "a:T b:T -> y:T" }

// Infer implements [Operator].
func (binary) Infer(in []Info) ([]Info, error) {
	if err := wantOneDType(in); err != nil {
		return nil, err
	}
	return broadcastAs(in[0].DType, in)
}

func wantOneDType(in []Info) error {
	for _, v := range in[1:] {
		if v.Present() && v.DType != in[0].DType {
			return fmt.Errorf("got %v and %v, want one dtype", in[0], v)
		}
	}
	return nil
}

func broadcastAs(dtype tensor.DType, in []Info) ([]Info, error) {
	shapes := make([]tensor.Shape, 0, 3)
	for _, v := range in {
		shapes = append(shapes, v.Shape)
	}
	shape, err := Broadcast(shapes...)
	if err != nil {
		return nil, err
	}
	return []Info{Tensor(dtype, shape...)}, nil
}

// valueAt returns what is known of the element of v that is broadcast to element i of out.
func valueAt(v, out Info, i int) tensor.Dim {
	if v.Values == nil {
		return tensor.Unknown()
	}
	at, stride := 0, 1
	for back := 1; back <= v.Rank(); back++ {
		size, _ := v.Shape[v.Rank()-back].Int()
		outSize, _ := out.Shape[out.Rank()-back].Int()
		at += i % outSize % size * stride
		stride *= size
		i /= outSize
	}
	return v.Values[at]
}

// zipValues applies f to the broadcast elements of the first and the last input.
func zipValues(in []Info, out Info, f func(a, b tensor.Dim) tensor.Dim) []tensor.Dim {
	a, b := in[0], in[len(in)-1]
	if a.Values == nil || b.Values == nil {
		return nil
	}
	values := make([]tensor.Dim, out.Len())
	for i := range values {
		values[i] = unlessWrapped(f(valueAt(a, out, i), valueAt(b, out, i)), out.DType)
	}
	return values
}

// unlessWrapped returns d, or Unknown if dtype may be too narrow for it.
// Expressions over sizes are taken to fit int32, as they are by [Cast].
func unlessWrapped(d tensor.Dim, dtype tensor.DType) tensor.Dim {
	n, fixed := d.Int()
	switch {
	case dtype == tensor.Int64 || dtype == tensor.Bool || !fixed && dtype == tensor.Int32:
	case !fixed:
		return tensor.Unknown()
	case dtype.IsSigned():
		if high := n >> (dtype.Bits() - 1); high != 0 && high != -1 {
			return tensor.Unknown()
		}
	case n < 0 || n>>dtype.Bits() != 0:
		return tensor.Unknown()
	}
	return d
}
