package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(Det{})

// FC is a fully connected layer: Activation(x·w + bias + residual).
//
// Each run of K elements along the last axis of x is a row, w is K by N, bias
// has N elements, and residual has the dims of the result, which are those of x
// with N in the place of K. The weight may have a narrower dtype than the rest.
//
// Inputs: x, w, bias (optional), residual (optional). Output: y.
type FC struct {
	Flatten    bool // a row is all that follows the first axis of x, and the result has two axes
	TransposeW bool // w is N by K
	Activation Activation
}

// The positions of the inputs of [FC] and [Conv].
const (
	LayerInput = iota
	LayerWeight
	LayerBias
	LayerResidual
)

// Signature implements [Operator]. Any rank is taken, since the weight is packed, so must be checked, before any run.
func (FC) Signature() Signature { return "x:T w:W bias:T? residual:T? -> y:T; any rank" }

// Derivative implements [Differentiable].
func (op FC) Derivative([]Info) Derivative { return layerDerivative(op.Activation) }

// Infer implements [Operator].
func (op FC) Infer(in []Info) ([]Info, error) {
	x, w, bias, residual := in[0], in[1], in[2], in[3]
	if x.Rank() == 0 || w.Ranked() && w.Rank() != 2 {
		return nil, fmt.Errorf("the input is %v and the weight %v, want at least 1 axis and exactly 2", x, w)
	}
	k, n := tensor.Unknown(), tensor.Unknown()
	if w.Ranked() {
		k, n = matrixDims(w.Shape, op.TransposeW)
	}
	if bias.Ranked() && (bias.Rank() != 1 || Differ(bias.Shape[0], n)) {
		return nil, fmt.Errorf("the bias is %v, want [%v]", bias, n)
	}
	if !x.Ranked() {
		return in[:1], nil
	}
	split := x.Rank() - 1
	if op.Flatten {
		split = 1
	}
	if row := x.Shape[split:].Size(); Differ(row, k) {
		return nil, fmt.Errorf("the input %v has rows of %v, but the weight %v takes %v", x, row, w, k)
	}
	y := Tensor(x.DType, append(slices.Clone(x.Shape[:split]), n)...)
	if residual.Ranked() && !MayEqual(residual.Shape, y.Shape) {
		return nil, fmt.Errorf("the residual is %v, want %v", residual, y)
	}
	return []Info{y}, nil
}

// InputAxes implements [Separable].
func (FC) InputAxes(in []Info, out OutputAxis) []int { return onlyIf(!out.Is(-1), layerAxes(in, out)) }

// Operations implements [Coster].
func (op FC) Operations(in, out []Info) float64 {
	k, _ := matrixDims(in[1].Shape, op.TransposeW)
	return productOperations(k, out[0])
}

func layerAxes(in []Info, out OutputAxis) []int {
	return joined(out.Along(in[LayerInput]), []int{Whole, Whole}, out.Along(in[LayerResidual]))
}

// MatMul multiplies matrices as NumPy's matmul does: axes before the last two
// broadcast, and a vector is a row on the left or a column on the right.
//
// Inputs: a, b. Output: y.
type MatMul struct {
	// These swap the last two axes of an input first. They do nothing to a vector.
	TransposeA, TransposeB bool
	// Scale, unless it is 0, multiplies the result, which must then be a float.
	Scale float32
}

// Signature implements [Operator].
func (MatMul) Signature() Signature { return "a:T b:T -> y:T" }

// Derivative implements [Differentiable].
func (MatMul) Derivative([]Info) Derivative { return readsOfPair([]string{"b"}, []string{"a"}) }

// Infer implements [Operator].
func (op MatMul) Infer(in []Info) ([]Info, error) {
	a, b := in[0], in[1]
	if a.Rank() < 1 || b.Rank() < 1 {
		return nil, fmt.Errorf("the inputs are %v and %v, want no scalar", a, b)
	}
	if op.Scale != 0 && !a.DType.IsFloat() {
		return nil, fmt.Errorf("the scale is %v, but %v is not a float", op.Scale, a.DType)
	}
	shape, err := Broadcast(a.Shape[:max(a.Rank()-2, 0)], b.Shape[:max(b.Rank()-2, 0)])
	if err != nil {
		return nil, fmt.Errorf("the batch axes of %v and %v: %w", a, b, err)
	}
	m, columns := matrixDims(a.Shape, op.TransposeA)
	rows, n := matrixDims(b.Shape, op.TransposeB)
	if Differ(columns, rows) {
		return nil, fmt.Errorf("%v has %v columns, but %v has %v rows", a, columns, b, rows)
	}
	if a.Rank() > 1 {
		shape = append(shape, m)
	}
	if b.Rank() > 1 {
		shape = append(shape, n)
	}
	return []Info{Tensor(a.DType, shape...)}, nil
}

// InputAxes implements [Separable].
func (op MatMul) InputAxes(in []Info, out OutputAxis) []int {
	a, b := in[0], in[1]
	batch := max(a.Rank(), b.Rank(), 2) - 2
	switch {
	case out.Axis < batch:
		out.Shape = out.Shape[:batch]
		a.Shape, b.Shape = a.Shape[:max(a.Rank()-2, 0)], b.Shape[:max(b.Rank()-2, 0)]
		return out.Broadcast(a, b)
	case out.Axis == batch && a.Rank() > 1:
		return []int{matrixAxis(a, op.TransposeA)}
	}
	return []int{Whole, matrixAxis(b, !op.TransposeB)}
}

// Operations implements [Coster].
func (op MatMul) Operations(in, out []Info) float64 {
	_, k := matrixDims(in[0].Shape, op.TransposeA)
	return productOperations(k, out[0])
}

// matrixAxis returns the last axis of v, or else the one before it.
func matrixAxis(v Info, last bool) int {
	if last {
		return v.Rank() - 1
	}
	return v.Rank() - 2
}

// matrixDims returns the last two dims, or a vector's one twice.
func matrixDims(s tensor.Shape, transposed bool) (rows, columns tensor.Dim) {
	rows, columns = s[max(len(s)-2, 0)], s[len(s)-1]
	if transposed {
		return columns, rows
	}
	return rows, columns
}

func productOperations(k tensor.Dim, y Info) float64 {
	depth, _ := k.Int()
	return 2 * float64(depth) * float64(y.Len())
}

// Det gives the determinant of each matrix in the last two axes.
//
// Input: x. Output: y.
type Det struct{}

// Signature implements [Operator].
func (Det) Signature() Signature { return "x:T -> y:T" }

// Infer implements [Operator].
func (Det) Infer(in []Info) ([]Info, error) {
	x := in[0]
	if x.Rank() < 2 || Differ(matrixDims(x.Shape, false)) {
		return nil, fmt.Errorf("the input is %v, want square matrices", x)
	}
	return []Info{Tensor(x.DType, slices.Clone(x.Shape[:x.Rank()-2])...)}, nil
}

// Inverse inverts each matrix in the last two axes. A singular one gives infinities, NaN or huge numbers.
//
// Input: x. Output: y.
type Inverse struct{}

// Signature implements [Operator].
func (Inverse) Signature() Signature { return "x:T -> y:T" }

// Infer implements [Operator].
func (Inverse) Infer(in []Info) ([]Info, error) {
	_, err := Det{}.Infer(in)
	return in[:1], err
}

// layerDerivative is that of a product of x and w with a bias and a residual. An activation must first be split off.
func layerDerivative(activation Activation) Derivative {
	if activation.Kind != ActNone {
		return Derivative{}
	}
	return Derivative{Reads: map[string][]string{"x": {"w"}, "w": {"x"}, "bias": nil, "residual": nil}}
}
