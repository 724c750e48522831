package random

import (
	"fmt"
	"math/rand/v2"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type dropout[T tensor.Float] struct {
	backend.In2[operator.Dropout, T, float64, T]
}

func (k dropout[T]) Bind(_ operator.Dropout, n *backend.Node) (backend.Step, error) {
	n.InPlace(0, 0)
	seed, spare := backend.NewScratch[uint64](n, 1), floats.NewTemps[T](n, floats.BlockLen)
	begin := func(f *backend.Frame) error {
		if _, ratio, _ := k.Args(f); !(ratio[0] >= 0 && ratio[0] < 1) {
			return fmt.Errorf("the ratio is %v, want one from 0 up to 1", ratio[0])
		}
		seed.Of(f)[0] = f.Seed()
		return nil
	}
	return backend.Sequential(begin, floats.OverBlocks(n.Out[0].Len(), 1, func(f *backend.Frame, worker, lo, hi int) {
		x, ratio, y := k.Args(f)
		r := spare.Of(f, worker, hi-lo)
		if mask := backend.Out[bool](f, 1); mask != nil {
			r.Mask = mask[lo:hi]
		}
		draw(r.Mask, ratio[0], seed.Of(f)[0], lo)
		keep(r, y[lo:hi], x[lo:hi], ratio[0])
	})), nil
}

// draw gives each block a series of its own, so that a mask does not depend on the threads.
func draw(kept []bool, ratio float64, seed uint64, block int) {
	const goldenRatio = 0x9e3779b97f4a7c15
	var source rand.PCG
	source.Seed(seed, seed^uint64(block+1)*goldenRatio)
	threshold, bits := uint32(ratio*(1<<32)), uint64(0)
	for i := range kept {
		bits >>= 32
		if i%2 == 0 {
			bits = source.Uint64()
		}
		kept[i] = uint32(bits) >= threshold
	}
}

// keep sets y to x/(1-ratio) where the mask holds, and to 0 elsewhere.
func keep[T tensor.Float](r floats.Temp[T], y, x []T, ratio float64) {
	floats.MulScalar(y, x, T(1/(1-ratio)))
	r.Select(y, y, nil)
}

func bindDropoutBackward[T tensor.Float](_ operator.Operator, n *backend.Node) (backend.Step, error) {
	n.InPlace(0, n.OutGradient(0))
	spare := floats.NewTemps[T](n, floats.BlockLen)
	return floats.OverBlocks(n.Out[0].Len(), 0.3, func(f *backend.Frame, worker, lo, hi int) {
		r := spare.Of(f, worker, hi-lo)
		r.Mask = backend.Result[bool](f, 1)[lo:hi]
		keep(r, backend.Out[T](f, 0)[lo:hi], backend.OutGradient[T](f, 0)[lo:hi], backend.In[float64](f, 1)[0])
	}), nil
}
