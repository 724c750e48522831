package batchnorm

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// describe returns either operator as a [PixelBatchNorm], and how its input lies.
func describe[T tensor.Float](op operator.Operator, n *backend.Node) (PixelBatchNorm, *batch[T]) {
	x := n.In[inX]
	if pixel, ok := op.(PixelBatchNorm); ok {
		return pixel, newBatch[T](n, x.Rank()-1)
	}
	return PixelBatchNorm{Norm: op.(operator.BatchNorm)}, newBatch[T](n, 1)
}

type forward[T tensor.Float] struct {
	backend.Sig[operator.Operator, func(T, T, T, T, T) (T, T, T)]
}

func (forward[T]) Bind(either operator.Operator, n *backend.Node) (backend.Step, error) {
	op, b := describe[T](either, n)
	x, measure := matrix.In[T](inX), backend.Step(nil)
	if op.Norm.Training {
		measure = b.bindMeasure(n, x, x)
	}
	settle := b.overChannels(func(f *backend.Frame, c int) terms {
		running := [...]float64{float64(backend.In[T](f, inMean)[c]), float64(backend.In[T](f, inVariance)[c])}
		used := running
		if op.Norm.Training {
			m := b.moments(f, x(f), c)
			used = [...]float64{m.mean, m.variance}
		}
		for i, old := range running {
			if out := backend.Out[T](f, 1+i); out != nil {
				out[c] = T(old + (used[i]-old)*(1-float64(op.Norm.Momentum)))
			}
		}
		factor := float64(backend.In[T](f, inScale)[c]) / math.Sqrt(used[1]+float64(op.Norm.Epsilon))
		return terms{center: used[0], factor: factor, shift: float64(backend.In[T](f, inBias)[c]), weight: 1}
	})
	var residual matrix.Memory[T]
	if len(n.In) > inResidual {
		residual = matrix.Given[T](n, inResidual)
	}
	n.InPlace(0, inX)
	return backend.Sequential(measure, settle, b.bindApply(matrix.Out[T](0), x, residual, op.Clamp)), nil
}

type backward[T tensor.Float] struct {
	backend.Sig[operator.Operator, func(T, T, T, T, T) (T, T, T)]
}

func (backward[T]) Bind(either operator.Operator, n *backend.Node) (backend.Step, error) {
	op, b := describe[T](either, n)
	x := matrix.In[T](inX)
	dy := matrix.In[T](n.OutGradient(0))
	dx := matrix.Wanted[T](n, inX)
	training, measured := op.Norm.Training, op.Norm.Training
	for _, gradient := range n.Out[inScale:] {
		measured = measured || gradient.Present()
	}
	var measure, apply backend.Step
	if measured {
		measure = b.bindMeasure(n, x, dy)
	}
	settle := b.overChannels(func(f *backend.Frame, c int) terms {
		var m moments
		if measured {
			m = b.moments(f, x(f), c)
		}
		if !training {
			m.variance = float64(backend.In[T](f, inVariance)[c])
			if measured {
				m.product += m.sum * (m.mean - float64(backend.In[T](f, inMean)[c]))
			}
		}
		inverse := 1 / math.Sqrt(m.variance+float64(op.Norm.Epsilon))
		factor := float64(backend.In[T](f, inScale)[c]) * inverse
		ofMean, ofVariance := -factor*m.sum, -factor*inverse*inverse*m.product/2
		result := terms{factor: factor}
		if training {
			count := float64(b.rows * b.inner)
			result = terms{center: m.mean, factor: 2 * ofVariance / count, shift: ofMean / count, weight: factor}
			ofMean, ofVariance = 0, 0
		}
		for i, gradient := range [...]float64{m.product * inverse, m.sum, ofMean, ofVariance} {
			if out := backend.Out[T](f, inScale+i); out != nil {
				out[c] = T(gradient)
			}
		}
		return result
	})
	if dx != nil {
		n.InPlace(inX, n.OutGradient(0))
		apply = b.bindApply(dx, dy, nil, operator.Activation{})
		if training {
			apply = b.bindApply(dx, x, dy, operator.Activation{})
		}
	}
	return backend.Sequential(measure, settle, apply), nil
}
