package elementwise

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// pairwise is the micro-kernels of a float32 operator of two inputs.
type pairwise struct {
	rows        func(y, a, b []float32)
	scalarRight func(y, a []float32, b float32)
	scalarLeft  func(y []float32, a float32, b []float32) // nil if the inputs commute, or a is never broadcast
	cost        float64
}

var (
	adding      = &pairwise{simd.Add, simd.AddScalar, nil, costVector}
	subtracting = &pairwise{simd.Sub, simd.SubScalar, simd.ScalarSub, costVector}
	multiplying = &pairwise{simd.Mul, simd.MulScalar, nil, costVector}
	dividing    = &pairwise{simd.Div, simd.DivScalar, simd.ScalarDiv, costFunction}
	smaller     = &pairwise{simd.Min, simd.MinScalar, nil, costVector}
	larger      = &pairwise{simd.Max, simd.MaxScalar, nil, costVector}
	rectifying  = &pairwise{simd.PRelu, simd.LeakyRelu, nil, costVector}
)

// pairwiseOf returns an operator's micro-kernels, or nil.
func pairwiseOf(op operator.Operator) *pairwise {
	switch op.(type) {
	case operator.Add:
		return adding
	case operator.Sub:
		return subtracting
	case operator.Mul:
		return multiplying
	case operator.Div:
		return dividing
	case operator.Min:
		return smaller
	case operator.Max:
		return larger
	case operator.PRelu:
		return rectifying
	}
	return nil
}

// apply computes y from operands of which one may be a single element that stands for all.
func (p *pairwise) apply(y, a, b []float32) {
	switch {
	case len(b) == 1:
		p.scalarRight(y, a, b[0])
	case len(a) > 1:
		p.rows(y, a, b)
	case p.scalarLeft != nil:
		p.scalarLeft(y, a[0], b)
	default:
		p.scalarRight(y, b, a[0])
	}
}

type vectors struct {
	backend.In2[operator.Operator, float32, float32, float32]
}

func (vectors) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	if mod, ok := op.(operator.Mod); ok {
		return zipRows(n, costLibrary, floatRemainders[float32](mod))
	}
	return pairwiseOf(op).bind(n), nil
}

func (p *pairwise) bind(n *backend.Node) backend.Step {
	allowInPlace(n)
	if isFlat(n) {
		return backend.Split(n.Out[0].Len(), p.cost, func(f *backend.Frame, _, lo, hi int) {
			p.apply(backend.Out[float32](f, 0)[lo:hi], flatPart(f, 0, lo, hi), flatPart(f, 1, lo, hi))
		})
	}
	walk := walkOf(n)
	roomA, roomB := backend.NewWorkerScratch[float32](n, walk.BlockLen()), backend.NewWorkerScratch[float32](n, walk.BlockLen())
	return overBlocks(walk, p.cost, func(f *backend.Frame, worker, lo, hi int) {
		a := backend.In[float32](f, 0)
		b := backend.In[float32](f, 1)
		y := backend.Out[float32](f, 0)
		spareA, spareB := roomA.Of(f, worker), roomB.Of(f, worker)
		c := walk.Over(lo, hi)
		for c.Next() {
			p.apply(y[c.Start:c.End], broadcast.Read(&c, 0, a, spareA), broadcast.Read(&c, 1, b, spareB))
		}
	})
}

// isFlat reports whether each input is laid out like the output, or has one element.
func isFlat(n *backend.Node) bool {
	for _, in := range n.In {
		if count := in.Len(); count != 1 && count != n.Out[0].Len() {
			return false
		}
	}
	return true
}

func flatPart(f *backend.Frame, input, lo, hi int) []float32 {
	x := backend.In[float32](f, input)
	if len(x) == 1 {
		return x
	}
	return x[lo:hi]
}
