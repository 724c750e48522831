// Package weights lets the plans of one model share their weights on the host.
//
// A name is no key for that, since rewrites change a weight and keep its name. The key of a loaded kernel is all that
// its Load could see: which kernel it is, the operator, the types of the inputs and outputs, and the contents of the constants.
package weights

import (
	"reflect"
	"slices"
	"sync"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler/internal/account"
	"github.com/tenon/tenon/tensor"
)

// Weight is a loaded kernel or a plain constant.
type Weight struct {
	Key      string
	Op       operator.Operator // the rest of a kernel's key
	Kernel   backend.Kernel
	Released []int
	Largest  pool.Region // of the kernel's allocations
	Constant *tensor.Tensor

	Bytes int64
	users int // the plans that have it, the first among them
}

// Store is the weights that a model's plans share. Those of the first plan lie in its own memory. The
// rest are each on the Go heap, so that any plan can go first, and are counted in the first plan's account.
type Store struct {
	first   *memory.Store // kept reachable for as long as any plan is
	account *account.Account

	mutex     sync.Mutex
	unindexed []func() *Weight // each gives one of the first plan's, with its key
	byKey     Index
}

// Index holds weights by key.
type Index map[string][]*Weight

// Find returns nil if there is no such weight.
func (index Index) Find(key string, op operator.Operator) *Weight {
	for _, w := range index[key] {
		if reflect.DeepEqual(w.Op, op) {
			return w
		}
	}
	return nil
}

// Acquire returns a weight, or nil, and adds it to those that a plan holds.
func (s *Store) Acquire(key string, op operator.Operator, held map[*Weight]bool) (w *Weight, added bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, describe := range s.unindexed {
		first := describe()
		first.users = 1
		s.byKey[first.Key] = append(s.byKey[first.Key], first)
	}
	s.unindexed = nil
	w = s.byKey.Find(key, op)
	if w == nil || held[w] {
		return w, false
	}
	w.users++
	held[w] = true
	return w, true
}

// Publish takes over the weights that a later plan has made, and their charge.
func (s *Store) Publish(made Index, held map[*Weight]bool, from *account.Account) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for key, weights := range made {
		s.byKey[key] = append(s.byKey[key], weights...)
		for _, w := range weights {
			w.users, held[w] = 1, true
			from.Record(limits.Usage{Weights: -w.Bytes})
			s.account.Record(limits.Usage{Weights: w.Bytes})
		}
	}
}

// Release gives up the weights that a plan holds.
func (s *Store) Release(held map[*Weight]bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for w := range held {
		w.users--
		if w.users > 0 {
			continue
		}
		s.byKey[w.Key] = slices.DeleteFunc(s.byKey[w.Key], func(other *Weight) bool { return other == w })
		if len(s.byKey[w.Key]) == 0 {
			delete(s.byKey, w.Key)
		}
		s.account.Add(limits.Usage{Weights: -w.Bytes})
	}
}

// NewStore returns the store of a first plan, whose weights lie in first and are counted in its account.
func NewStore(first *memory.Store, counted *account.Account) *Store {
	return &Store{first: first, account: counted, byKey: Index{}}
}

// Offer adds a weight of the first plan, while that is being compiled. It is described only when another plan looks for one.
func (s *Store) Offer(describe func() *Weight) { s.unindexed = append(s.unindexed, describe) }
