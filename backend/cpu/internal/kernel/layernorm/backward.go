package layernorm

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/reduce"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// gradient is the gradient of LayerNorm or RMSNorm. It finds each row's statistics
// again while the row is in the cache, so that the forward kernel saves nothing.
type gradient[T tensor.Float] struct {
	centered          bool
	epsilon           float32
	rows, width       int
	groupRows         int // a group of rows has its own sums for the scale and the bias, whatever the threads
	normed            int // the place of what was normalised
	scaleSums, biases backend.Scratch[T]
	spare             floats.Temps[T]
}

func bindBackward[T tensor.Float](op operator.Operator, n *backend.Node) (backend.Step, error) {
	const maxGroups, minGroupRows = 64, 16
	layer, centered := attributesOf(op)
	rows, size, inner := n.In[inX].Around(layer.Axis)
	k := &gradient[T]{centered: centered, epsilon: layer.Epsilon, rows: rows, width: size * inner, spare: floats.NewTemps[T](n, size*inner)}
	k.groupRows = max((rows+maxGroups-1)/maxGroups, minGroupRows)
	if n.In[inResidual].Present() {
		k.normed = n.Result(outSum)
	}
	if n.Out[inX].Present() {
		n.InPlace(inX, n.OutGradient(0))
	} else {
		n.InPlace(inResidual, n.OutGradient(0))
	}
	groups := (rows + k.groupRows - 1) / k.groupRows
	steps := []backend.Step{backend.Split(groups, float64(k.groupRows*k.width), func(f *backend.Frame, worker, lo, hi int) {
		for group := lo; group < hi; group++ {
			k.runGroup(f, group, k.spare.Of(f, worker, k.width))
		}
	})}
	for i, sums := range []*backend.Scratch[T]{inScale: &k.scaleSums, inBias: &k.biases} {
		if sums != nil && n.Out[i].Present() {
			*sums = backend.NewScratch[T](n, groups*k.width)
			steps = append(steps, reduce.Sum(n, []int{groups, k.width}, []int{0}, matrix.Out[T](i), sums.Of))
		}
	}
	return backend.Sequential(steps...), nil
}

func (k *gradient[T]) runGroup(f *backend.Frame, group int, r floats.Temp[T]) {
	dScale, dBias := floats.Row(k.scaleSums.Of(f), group, k.width), floats.Row(k.biases.Of(f), group, k.width)
	clear(dScale)
	clear(dBias)
	dxs, copies := backend.Out[T](f, inX), backend.Out[T](f, inResidual)
	if dxs == nil {
		dxs, copies = copies, nil
	}
	for i := group * k.groupRows; i < min((group+1)*k.groupRows, k.rows); i++ {
		dy, dx := floats.Row(backend.OutGradient[T](f, 0), i, k.width), floats.Row(dxs, i, k.width)
		if dy == nil {
			dy = r.T
			clear(dy)
		}
		if dBias != nil {
			floats.Add(dBias, dBias, dy)
		}
		if dx == nil && dScale == nil {
			continue
		}
		_, inverse := normalize(r.S, floats.Row(backend.In[T](f, k.normed), i, k.width), nil, nil, k.epsilon, k.centered)
		if dScale != nil {
			floats.MulAdd(dScale, dy, r.S, dScale)
		}
		if dx == nil {
			continue
		}
		if scale := backend.In[T](f, inScale); scale != nil {
			floats.Mul(r.T, dy, scale)
			dy = r.T
		}
		k.project(dx, dy, r.S, inverse)
		if dSum := floats.Row(backend.OutGradient[T](f, outSum), i, k.width); dSum != nil {
			floats.Add(dx, dx, dSum)
		}
		copy(floats.Row(copies, i, k.width), dx)
	}
}

// project takes out of the gradient of unit the parts that normalising would undo.
func (k *gradient[T]) project(dx, dUnit, unit []T, inverse T) {
	var mean T
	if k.centered {
		mean = floats.Sum(dUnit) / T(k.width)
	}
	along := floats.Dot(dUnit, unit) / T(k.width)
	floats.ScaleShift(dx, dUnit, inverse, -mean*inverse)
	floats.Axpy(dx, -along*inverse, unit)
}
