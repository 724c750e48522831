package scheduler

import (
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler/internal/account"
	"github.com/tenon/tenon/tensor"
)

// The plans of one model share their weights on the host. A name is no key for that, since rewrites
// change a weight and keep its name. The key of a loaded kernel is all that its Load could see: which kernel
// it is, the operator, the types of the inputs and outputs, and the contents of the constants.
//
// Most models never get a second plan, so the first hashes only small constants. The
// large ones are unpacked and hashed when a second plan first looks for them.

const (
	// minShared is the size of the smallest plain constant that is shared.
	minShared = 4 << 10
	// maxHashedEarly is the size of the largest constant that the first plan hashes as it is compiled.
	maxHashedEarly = 64 << 10
)

// digest stands for a constant's bytes. The seeds are random, so a model cannot be made to collide.
type digest [2]uint64

var digestSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func digestOf(data []byte) digest {
	return digest{maphash.Bytes(digestSeeds[0], data), maphash.Bytes(digestSeeds[1], data)}
}

// sharedWeight is a loaded kernel or a plain constant.
type sharedWeight struct {
	key      string
	op       operator.Operator // the rest of a kernel's key
	kernel   backend.Kernel
	released []int
	constant *tensor.Tensor

	bytes int64
	users int // the plans that have it, the first among them
}

// weightStore is the weights that a model's plans share. Those of the first plan lie in its vault. The
// rest are each on the Go heap, so that any plan can go first, and are counted in the first plan's account.
type weightStore struct {
	vault   *memory.Store // kept reachable for as long as any plan is
	account *account.Account

	mutex     sync.Mutex
	unindexed []func() *sharedWeight // each gives one of the first plan's, with its key
	byKey     weightIndex
}

type weightIndex map[string][]*sharedWeight

func (index weightIndex) find(key string, op operator.Operator) *sharedWeight {
	for _, w := range index[key] {
		if reflect.DeepEqual(w.op, op) {
			return w
		}
	}
	return nil
}

// acquire returns a weight, or nil, and adds it to those that a plan holds.
func (s *weightStore) acquire(key string, op operator.Operator, held map[*sharedWeight]bool) (w *sharedWeight, added bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, describe := range s.unindexed {
		first := describe()
		first.users = 1
		s.byKey[first.key] = append(s.byKey[first.key], first)
	}
	s.unindexed = nil
	w = s.byKey.find(key, op)
	if w == nil || held[w] {
		return w, false
	}
	w.users++
	held[w] = true
	return w, true
}

// publish takes over the weights that a later plan has made, and their charge.
func (s *weightStore) publish(made weightIndex, plan *settings) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for key, weights := range made {
		s.byKey[key] = append(s.byKey[key], weights...)
		for _, w := range weights {
			w.users, plan.held[w] = 1, true
			plan.account.Record(limits.Usage{Weights: -w.bytes})
			s.account.Record(limits.Usage{Weights: w.bytes})
		}
	}
}

// release gives up the weights that a plan holds.
func (s *weightStore) release(held map[*sharedWeight]bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for w := range held {
		w.users--
		if w.users > 0 {
			continue
		}
		s.byKey[w.key] = slices.DeleteFunc(s.byKey[w.key], func(other *sharedWeight) bool { return other == w })
		if len(s.byKey[w.key]) == 0 {
			delete(s.byKey, w.key)
		}
		s.account.Add(limits.Usage{Weights: -w.bytes})
	}
}

// joinStore gives the plan that is being compiled a new store, or that of the first plan.
func (c *compiler) joinStore() {
	s := c.settings
	if c.first == nil {
		s.store = &weightStore{vault: s.weights, account: s.account, byKey: weightIndex{}}
		c.offered = map[*tensor.Tensor]bool{}
		return
	}
	s.store, s.held = c.first.store, map[*sharedWeight]bool{}
	c.made = weightIndex{}
}

// findShared returns a weight that this later plan or another has made, or nil.
func (c *compiler) findShared(key string, op operator.Operator) *sharedWeight {
	if w := c.made.find(key, op); w != nil {
		return w
	}
	w, added := c.settings.store.acquire(key, op, c.settings.held)
	if added {
		c.spent.shared += w.bytes
	}
	return w
}

func (c *compiler) addShared(w *sharedWeight) {
	c.made[w.key] = append(c.made[w.key], w)
	c.spent.onHeap += w.bytes
}

func constantKeyOf(t *tensor.Tensor) string {
	return fmt.Sprint(t.DType(), t.Len(), digestOf(t.Bytes()))
}

// offerConstant lets later plans share a constant of the first.
func (c *compiler) offerConstant(t *tensor.Tensor) {
	if c.offered[t] {
		return
	}
	c.offered[t] = true
	store := c.settings.store
	store.unindexed = append(store.unindexed, func() *sharedWeight {
		return &sharedWeight{key: constantKeyOf(t), constant: t, bytes: int64(len(t.Bytes()))}
	})
}

// shareConstant is [compiler.own] for a later plan.
func (c *compiler) shareConstant(t *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	if kept, ok := c.owned[constantKey{t, dtype}]; ok {
		return kept
	}
	kept := castConstant(t, dtype)
	key := constantKeyOf(kept)
	w := c.findShared(key, nil)
	if w == nil {
		if c.contents != nil && c.contents.Holds(kept.Bytes()) {
			kept = kept.Clone()
		}
		w = &sharedWeight{key: key, constant: kept, bytes: int64(len(kept.Bytes()))}
		c.addShared(w)
	}
	kept = tensor.Wrap(dtype, w.constant.Pointer(), t.Dims())
	c.owned[constantKey{t, dtype}] = kept
	return kept
}

// loading is what a kernel's Load sees, but for the operator.
type loading struct {
	kernel  string
	rank    int             // among the candidates, whose names may be equal
	in, out []operator.Info // without constants
	digests map[int]digest  // by input
}

func newLoading(kernel string, rank int, in, out []operator.Info) loading {
	l := loading{kernel: kernel, rank: rank, in: slices.Clone(in), out: slices.Clone(out), digests: map[int]digest{}}
	for _, infos := range [][]operator.Info{l.in, l.out} {
		for i := range infos {
			infos[i].Const = nil
		}
	}
	return l
}

// key leaves out the names of dims, which differ between plans, and which Tenon's kernels do not heed.
func (l loading) key() string {
	var key strings.Builder
	fmt.Fprint(&key, l.kernel, " ", l.rank, " ", len(l.in), l.digests)
	for _, info := range slices.Concat(l.in, l.out) {
		fmt.Fprint(&key, ";", info.Kind, info.DType, info.Elem, info.Ranked(), numbersOf(info.Shape), numbersOf(info.Values))
	}
	return key.String()
}

func numbersOf(dims []tensor.Dim) []tensor.Dim {
	dims = slices.Clone(dims)
	for i, d := range dims {
		if _, fixed := d.Int(); !fixed {
			dims[i] = tensor.Unknown()
		}
	}
	return dims
}

// offerKernel lets later plans share a kernel that the first has loaded, unless it
// has a large constant that it cannot unpack: hashing that now would slow every opening.
func (c *compiler) offerKernel(w *sharedWeight, l loading, in []operator.Info, unpackers []backend.Unpacker) {
	for i, info := range in {
		if info.Const == nil || slices.ContainsFunc(unpackers, func(u backend.Unpacker) bool { return u.In == i }) {
			continue
		}
		if len(info.Const.Bytes()) > maxHashedEarly {
			return
		}
		l.digests[i] = digestOf(info.Const.Bytes())
	}
	store := c.settings.store
	store.unindexed = append(store.unindexed, func() *sharedWeight {
		for _, u := range unpackers {
			original := tensor.New(l.in[u.In].DType, l.in[u.In].Dims()...).Bytes()
			u.Unpack(original)
			l.digests[u.In] = digestOf(original)
		}
		w.key = l.key()
		return w
	})
}
