package scheduler

import (
	"context"
	"fmt"
	"maps"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/tensor"
)

// State carries a plan's feedback from one run to the next. It is for one goroutine at a time.
type State struct {
	plan *Plan
	// current is each fed input's value, or nil at the start. The next is
	// computed in spare, which for a cache that grows is the same memory.
	current, spare []*tensor.Tensor
	in, out        map[string]tensor.Value
}

// NewState returns a state at its start.
func (p *Plan) NewState() *State {
	return &State{
		plan: p, current: make([]*tensor.Tensor, len(p.feeds)), spare: make([]*tensor.Tensor, len(p.feeds)),
		in: map[string]tensor.Value{}, out: map[string]tensor.Value{},
	}
}

// Reset puts the state back at its start, and keeps its memory.
func (s *State) Reset() { clear(s.current) }

// Values returns a copy of what the next run would be fed, by input. It is empty at the start.
func (s *State) Values() map[string]tensor.Value {
	values := map[string]tensor.Value{}
	for i, f := range s.plan.feeds {
		switch name := s.plan.inputs[f.input].name; {
		case s.current[i] == nil:
		case f.grows:
			values[name] = reorder(s.current[i], false)
		default:
			values[name] = s.current[i].Clone()
		}
	}
	return values
}

// Run is [Plan.Run] with the fed inputs filled in, unless in has them. A run that fails leaves the state as it was.
func (s *State) Run(ctx context.Context, in, out map[string]tensor.Value) error {
	p := s.plan
	defer clear(s.in)
	defer clear(s.out)
	maps.Copy(s.in, in)
	for _, output := range p.outputs {
		s.out[output.name] = out[output.name]
	}
	for i := range p.feeds {
		if err := s.connect(i, in); err != nil {
			return err
		}
	}
	if err := p.run(ctx, s.in, s.out); err != nil {
		return err
	}
	for i, f := range p.feeds {
		name := p.outputs[f.output].name
		s.advance(i, s.out[name].(*tensor.Tensor))
		delete(s.out, name)
	}
	maps.Copy(out, s.out)
	return nil
}

func (s *State) connect(i int, in map[string]tensor.Value) error {
	f := &s.plan.feeds[i]
	input, output := s.plan.inputs[f.input].name, s.plan.outputs[f.output].name
	v, given := in[input]
	s.out[output] = s.spare[i]
	switch {
	case !given && s.current[i] != nil:
		s.in[input] = s.current[i]
		return nil
	case !given:
		dims := f.firstDims(s.symbols(in))
		if err := s.plan.limit.CheckTensor(f.taken.DType, dims); err != nil {
			return fmt.Errorf("input %q: %w", input, err)
		}
		v = tensor.New(f.taken.DType, dims...)
	case f.grows:
		s.out[output] = nil // the spare holds the current cache, which a failed run must leave whole
		if got := misfit(v, &f.taken); got != "" {
			return &graph.InputError{Name: input, Got: got, Want: f.taken.String()}
		}
		if !mayFit(v.(*tensor.Tensor).Dims(), f.taken) {
			return &graph.InputError{Name: input, Got: v.String(), Want: f.taken.String()}
		}
	}
	if f.grows {
		v = reorder(v.(*tensor.Tensor), true)
	}
	s.in[input] = v
	return nil
}

// symbols returns the sizes that the caller's inputs give to named dims.
func (s *State) symbols(in map[string]tensor.Value) map[string]int {
	sizes := map[string]int{}
	for i, input := range s.plan.inputs {
		declared := s.plan.slots[input.slot].info
		for _, f := range s.plan.feeds {
			if f.input == i {
				declared = f.taken
			}
		}
		if t, _ := in[input.name].(*tensor.Tensor); t.Err() == nil && t.Rank() == declared.Rank() {
			for axis, d := range declared.Shape {
				if name, named := d.Name(); named {
					sizes[name] = t.Dims()[axis]
				}
			}
		}
	}
	return sizes
}

// advance makes a run's result the next one's input.
func (s *State) advance(i int, result *tensor.Tensor) {
	if !s.plan.feeds[i].grows {
		s.current[i], s.spare[i] = result, s.current[i]
		return
	}
	// Doubling before the room runs out keeps the copies to one for each doubling.
	if size := len(result.Bytes()); result.Capacity() <= size+size/8 {
		roomy := tensor.New(tensor.Uint8, 2*size)
		roomy.CopyFrom(result)
		result = roomy
	}
	s.current[i], s.spare[i] = result.Reshape(result.Dims()...), result
}
