package training

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/compose"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/reduce"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// The places of a norm's inputs, and of its output that is x plus the residual.
const (
	normX = iota
	normScale
	normBias
	normResidual

	normSum = 3
)

// norm is the gradient of LayerNorm or RMSNorm. It finds each row's statistics
// again while the row is in the cache, so that the forward kernel saves nothing.
type norm[T tensor.Float] struct {
	centered          bool
	epsilon           float64
	rows, width       int
	groupRows         int // a group of rows has its own sums for the scale and the bias, whatever the threads
	normed            int // the place of what was normalised
	scaleSums, biases backend.Scratch[T]
	spare             rooms[T]
}

func bindNorm[T tensor.Float](op operator.Operator, n *backend.Node) (backend.Step, error) {
	const maxGroups, minGroupRows = 64, 16
	layer, centered := op.(operator.LayerNorm)
	if !centered {
		layer = operator.LayerNorm(op.(operator.RMSNorm))
	}
	rows, size, inner := n.In[normX].Around(layer.Axis)
	k := &norm[T]{centered: centered, epsilon: float64(layer.Epsilon), rows: rows, width: size * inner, spare: newRooms[T](n, size*inner)}
	k.groupRows = max((rows+maxGroups-1)/maxGroups, minGroupRows)
	if n.In[normResidual].Present() {
		k.normed = n.Result(normSum)
	}
	if n.Out[normX].Present() {
		n.InPlace(normX, n.OutGradient(0))
	} else {
		n.InPlace(normResidual, n.OutGradient(0))
	}
	groups := (rows + k.groupRows - 1) / k.groupRows
	steps := []backend.Step{backend.Split(groups, float64(k.groupRows*k.width), func(f *backend.Frame, worker, lo, hi int) {
		for group := lo; group < hi; group++ {
			k.runGroup(f, group, k.spare.of(f, worker, k.width))
		}
	})}
	for i, sums := range []*backend.Scratch[T]{normScale: &k.scaleSums, normBias: &k.biases} {
		if sums != nil && n.Out[i].Present() {
			*sums = backend.NewScratch[T](n, groups*k.width)
			steps = append(steps, reduce.Sum(n, []int{groups, k.width}, []int{0}, matrix.Out[T](i), sums.Of))
		}
	}
	return compose.InTurn(steps...), nil
}

func (k *norm[T]) runGroup(f *backend.Frame, group int, r room[T]) {
	dScale, dBias := row(k.scaleSums.Of(f), group, k.width), row(k.biases.Of(f), group, k.width)
	clear(dScale)
	clear(dBias)
	dxs, copies := backend.Out[T](f, normX), backend.Out[T](f, normResidual)
	if dxs == nil {
		dxs, copies = copies, nil
	}
	for i := group * k.groupRows; i < min((group+1)*k.groupRows, k.rows); i++ {
		dy, dx := row(backend.OutGradient[T](f, 0), i, k.width), row(dxs, i, k.width)
		if dy == nil {
			dy = r.t
			clear(dy)
		}
		if dBias != nil {
			add(dBias, dBias, dy)
		}
		if dx == nil && dScale == nil {
			continue
		}
		inverse := k.normalize(r.s, row(backend.In[T](f, k.normed), i, k.width))
		if dScale != nil {
			mulAdd(dScale, dy, r.s, dScale)
		}
		if dx == nil {
			continue
		}
		if scale := backend.In[T](f, normScale); scale != nil {
			mul(r.t, dy, scale)
			dy = r.t
		}
		k.project(dx, dy, r.s, inverse)
		if dSum := row(backend.OutGradient[T](f, normSum), i, k.width); dSum != nil {
			add(dx, dx, dSum)
		}
		copy(row(copies, i, k.width), dx)
	}
}

// normalize sets unit to x with a mean of 0 and a variance of 1, and returns the factor that did it.
func (k *norm[T]) normalize(unit, x []T) T {
	if k.centered {
		scaleShift(unit, x, 1, -sum(x)/T(k.width))
		x = unit
	}
	inverse := T(1 / math.Sqrt(float64(dot(x, x))/float64(k.width)+k.epsilon))
	mulScalar(unit, x, inverse)
	return inverse
}

// project takes out of the gradient of unit the parts that normalising would undo.
func (k *norm[T]) project(dx, dUnit, unit []T, inverse T) {
	var mean T
	if k.centered {
		mean = sum(dUnit) / T(k.width)
	}
	along := dot(dUnit, unit) / T(k.width)
	scaleShift(dx, dUnit, inverse, -mean*inverse)
	axpy(dx, -along*inverse, unit)
}
