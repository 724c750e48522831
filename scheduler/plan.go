// Package scheduler turns a graph into a plan, and runs the plan's steps in sequence.
//
// Work happens at three times. [Compile] rewrites the graph, chooses kernels,
// adds casts and lets kernels pack their weights. The first run with new input
// dims binds the plan: it infers dims, computes what depends on them alone,
// prepares each step and lays out one arena by the lifetimes of values. Every
// run after that is a flat loop that allocates nothing.
//
// A step that reads a value whose dims depend on data is late: it is bound when
// it is reached, and again only if those dims change.
package scheduler

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/link"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// Config says how to compile and run a graph.
type Config struct {
	Registrar *registrar.Registrar
	// BuiltIn, unless it is nil, tells Tenon's kernels from the user's own, which no rewrite may bypass.
	BuiltIn  *registrar.Registrar
	Backends []string // in order of preference
	// Devices has, by backend, the memory of those that do not use the host's.
	Devices map[string]*backend.Device
	// Place forces nodes onto backends. A key is a node's name, a prefix and "*", or "" for every node.
	Place map[string]string

	// Rules are by backend, and apply to the nodes that it would run; those under "" apply to all.
	Rules      map[string][]rewrite.Rule
	NoRewrites bool // apply no rule but a needed decomposition, and neither fold nor merge
	Exact      bool // refuse kernels that need casts

	// StoredAs is the dtype, if any, that the user lets weights be rounded to.
	StoredAs tensor.DType

	// Edit, unless it is nil, may change the graph and its outputs first, with a means to fold constants.
	Edit func(evaluate rewrite.Evaluator) error

	// Packed, unless it is nil, is told of each constant that unpack can write again for as long as the plan is open.
	Packed func(t *tensor.Tensor, unpack func(into []byte))

	// Feedback names, by output, the input that it becomes in the next run of a [State].
	Feedback map[string]string

	// First, unless it is nil, is an open plan of the same model and configuration, which must be closed after this one.
	// The two share their weights, as do all that have the same First.
	First *Plan

	Threads  int // the most that a run uses; 0 is GOMAXPROCS
	Limits   limits.Set
	Budget   *Budget         // nil for none
	Done     <-chan struct{} // once it is closed, Compile ends with [context.Canceled]
	Seed     uint64
	Borrowed Borrowed            // nil if the graph owns its constants
	Observe  func(backend.Event) // called after each step, on the run's goroutine
}

// Borrowed is memory that constants may lie in, and that a plan must not keep.
type Borrowed interface {
	// Holds reports whether data is part of the memory.
	Holds(data []byte) bool
	// Evict hints that data, or all of the memory if it is nil, will not be read again soon.
	Evict(data []byte)
	// Copied says that restore can write data, which is part of the memory, again for as long as the plan is open.
	Copied(data []byte, restore func(into []byte) error)
}

// Plan is a compiled graph. Any number of goroutines may run it at once.
type Plan struct {
	*settings
	slots           []slot // slot 0 stands for absent values
	steps           []*step
	inputs, outputs []port
	feeds           []feed
	assumptions     []graph.Assumption
	report          rewrite.Report

	bindings bindingCache
	runners  runnerPool
	kept     keptSet
	guessing sync.WaitGroup // the bindings that are being made ahead of their runs
	closed   bool
}

// Close gives back the plan's memory at once. No run may be in flight; later ones fail.
func (p *Plan) Close() {
	p.closed = true
	p.guessing.Wait()
	p.kept.save()
	p.runners.freeIdle()
	p.free()
	p.account.close()
	p.steps, p.bindings.entries, p.bindings.latest = nil, nil, nil
	for i := range p.slots {
		p.slots[i].info.Const = nil
	}
}

// Reseed starts the series of random numbers again, as if seed had been the [Config]'s.
func (p *Plan) Reseed(seed uint64) { p.seeds.Store(seed) }

// settings is shared by a plan and those of its bodies.
type settings struct {
	threads int
	limit   limits.Allowance
	seeds   atomic.Uint64
	observe func(backend.Event)
	weights *memory.Store
	store   *weightStore
	held    map[*sharedWeight]bool // what a later plan has from the store
	account *account
	assumes bool // as [graph.Graph.Assumes] says of any of the graphs

	sites    []*site
	standIns standIns
	turns    *turns // taken alone by a run that needs all of a device
}

func (s *settings) free() {
	if s.store != nil {
		s.store.release(s.held)
	}
	s.store, s.held = nil, nil
	s.weights.Free()
	for _, on := range s.sites {
		on.free()
	}
	for _, stand := range s.standIns.byStep {
		stand.plan.Close()
	}
	clear(s.standIns.byStep)
}

// slot is one value of a plan, in one dtype.
type slot struct {
	name     string
	info     operator.Info
	released bool        // a constant that only kernels' own copies or a device hold
	remote   link.Remote // where a constant is on a device
	site     *site       // where it is computed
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
	site     *site
	why      string // it is not on the first backend
	forced   bool
	kernels  []registrar.Entry // candidates for binding
	fallback bool              // a cast for the sake of a kernel
	bodies   []*Plan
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
