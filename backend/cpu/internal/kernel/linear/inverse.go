package linear

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type inverse[T tensor.Float] struct {
	backend.In1[operator.Inverse, T, T]
}

func (k inverse[T]) Bind(_ operator.Inverse, n *backend.Node) (backend.Step, error) {
	_, size, _ := n.In[0].Around(-1)
	area := size * size
	scratch := backend.NewWorkerScratch[float64](n, 2*area)
	return backend.Split(n.Out[0].Len()/area, 2*math.Pow(float64(size), 3), func(f *backend.Frame, worker, lo, hi int) {
		x, y := k.Args(f)
		augmented := scratch.Of(f, worker)
		for i := lo; i < hi; i++ {
			clear(augmented)
			for at, v := range x[i*area:][:area] {
				augmented[at/size*2*size+at%size] = float64(v)
			}
			for r := range size {
				augmented[r*2*size+size+r] = 1
			}
			solve(pace.Of(f), augmented, size)
			for at := range area {
				y[i*area+at] = T(augmented[at/size*2*size+size+at%size])
			}
		}
	}), nil
}

// solve takes the rows of [A B] to those of [U A⁻¹B], by Gaussian elimination with partial pivoting and back substitution.
func solve(pacer pace.Pacer, augmented []float64, size int) {
	row := func(r int) []float64 { return augmented[r*2*size:][:2*size] }
	// Skipping a factor of 0 keeps an infinity out of the rows that do not depend on it.
	subtract := func(from, other []float64, factor float64) {
		pacer.Spend(size)
		if factor == 0 {
			return
		}
		for j, v := range other {
			from[j] -= factor * v
		}
	}
	for c := range size {
		raisePivot(augmented, size, 2*size, c)
		pivot := row(c)
		for r := c + 1; r < size && pivot[c] != 0; r++ {
			subtract(row(r)[c:], pivot[c:], row(r)[c]/pivot[c])
		}
	}
	for c := size - 1; c >= 0; c-- {
		solved := row(c)[size:]
		for j := range solved {
			solved[j] /= row(c)[c]
		}
		for r := range c {
			subtract(row(r)[size:], solved, row(r)[c])
		}
	}
}
