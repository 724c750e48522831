// Package registrar knows which kernel serves an operator, by backend,
// direction and dtypes.
//
// A key holds named candidates in order of preference. Where no key has the
// exact dtypes, [Registrar.Resolve] finds kernels that serve through casts that
// lose nothing.
package registrar

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
)

// Registrar holds kernels. The zero value is empty. It may be read from many
// goroutines while none changes it.
type Registrar struct {
	kernels map[lookupKey][]backend.Kernel
}

type lookupKey struct {
	backend   string
	operator  reflect.Type
	direction backend.Direction
}

// Entry is a registered kernel.
type Entry struct {
	Backend string
	backend.Kernel
}

// String gives the entry, such as `cpu Add(int32, int32) int32 "add"`.
func (e Entry) String() string { return fmt.Sprintf("%s %v %q", e.Backend, e.Key, e.Name) }

// Clone returns a registrar that can be changed without changing r.
func (r *Registrar) Clone() *Registrar {
	clone := &Registrar{maps.Clone(r.kernels)}
	for key, kernels := range clone.kernels {
		clone.kernels[key] = slices.Clone(kernels)
	}
	return clone
}

// Register adds kernels to a backend, after those that it has. It stops at a
// kernel that does not fit its operator, or whose key and name are taken.
func (r *Registrar) Register(backendName string, kernels ...backend.Kernel) error {
	for _, k := range kernels {
		if err := r.insert(backendName, k, false); err != nil {
			return err
		}
	}
	return nil
}

// Prefer is [Registrar.Register] that puts the kernels before those that the backend has.
func (r *Registrar) Prefer(backendName string, kernels ...backend.Kernel) error {
	for _, k := range slices.Backward(kernels) {
		if err := r.insert(backendName, k, true); err != nil {
			return err
		}
	}
	return nil
}

func (r *Registrar) insert(backendName string, k backend.Kernel, first bool) error {
	if err := k.Err(); err != nil {
		return err
	}
	s := lookupKey{backendName, k.Operator, k.Direction}
	if r.index(s, k) >= 0 {
		return fmt.Errorf("%v is already registered", Entry{backendName, k})
	}
	if r.kernels == nil {
		r.kernels = map[lookupKey][]backend.Kernel{}
	}
	at := len(r.kernels[s])
	if first {
		at = 0
	}
	r.kernels[s] = slices.Insert(r.kernels[s], at, k)
	return nil
}

func (r *Registrar) index(s lookupKey, k backend.Kernel) int {
	return slices.IndexFunc(r.kernels[s], func(other backend.Kernel) bool {
		return other.Name == k.Name && slices.Equal(other.In, k.In) && slices.Equal(other.Out, k.Out)
	})
}

// Deregister removes the kernels with these keys and names. It stops at one that is not there.
func (r *Registrar) Deregister(backendName string, kernels ...backend.Kernel) error {
	for _, k := range kernels {
		if err := k.Err(); err != nil {
			return err
		}
		s := lookupKey{backendName, k.Operator, k.Direction}
		at := r.index(s, k)
		if at < 0 {
			return fmt.Errorf("%v is not registered", Entry{backendName, k})
		}
		r.kernels[s] = slices.Delete(r.kernels[s], at, at+1)
		if len(r.kernels[s]) == 0 {
			delete(r.kernels, s)
		}
	}
	return nil
}

// List returns every kernel, by operator, backend, direction and preference.
func (r *Registrar) List() []Entry {
	order := slices.SortedFunc(maps.Keys(r.kernels), func(a, b lookupKey) int {
		return cmp.Or(
			cmp.Compare(a.operator.Name(), b.operator.Name()), cmp.Compare(a.operator.PkgPath(), b.operator.PkgPath()),
			cmp.Compare(a.backend, b.backend), cmp.Compare(a.direction, b.direction))
	})
	var entries []Entry
	for _, s := range order {
		for _, k := range r.kernels[s] {
			entries = append(entries, Entry{s.backend, k})
		}
	}
	return entries
}

// Backends returns the names of the backends that have kernels, sorted.
func (r *Registrar) Backends() []string {
	var names []string
	for s := range r.kernels {
		names = lists.AppendNew(names, s.backend)
	}
	slices.Sort(names)
	return names
}
