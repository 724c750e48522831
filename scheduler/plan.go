package scheduler

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var errNilOutputs = errors.New("the map of outputs is nil, want one to fill")

// Plan is a compiled [Request]. Any number of goroutines may run it at once.
type Plan struct {
	owner    *Scheduler   // nil if it is from [Compile]
	mutex    sync.RWMutex // runs hold it for reading
	program  *program
	variants *variants // nil if the program serves all inputs, or no other can be compiled

	idleConvoy atomic.Pointer[convoy] // kept for its lists
}

func (s *Scheduler) newPlan(compiled *program, config Config) *Plan {
	plan := &Plan{owner: s, program: compiled}
	if compiled.assumed() != 0 {
		plan.variants = &variants{owner: s, config: config}
	}
	return plan
}

// Run computes the outputs and puts them in out, by name. It stops early, with the context's error, if ctx ends.
// It resizes and overwrites the tensors that it finds in out, unless they share memory with an input or each other.
// A plan with feedback runs as a new [State] does.
func (p *Plan) Run(ctx context.Context, in, out map[string]tensor.Value) error {
	if out == nil {
		return errNilOutputs
	}
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	if err := p.program.runOnce(ctx, in, out); err != nil {
		return p.variants.retry(ctx, err, func(other *program) error { return other.runOnce(ctx, in, out) })
	}
	return nil
}

// Explain describes each step, with its kernel, casts and memory, and what rewrites did. Memory is that of the
// latest run; before one, it is shown only if the inputs' dims are fixed. The text is for people, and may change.
func (p *Plan) Explain() string {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	return p.program.explain()
}

// Operators returns the name of each step's operator, in order.
func (p *Plan) Operators() []string {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	return lists.Map(p.program.steps, func(s *step) string { return operator.Name(s.op) })
}

// Reseed starts the series of random numbers again, as if seed had been the [Config]'s.
func (p *Plan) Reseed(seed uint64) { p.program.seeds.Store(seed) }

// Close waits for the plan's runs, and gives back its memory.
func (p *Plan) Close() {
	if p.owner != nil && p == p.owner.main {
		p.owner.Close()
		return
	}
	p.close()
}

func (p *Plan) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.variants.close()
	p.variants = nil
	s := p.owner
	if s == nil || p == s.main { // whose states count in the usage for as long as they last
		p.program.close()
		return
	}
	s.discard(p.program)
	s.listing.Lock()
	defer s.listing.Unlock()
	delete(s.plans, p)
}
