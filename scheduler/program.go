package scheduler

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/scheduler/internal/account"
	"github.com/tenon/tenon/scheduler/internal/weights"
	"github.com/tenon/tenon/tensor"
)

// program is a compiled graph. Any number of goroutines may run it at once.
type program struct {
	*settings
	slots           []slot // slot 0 stands for absent values
	steps           []*step
	inputs, outputs []port
	feeds           []feed
	branch          *branch // nil if it assumes none
	reshapes        []graph.Assumption
	report          rewrite.Report

	bindings bindingCache
	stacks   stacks
	runners  runnerPool
	kept     keptSet
	guessing sync.WaitGroup // the bindings that are being made ahead of their runs
	grows    bool           // its bindings may be open
	closed   bool

	evictsSteps bool // its weights push its own steps out of the caches in each run
}

// close gives back the memory at once. No run may be in flight; later ones fail. It does nothing to nil.
func (p *program) close() {
	if p == nil {
		return
	}
	p.closed = true
	p.guessing.Wait()
	p.kept.save()
	p.runners.freeIdle()
	p.free()
	p.account.Close()
	p.steps, p.stacks.bound = nil, nil
	p.bindings.entries, p.bindings.latest, p.bindings.growths = nil, nil, nil
	for i := range p.slots {
		p.slots[i].info.Const = nil
	}
}

// settings is shared by a plan and those of its bodies.
type settings struct {
	threads   int
	precision tensor.DType
	allocate  func(size int) []byte
	limit     limits.Allowance
	seeds     atomic.Uint64
	observe   func(backend.Event)
	weights   *memory.Store
	store     *weights.Store
	held      map[*weights.Weight]bool // what a later plan has from the store
	account   *account.Account
	assumes   bool // as [graph.Graph.Assumes] says of any of the graphs

	devices       []*deviceState
	hostFallbacks hostFallbacks
	semaphore     *semaphore // taken alone by a run that needs all of a device
}

func (s *settings) free() {
	if s.store != nil {
		s.store.Release(s.held)
	}
	s.store, s.held = nil, nil
	s.weights.Free()
	for _, on := range s.devices {
		on.free()
	}
	for _, fallback := range s.hostFallbacks.byStep {
		fallback.plan.close()
	}
	clear(s.hostFallbacks.byStep)
}

// slot is one value of a plan, in one dtype.
type slot struct {
	name     string
	info     operator.Info
	released bool         // a constant that only kernels' own copies or a device hold
	remote   backend.Span // where a constant is on a device
	device   *deviceState // where it is computed
}

type port struct {
	name   string
	slot   int32
	unused bool
	grows  bool // an output that starts with the input that it is fed to, and may share its memory
}

type step struct {
	name    string
	origin  graph.Origin
	op      operator.Operator
	in, out []int32
	// declared has the dtypes that the graph gives the inputs, which slots may have widened.
	declared []tensor.DType
	outTypes []tensor.DType
	shaping  []int // the inputs whose contents decide dims

	backend  string
	device   *deviceState
	why      string // it is not on the first backend
	forced   bool
	kernels  []registrar.Entry // candidates for binding
	fallback bool              // a cast for the sake of a kernel
	bodies   []*program
	weights  pool.Region // the largest that its kernel has packed
}

func (s *step) fault(err error) error {
	// Casts and copies are no nodes of the model, and have the name of their value.
	if s.fallback {
		return fmt.Errorf("casting %q to %v: %w", s.name, s.outTypes[0], err)
	}
	switch s.op.(type) {
	case upload, download:
		return fmt.Errorf("copying %q to or from %s: %w", s.name, s.backend, err)
	}
	n := graph.Node{Op: s.op, Origin: s.origin}
	return n.Source().Fault(s.name, err)
}
