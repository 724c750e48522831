// Package forest holds the kernels of tree ensembles.
//
// There are two ways through the trees, with the same results. A walk follows
// one row down several trees at once. A sweep, which pays for many rows and small
// trees, bins the features into bytes and tries every split on 128 rows at once.
package forest

import (
	"sync"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return backend.Forward(trees[float32, uint32]{}, trees[float64, uint64]{})
}

type trees[T tensor.Float, K key] struct {
	backend.In1[ml.TreeEnsemble, T, T]
	forest *forest[T, K]
	// sweeper is made when many rows first come, and is nil if the trees do not suit it.
	sweeper func() *sweeper
}

func (k trees[T, K]) Load(op ml.TreeEnsemble, n *backend.Node) (backend.Binder[ml.TreeEnsemble], error) {
	if err := op.Check(); err != nil {
		return nil, err
	}
	var err error
	k.forest, err = compile[T, K](op)
	if err != nil {
		return nil, err
	}
	n.Reserve(k.forest.bytes())
	if single, ok := any(k.forest).(*forest[float32, uint32]); ok {
		k.sweeper = sync.OnceValue(func() *sweeper { return newSweeper(single) })
	}
	return k, nil
}

func (k trees[T, K]) Bind(_ ml.TreeEnsemble, n *backend.Node) (backend.Step, error) {
	_, rows, width := n.In[0].Around(0)
	if k.sweeper != nil && rows >= minSweptRows {
		if s := k.sweeper(); s != nil && s.beatsWalking(rows) {
			return s.bind(n, rows, width), nil
		}
	}
	return k.forest.bind(n, rows, width), nil
}
