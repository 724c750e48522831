package reduce

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// bindSoftmaxBackward gives y*(dy - Σ y*dy) for Softmax, and dy - e**y * Σ dy for LogSoftmax.
func bindSoftmaxBackward[T tensor.Float](op operator.Operator, n *backend.Node) (backend.Step, error) {
	axis, logarithmic := softmaxOf(op)
	n.InPlace(0, n.OutGradient(0))
	l := around(n.In[0], axis)
	if l.inner > 1 {
		return softmaxColumnsBackward[T](n, l, logarithmic), nil
	}
	size := l.size
	spare := backend.NewWorkerScratch[T](n, size)
	return backend.Split(l.outer, 10+0.5*float64(size), func(f *backend.Frame, worker, lo, hi int) {
		ys := backend.Result[T](f, 0)
		dys := backend.OutGradient[T](f, 0)
		dxs := backend.Out[T](f, 0)
		s := spare.Of(f, worker)
		for at := lo * size; at < hi*size; at += size {
			y, dy, dx := ys[at:][:size], dys[at:][:size], dxs[at:][:size]
			if !logarithmic {
				floats.ScaleShift(dx, dy, 1, -floats.Dot(y, dy))
				floats.Mul(dx, dx, y)
			} else {
				floats.Exp(s, y)
				floats.MulScalar(s, s, floats.Sum(dy))
				floats.Sub(dx, dy, s)
			}
		}
	}), nil
}

func softmaxColumnsBackward[T tensor.Float](n *backend.Node, l layout, logarithmic bool) backend.Step {
	spare := floats.NewTemps[T](n, stripWidth)
	return l.overStrips(1, func(f *backend.Frame, worker int, s strip) {
		ys := backend.Result[T](f, 0)
		dys := backend.OutGradient[T](f, 0)
		dxs := backend.Out[T](f, 0)
		top, end := l.top(s), l.top(s)+l.size*l.inner
		r := spare.Of(f, worker, s.width)
		total := r.T
		clear(total)
		for at := top; at < end; at += l.inner {
			if y, dy := ys[at:][:s.width], dys[at:][:s.width]; !logarithmic {
				floats.MulAdd(total, y, dy, total)
			} else {
				floats.Add(total, total, dy)
			}
		}
		for at := top; at < end; at += l.inner {
			if y, dy, dx := ys[at:][:s.width], dys[at:][:s.width], dxs[at:][:s.width]; !logarithmic {
				floats.Sub(dx, dy, total)
				floats.Mul(dx, dx, y)
			} else {
				floats.Exp(r.S, y)
				floats.Mul(r.S, r.S, total)
				floats.Sub(dx, dy, r.S)
			}
		}
	})
}
