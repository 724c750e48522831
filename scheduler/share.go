package scheduler

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler/internal/weights"
	"github.com/tenon/tenon/tensor"
)

// Most models never get a second plan, so the first hashes only small constants. The
// large ones are unpacked and hashed when a second plan first looks for them.

const (
	// minShared is the size of the smallest plain constant that is shared.
	minShared = 4 << 10
	// maxHashedEarly is the size of the largest constant that the first plan hashes as it is compiled.
	maxHashedEarly = 64 << 10
)

// joinStore gives the plan that is being compiled a new store, or that of the first plan.
func (c *compiler) joinStore() {
	s := c.settings
	if c.first == nil {
		s.store = weights.NewStore(s.weights, s.account)
		c.offered = map[*tensor.Tensor]bool{}
		return
	}
	s.store, s.held = c.first.store, map[*weights.Weight]bool{}
	c.made = weights.Index{}
}

// findShared returns a weight that this later plan or another has made, or nil.
func (c *compiler) findShared(key string, op operator.Operator) *weights.Weight {
	if w := c.made.Find(key, op); w != nil {
		return w
	}
	w, added := c.settings.store.Acquire(key, op, c.settings.held)
	if added {
		c.used.shared += w.Bytes
	}
	return w
}

func (c *compiler) addShared(w *weights.Weight) {
	c.made[w.Key] = append(c.made[w.Key], w)
	c.used.onHeap += w.Bytes
}

// offerConstant lets later plans share a constant of the first.
func (c *compiler) offerConstant(t *tensor.Tensor) {
	if c.offered[t] {
		return
	}
	c.offered[t] = true
	c.settings.store.Offer(func() *weights.Weight {
		return &weights.Weight{Key: weights.ConstantKey(t), Constant: t, Bytes: int64(len(t.Bytes()))}
	})
}

// shareConstant is [compiler.own] for a later plan.
func (c *compiler) shareConstant(t *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	if kept, ok := c.owned[constantKey{t, dtype}]; ok {
		return kept
	}
	kept := castConstant(t, dtype)
	key := weights.ConstantKey(kept)
	w := c.findShared(key, nil)
	if w == nil {
		if c.contents != nil && c.contents.Holds(kept.Bytes()) {
			kept = kept.Clone()
		}
		w = &weights.Weight{Key: key, Constant: kept, Bytes: int64(len(kept.Bytes()))}
		c.addShared(w)
	}
	kept = tensor.Wrap(dtype, w.Constant.Pointer(), t.Dims())
	c.owned[constantKey{t, dtype}] = kept
	return kept
}

// offerKernel lets later plans share a kernel that the first has loaded, unless it
// has a large constant that it cannot unpack: hashing that now would slow every opening.
func (c *compiler) offerKernel(w *weights.Weight, l weights.Loading, in []operator.Info, unpackers []backend.Unpacker) {
	for i, info := range in {
		if info.Const == nil || slices.ContainsFunc(unpackers, func(u backend.Unpacker) bool { return u.In == i }) {
			continue
		}
		if len(info.Const.Bytes()) > maxHashedEarly {
			return
		}
		l.Hash(i, info.Const.Bytes())
	}
	c.settings.store.Offer(func() *weights.Weight {
		for _, u := range unpackers {
			original := tensor.New(l.Input(u.In).DType, l.Input(u.In).Dims()...).Bytes()
			u.Unpack(original)
			l.Hash(u.In, original)
		}
		w.Key = l.Key()
		return w
	})
}
