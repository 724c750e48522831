package elementwise

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type where struct {
	backend.In3[operator.Where, bool, backend.Any, backend.Any, backend.Any]
}

func (where) Bind(_ operator.Where, n *backend.Node) (backend.Step, error) {
	switch dtype := n.Out[0].DType; {
	case dtype == tensor.String:
		return selectByIndex[string](n), nil
	case dtype.Size() == 1:
		return selectRows(n, choose[uint8]), nil
	case dtype.Size() == 2:
		return selectRows(n, choose[uint16]), nil
	case dtype.Size() == 4:
		return selectRows(n, simd.Select), nil
	case dtype.Size() == 8:
		return selectRows(n, choose[uint64]), nil
	}
	return selectByIndex[complex128](n), nil
}

// choose has no branch, which a mask would often mislead.
func choose[T tensor.Unsigned](y []T, condition []uint8, a, b []T) {
	for i, met := range condition {
		y[i] = b[i] ^ (a[i]^b[i])&-T(met)
	}
}

func selectRows[T tensor.Number](n *backend.Node, row func(y []T, condition []uint8, a, b []T)) backend.Step {
	allowInPlace(n)
	walk := walkOf(n)
	roomC := backend.NewWorkerScratch[uint8](n, walk.BlockLen())
	roomA, roomB := backend.NewWorkerScratch[T](n, walk.BlockLen()), backend.NewWorkerScratch[T](n, walk.BlockLen())
	return overBlocks(walk, costFunction, func(f *backend.Frame, worker, lo, hi int) {
		condition := backend.In[uint8](f, 0)
		a := backend.In[T](f, 1)
		b := backend.In[T](f, 2)
		y := backend.Out[T](f, 0)
		c := walk.Over(lo, hi)
		for c.Next() {
			row(y[c.Start:c.End], broadcast.Full(&c, 0, condition, roomC.Of(f, worker)),
				broadcast.Full(&c, 1, a, roomA.Of(f, worker)), broadcast.Full(&c, 2, b, roomB.Of(f, worker)))
		}
	})
}

func selectByIndex[T backend.Elem](n *backend.Node) backend.Step {
	walk := walkOf(n)
	return overBlocks(walk, costLibrary, func(f *backend.Frame, _, lo, hi int) {
		condition, y := backend.In[bool](f, 0), backend.Out[T](f, 0)
		c := walk.Over(lo, hi)
		for c.Next() {
			for i := range c.End - c.Start {
				chosen := 2
				if condition[c.Index(0, i)] {
					chosen = 1
				}
				y[c.Start+i] = backend.In[T](f, chosen)[c.Index(chosen, i)]
			}
		}
	})
}
