package linear

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type det[T tensor.Float] struct {
	backend.In1[operator.Det, T, T]
}

func (k det[T]) Bind(_ operator.Det, n *backend.Node) (backend.Step, error) {
	_, size, _ := n.In[0].Around(-1)
	scratch := backend.NewWorkerScratch[float64](n, size*size)
	return backend.Split(n.Out[0].Len(), math.Pow(float64(size), 3), func(f *backend.Frame, worker, lo, hi int) {
		x, y := k.Args(f)
		matrix := scratch.Of(f, worker)
		for i := lo; i < hi; i++ {
			for j := range matrix {
				matrix[j] = float64(x[i*len(matrix)+j])
			}
			y[i] = T(eliminate(pace.Of(f), matrix, size))
		}
	}), nil
}

// eliminate returns the determinant by Gaussian elimination with partial pivoting, which spoils the matrix.
func eliminate(pacer pace.Pacer, matrix []float64, size int) float64 {
	product := 1.0
	for c := range size {
		// rest returns a row from the column being cleared on.
		rest := func(r int) []float64 { return matrix[r*size+c : (r+1)*size] }
		pacer.Spend(10 * size)
		if raisePivot(matrix, size, size, c) {
			product = -product
		}
		pivot := rest(c)
		product *= pivot[0]
		for r := c + 1; r < size && pivot[0] != 0; r++ {
			pacer.Spend(size)
			row := rest(r)
			factor := row[0] / pivot[0]
			for j, v := range pivot {
				row[j] -= factor * v
			}
		}
	}
	return product
}

// raisePivot swaps into row c the row, from there down, that has a NaN or else the largest magnitude in column c.
// It reports whether that was another row. Earlier columns are cleared already, so they stay.
func raisePivot(matrix []float64, rows, width, c int) bool {
	best := c
	for r := c + 1; r < rows; r++ {
		if x := matrix[r*width+c]; math.Abs(x) > math.Abs(matrix[best*width+c]) || math.IsNaN(x) {
			best = r
		}
	}
	if best == c {
		return false
	}
	pivot, other := matrix[c*width:][:width], matrix[best*width:][:width]
	for j := c; j < width; j++ {
		pivot[j], other[j] = other[j], pivot[j]
	}
	return true
}
