package elementwise

import (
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

// pairwiseOf returns an operator's micro-kernels, or nil.
func pairwiseOf(op operator.Operator) *pairwise {
	switch op.(type) {
	case operator.Add:
		return &pairwise{simd.Add, simd.AddScalar, nil, costVector}
	case operator.Sub:
		return &pairwise{simd.Sub, simd.SubScalar, simd.ScalarSub, costVector}
	case operator.Mul:
		return &pairwise{simd.Mul, simd.MulScalar, nil, costVector}
	case operator.Div:
		return &pairwise{simd.Div, simd.DivScalar, simd.ScalarDiv, costFunction}
	case operator.Min:
		return &pairwise{simd.Min, simd.MinScalar, nil, costVector}
	case operator.Max:
		return &pairwise{simd.Max, simd.MaxScalar, nil, costVector}
	case operator.PRelu:
		return &pairwise{simd.PRelu, simd.LeakyRelu, nil, costVector}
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
