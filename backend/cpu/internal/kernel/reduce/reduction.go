package reduce

import (
	"errors"
	"math"
	"reflect"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// reduction combines elements of type E as numbers of type T, which differs only for bool.
type reduction[E backend.Elem, T tensor.Number] struct {
	backend.In2[operator.Operator, E, int64, E]
}

// axesOf returns the axes that a reduction combines. Each is a type of its own with the fields of [operator.Reduction].
func axesOf(op operator.Operator, n *backend.Node) []int {
	attributes := reflect.ValueOf(op).Convert(reflect.TypeFor[operator.Reduction]()).Interface().(operator.Reduction)
	axes, _ := attributes.Axes(n.In[0], n.In[1])
	return axes
}

func kindOf(op operator.Operator) foldKind {
	switch op.(type) {
	case operator.ReduceProd:
		return foldProduct
	case operator.ReduceMax:
		return foldMax
	case operator.ReduceMin:
		return foldMin
	case operator.ReduceSumSquare, operator.ReduceL2:
		return foldSquares
	case operator.ReduceLogSumExp:
		return foldLogSumExp
	}
	return foldSum
}

// pass reduces one axis to a result for each piece of it.
type pass struct {
	layout
	piece int // elements along the axis
}

// A line longer than these is cut, which gives threads their share and keeps rounding errors small.
const (
	maxRowPiece    = 1 << 13
	maxColumnPiece = 1 << 8
	// Integers do not round, and a decoder adds up its whole mask in each run.
	maxIntegerRowPiece = 1 << 18
)

func (p pass) pieces() int { return (p.size + p.piece - 1) / p.piece }

// takesWholeRows reports whether each result comes from one run of elements, whose length a run may then choose.
func (p pass) takesWholeRows() bool { return p.inner == 1 && p.pieces() == 1 }

func (p pass) results() int { return p.outer * p.pieces() * p.inner }

// planPasses returns at least one pass, and together they reduce the axes.
func planPasses(dims, axes []int, rowPiece int) []pass {
	var passes []pass
	rest, inner := ints.Product(dims), 1
	for axis := len(dims) - 1; axis >= 0; {
		size := 1
		for ; axis >= 0 && (dims[axis] == 1 || slices.Contains(axes, axis)); axis-- {
			size *= dims[axis]
		}
		rest /= size
		for size > 1 {
			p := pass{layout{rest, size, inner}, min(size, maxColumnPiece)}
			if inner == 1 {
				p.piece = min(size, rowPiece)
			}
			passes, size = append(passes, p), p.pieces()
		}
		if axis >= 0 {
			rest, inner, axis = rest/dims[axis], inner*dims[axis], axis-1
		}
	}
	if passes == nil {
		return []pass{{layout{1, 1, inner}, 1}}
	}
	return passes
}

func (reduction[E, T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	if n.In[0].Len() == 0 {
		return bindEmpty[T](op, n.Out[0].DType)
	}
	axes, rowPiece := axesOf(op, n), maxRowPiece
	if n.In[0].DType.IsInteger() {
		rowPiece = maxIntegerRowPiece
	}
	passes := planPasses(n.In[0].Dims(), axes, rowPiece)
	if len(passes) == 1 && passes[0].takesWholeRows() {
		for _, axis := range axes {
			n.AnyLength(0, axis)
		}
	}
	step := bindPasses(n, passes, kindOf(op), matrix.Out[T](0), matrix.In[T](0))
	switch op.(type) {
	case operator.ReduceMean:
		return backend.Sequential(step, divideByCount[T]), nil
	case operator.ReduceL2:
		return backend.Sequential(step, takeRoots[T]), nil
	}
	return step, nil
}

// Sum returns a step that sets target to the sums of source, which has the given dims and is not empty, along some axes.
func Sum[T tensor.Float](n *backend.Node, dims, axes []int, target, source matrix.Memory[T]) backend.Step {
	return bindPasses(n, planPasses(dims, axes, maxRowPiece), foldSum, target, source)
}

func bindPasses[T tensor.Number](n *backend.Node, passes []pass, kind foldKind, target, source matrix.Memory[T]) backend.Step {
	if len(passes) == 1 {
		return bindPass(passes[0], foldOf[T](kind), target, source)
	}
	between := backend.NewScratch[T](n, passes[0].results()).Of
	return backend.Sequential(bindPass(passes[0], foldOf[T](kind), between, source), bindPasses(n, passes[1:], kind.again(), target, between))
}

func bindPass[T tensor.Number](p pass, loops fold[T], target, source matrix.Memory[T]) backend.Step {
	pieces := p.pieces()
	if p.takesWholeRows() {
		return backend.Split(p.outer, 4+loops.cost*float64(p.size), func(f *backend.Frame, _, lo, hi int) {
			x := source(f)
			size := len(x) / p.outer
			loops.rows(target(f)[lo:hi], x[lo*size:], size)
		})
	}
	return layout{p.outer * pieces, p.piece, p.inner}.overStrips(loops.cost, func(f *backend.Frame, _ int, s strip) {
		first := s.outer % pieces * p.piece
		y, x := target(f)[s.outer*p.inner+s.col:][:s.width], source(f)[(s.outer/pieces*p.size+first)*p.inner+s.col:]
		if count := min(p.piece, p.size-first); p.inner == 1 {
			loops.rows(y, x, count)
		} else {
			loops.columns(y, x, count, p.inner)
		}
	})
}

// divideByCount turns the sums in the output into means.
func divideByCount[T tensor.Number](f *backend.Frame) error {
	y := backend.Out[T](f, 0)
	count := len(backend.In[T](f, 0)) / len(y)
	if singles, ok := any(y).([]float32); ok {
		simd.DivScalar(singles, singles, float32(count))
		return nil
	}
	for i := range y {
		y[i] /= T(count)
	}
	return nil
}

// takeRoots turns the sums of squares in the output into norms.
func takeRoots[T tensor.Number](f *backend.Frame) error {
	y := backend.Out[T](f, 0)
	for i, v := range y {
		y[i] = T(math.Sqrt(float64(v)))
	}
	return nil
}

var errEmptyMean = errors.New("the mean of no integers is asked for, want an axis that is not empty")

func bindEmpty[T tensor.Number](op operator.Operator, dtype tensor.DType) (backend.Step, error) {
	lowest, highest := limits[T](dtype)
	result := [...]T{foldProduct: 1, foldMax: lowest, foldMin: highest, foldLogSumExp: lowest}[kindOf(op)]
	if _, mean := op.(operator.ReduceMean); mean {
		if !dtype.IsFloat() {
			return nil, errEmptyMean
		}
		result = T(math.NaN())
	}
	return func(f *backend.Frame) error {
		broadcast.Fill(backend.Out[T](f, 0), result)
		return nil
	}, nil
}

func limits[T tensor.Number](dtype tensor.DType) (lowest, highest T) {
	ones := uint64(math.MaxUint64) >> (64 - dtype.Bits())
	switch {
	case dtype == tensor.Bool:
		return 0, 1
	case dtype.IsFloat():
		return T(math.Inf(-1)), T(math.Inf(1))
	case dtype.IsSigned():
		return -T(ones>>1) - 1, T(ones >> 1)
	}
	return 0, T(ones)
}
