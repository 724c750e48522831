package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

func (c *Config) hostBackends() []string {
	return slices.DeleteFunc(slices.Clone(c.Backends), func(name string) bool { return c.Devices[name] != nil })
}

// decompositions returns every backend's rules for spelling an operator in simpler ones.
func (c *Config) decompositions() (rules []rewrite.Rule) {
	for _, name := range slices.Concat([]string{""}, c.Backends) {
		for _, rule := range c.Rules[name] {
			if rule.Phase == rewrite.Decompose {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// forHost returns the configuration without its devices.
func (c Config) forHost() Config {
	rules := map[string][]rewrite.Rule{"": slices.Concat(c.Rules[""], c.decompositions())}
	c.Backends = c.hostBackends()
	for _, name := range c.Backends {
		rules[name] = c.Rules[name]
	}
	return Config{
		Registrar: c.Registrar, BuiltIn: c.BuiltIn, Backends: c.Backends, Rules: rules, NoRewrites: c.NoRewrites,
		Precision: c.Precision, Threads: c.Threads, Limits: c.Limits, Allocate: c.Allocate, Seed: c.Seed,
	}
}

// hostFallback is a plan that does on the host what one step does on a device, for the dims that the device cannot take.
type hostFallback struct {
	plan *program
	fed  []int // the step's inputs that are the plan's; the rest are constants
}

// hostFallbacks is those that a plan and its bodies have needed.
type hostFallbacks struct {
	config Config
	mutex  sync.Mutex
	byStep map[*step]*hostFallback
}

// hostFallbackFor returns a step's fallback on the host, which is compiled when it is first needed.
func (p *program) hostFallbackFor(s *step) (*hostFallback, error) {
	p.hostFallbacks.mutex.Lock()
	defer p.hostFallbacks.mutex.Unlock()
	if made := p.hostFallbacks.byStep[s]; made != nil {
		return made, nil
	}
	made := new(hostFallback)
	b := &graph.Builder{Graph: new(graph.Graph), Name: s.name}
	in := make([]*graph.Value, len(s.in))
	for i, at := range s.in {
		switch slot := p.slots[at]; {
		case at == 0:
			continue
		case slot.info.Const != nil:
			in[i] = b.Constant(slot.info.Const)
		case slot.released:
			weights := tensor.New(slot.info.DType, slot.info.Dims()...)
			if err := s.device.Read(weights.Bytes(), slot.remote); err != nil {
				return nil, err
			}
			in[i] = b.Constant(weights)
		default:
			in[i], made.fed = b.Input(slot.name, slot.info), append(made.fed, i)
		}
		in[i] = b.Cast(in[i], s.declared[i])
	}
	n := b.Add(s.op, in...)
	for i, at := range s.out {
		if at != 0 && b.Err() == nil {
			b.Output(b.Cast(n.Out[i], s.outTypes[i]))
		}
	}
	err := b.Err()
	if err == nil {
		made.plan, err = compileProgram(b.Graph, make([]string, len(b.Graph.Outputs)), p.hostFallbacks.config)
	}
	if err != nil {
		return nil, withoutNode(err)
	}
	p.hostFallbacks.byStep[s] = made
	return made, nil
}

// withoutNode drops the node's name from a fallback's error, since its step adds it.
func withoutNode(err error) error {
	if fault, ok := errors.AsType[*graph.NodeError](err); ok {
		return fault.Err
	}
	return err
}

// prepareOnHost binds a device's step to its fallback on the host.
func (p *program) prepareOnHost(s *step, in []operator.Info, why string) (*prepared, error) {
	ready, _, err := p.describeOutputs(s, in)
	if err != nil {
		return nil, err
	}
	fallback, err := p.hostFallbackFor(s)
	if err != nil {
		return nil, fmt.Errorf("%s, and the host cannot take it: %w", why, err)
	}
	ready.backend, ready.kernel, ready.why = "host", "fallback", why
	if steps := fallback.plan.steps; len(steps) > 0 {
		ready.backend = steps[len(steps)-1].backend
	}
	ready.own = func(f frame) error { return withoutNode(fallback.run(f, ready.dims)) }
	return ready, nil
}

func (fallback *hostFallback) run(f frame, dims [][]int) error {
	r := fallback.plan.borrow(new(int64))
	defer fallback.plan.giveBack(r)
	defer r.forget()
	for i, input := range fallback.fed {
		r.in[i] = f.Cells[f.In[input]]
	}
	r.depth, r.frame.Team.Done = 1, f.Team.Done
	if err := r.runGuarded(r.in, r.out); err != nil {
		return err
	}
	results := r.out
	for i, slot := range f.Out {
		if slot == 0 {
			continue
		}
		if dims[i] != nil {
			copyElements(f, &f.Cells[slot], results[0].Data)
		} else if err := copyCell(f, &f.Cells[slot], &results[0]); err != nil {
			return err
		}
		results = results[1:]
	}
	return nil
}
