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
	outer, size, inner := n.In[0].Around(axis)
	if inner > 1 {
		return softmaxColumnsBackward[T](n, outer, size, inner, logarithmic), nil
	}
	spare := backend.NewWorkerScratch[T](n, size)
	return backend.Split(outer, 10+0.5*float64(size), func(f *backend.Frame, worker, lo, hi int) {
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

func softmaxColumnsBackward[T tensor.Float](n *backend.Node, outer, size, inner int, logarithmic bool) backend.Step {
	strips, spare := (inner+stripWidth-1)/stripWidth, floats.NewTemps[T](n, stripWidth)
	return backend.Split(outer*strips, float64(size*min(inner, stripWidth)), func(f *backend.Frame, worker, lo, hi int) {
		ys := backend.Result[T](f, 0)
		dys := backend.OutGradient[T](f, 0)
		dxs := backend.Out[T](f, 0)
		for item := lo; item < hi; item++ {
			column := item % strips * stripWidth
			top, width := item/strips*size*inner+column, min(stripWidth, inner-column)
			r := spare.Of(f, worker, width)
			total := r.T
			clear(total)
			for at := top; at < top+size*inner; at += inner {
				if y, dy := ys[at:][:width], dys[at:][:width]; !logarithmic {
					floats.MulAdd(total, y, dy, total)
				} else {
					floats.Add(total, total, dy)
				}
			}
			for at := top; at < top+size*inner; at += inner {
				if y, dy, dx := ys[at:][:width], dys[at:][:width], dxs[at:][:width]; !logarithmic {
					floats.Sub(dx, dy, total)
					floats.Mul(dx, dx, y)
				} else {
					floats.Exp(r.S, y)
					floats.Mul(r.S, r.S, total)
					floats.Sub(dx, dy, r.S)
				}
			}
		}
	})
}
