package reduce

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type running[T tensor.Number] struct {
	backend.In2[operator.Operator, T, int64, T]
}

func (running[T]) Bind(either operator.Operator, n *backend.Node) (backend.Step, error) {
	op, _ := either.(operator.CumSum)
	kind, start := foldSum, T(0)
	if product, ok := either.(operator.CumProd); ok {
		op = operator.CumSum(product)
		kind, start = foldProduct, 1
	}
	axis, _ := n.In[1].Ints()
	l := around(n.In[0], axis[0])
	first, step := 0, l.inner
	if op.Reverse {
		first, step = (l.size-1)*l.inner, -l.inner
	}
	n.InPlace(0, 0)
	if l.inner >= 8 {
		room := backend.NewWorkerScratch[T](n, 2*stripWidth)
		return l.overStrips(0.5, func(f *backend.Frame, worker int, s strip) {
			x, y := backend.In[T](f, 0), backend.Out[T](f, 0)
			totals, before := room.Of(f, worker)[:s.width], room.Of(f, worker)[stripWidth:][:s.width]
			broadcast.Fill(totals, start)
			pacer := pace.Of(f)
			for i, at := 0, l.top(s)+first; i < l.size; i, at = i+1, at+step {
				pacer.Spend(s.width)
				result := totals
				if op.Exclusive {
					result = before[:copy(before, totals)]
				}
				foldInto(kind, totals, x[at:])
				copy(y[at:], result)
			}
		}), nil
	}
	return l.overStrips(1.5, func(f *backend.Frame, _ int, s strip) {
		x, y := backend.In[T](f, 0), backend.Out[T](f, 0)
		pacer := pace.Of(f)
		for c := range s.width {
			total := start
			for i, at := 0, l.top(s)+first+c; i < l.size; i, at = i+1, at+step {
				pacer.Spend(2)
				before := total
				if kind == foldProduct {
					total *= x[at]
				} else {
					total += x[at]
				}
				y[at] = total
				if op.Exclusive {
					y[at] = before
				}
			}
		}
	}), nil
}
