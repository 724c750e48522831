package reduce

import (
	"errors"
	"math"
	"reflect"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type reduction[T tensor.Number] struct {
	backend.In2[operator.Operator, T, int64, T]
}

func (reduction[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	return bindReduction[T](op, n)
}

type boolReduction struct {
	backend.In2[operator.Operator, bool, int64, bool]
}

func (boolReduction) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	return bindReduction[uint8](op, n)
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
)

func (p pass) pieces() int { return (p.size + p.piece - 1) / p.piece }

func (p pass) results() int { return p.outer * p.pieces() * p.inner }

// planPasses returns at least one pass, and together they reduce the axes.
func planPasses(dims, axes []int) []pass {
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
				p.piece = min(size, maxRowPiece)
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

func bindReduction[T tensor.Number](op operator.Operator, n *backend.Node) (backend.Step, error) {
	if n.In[0].Len() == 0 {
		return bindEmpty[T](op, n.Out[0].DType)
	}
	if _, sums := op.(operator.ReduceSum); sums && n.Out[0].Len() == 1 && n.In[0].DType.IsInteger() && n.In[0].Len() <= longestCount {
		return bindCount[T](op, n), nil
	}
	step := bindPasses(n, planPasses(n.In[0].Dims(), axesOf(op, n)), kindOf(op),
		func(f *backend.Frame) []T { return backend.Out[T](f, 0) }, func(f *backend.Frame) []T { return backend.In[T](f, 0) })
	finish := finisher[T](op, n.In[0].Len()/n.Out[0].Len())
	if finish == nil {
		return step, nil
	}
	return backend.Sequential(step, func(f *backend.Frame) error {
		finish(backend.Out[T](f, 0))
		return nil
	}), nil
}

// longestCount is the most integers that are added in one plain loop.
const longestCount = 1 << 18

// bindCount adds up all of an input, as a decoder does its mask, which is longer in each run.
func bindCount[T tensor.Number](op operator.Operator, n *backend.Node) backend.Step {
	for _, axis := range axesOf(op, n) {
		n.AnyLength(0, axis)
	}
	return func(f *backend.Frame) error {
		var total T
		for _, v := range backend.In[T](f, 0) {
			total += v
		}
		backend.Out[T](f, 0)[0] = total
		return nil
	}
}

// Sum returns a step that sets target to the sums of source, which has the given dims and is not empty, along some axes.
func Sum[T tensor.Float](n *backend.Node, dims, axes []int, target, source func(*backend.Frame) []T) backend.Step {
	return bindPasses(n, planPasses(dims, axes), foldSum, target, source)
}

func bindPasses[T tensor.Number](n *backend.Node, passes []pass, kind foldKind, target, source func(*backend.Frame) []T) backend.Step {
	if len(passes) == 1 {
		return bindPass(passes[0], foldOf[T](kind), target, source)
	}
	between := backend.NewScratch[T](n, passes[0].results()).Of
	return backend.Sequential(bindPass(passes[0], foldOf[T](kind), between, source), bindPasses(n, passes[1:], kind.again(), target, between))
}

func bindPass[T tensor.Number](p pass, loops fold[T], target, source func(*backend.Frame) []T) backend.Step {
	pieces := p.pieces()
	if p.inner == 1 && pieces == 1 {
		return backend.Split(p.outer, 4+loops.cost*float64(p.size), func(f *backend.Frame, _, lo, hi int) {
			loops.rows(target(f)[lo:hi], source(f)[lo*p.size:], p.size)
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

// finisher returns what turns sums of count elements into op's results, or nil.
func finisher[T tensor.Number](op operator.Operator, count int) func(y []T) {
	switch op.(type) {
	case operator.ReduceMean:
		if divide, ok := any(divider(float32(count))).(func([]T)); ok {
			return divide
		}
		return func(y []T) {
			for i := range y {
				y[i] /= T(count)
			}
		}
	case operator.ReduceL2:
		return func(y []T) {
			for i, v := range y {
				y[i] = T(math.Sqrt(float64(v)))
			}
		}
	}
	return nil
}

func divider(count float32) func([]float32) {
	return func(y []float32) { simd.DivScalar(y, y, count) }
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
		y := backend.Out[T](f, 0)
		for i := range y {
			y[i] = result
		}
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
