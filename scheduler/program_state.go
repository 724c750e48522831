package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/scheduler/internal/account"
	"github.com/tenon/tenon/tensor"
)

// programState carries a plan's feedback from one run to the next. It is for one goroutine at a time.
type programState struct {
	plan *program
	// current is each fed input's value, or nil at the start. The next is
	// computed in spare, which for a cache that grows is the same memory.
	current, spare []*tensor.Tensor
	in, out        map[string]tensor.Value

	shared     *sharedCaches        // nil unless the caches that grow may be a clone's too
	charge     *account.StateCharge // nil if the state lasts only for one run
	kept       *kept                // has the values that are on devices, for which current is nil; nil if no device computes any
	crowdedOut bool                 // the devices had no room, so all stays on the host
}

// newState returns a state at its start.
func (p *program) newState() *programState {
	s := p.newHostState()
	s.charge = &account.StateCharge{Account: p.account}
	runtime.AddCleanup(s, func(c *account.StateCharge) { c.Set(0) }, s.charge)
	if slices.ContainsFunc(p.feeds, func(f feed) bool { return f.device != nil }) {
		s.kept = p.newKept()
		runtime.AddCleanup(s, (*kept).close, s.kept)
	}
	return s
}

func (p *program) newHostState() *programState {
	return &programState{
		plan: p, current: make([]*tensor.Tensor, len(p.feeds)), spare: make([]*tensor.Tensor, len(p.feeds)),
		in: map[string]tensor.Value{}, out: map[string]tensor.Value{},
	}
}

func (s *programState) reset() {
	clear(s.current)
	if s.kept == nil {
		return
	}
	s.kept.mutex.Lock()
	defer s.kept.mutex.Unlock()
	for i := range s.kept.values {
		s.kept.values[i].holds = false
	}
	s.crowdedOut = false
}

func (s *programState) close() {
	clear(s.current)
	clear(s.spare)
	s.leaveShared()
	s.recount()
	if s.kept != nil {
		s.kept.close()
	}
}

// onDevice returns nil unless a device has the value of a feed.
func (s *programState) onDevice(i int) *keptValue {
	if s.kept == nil || !s.kept.values[i].holds {
		return nil
	}
	return &s.kept.values[i]
}

func (s *programState) values() map[string]tensor.Value {
	if s.kept != nil {
		s.kept.mutex.Lock()
		defer s.kept.mutex.Unlock()
	}
	defer runtime.KeepAlive(s) // its cleanup frees what is being read
	values := map[string]tensor.Value{}
	for i, f := range s.plan.feeds {
		var v tensor.Value
		switch kept := s.onDevice(i); {
		case kept != nil:
			v = kept.value()
		case s.current[i] == nil:
			continue
		case f.grows:
			v = s.current[i]
		default:
			v = s.current[i].Clone()
		}
		if t, ok := v.(*tensor.Tensor); ok && f.grows {
			v = f.fromFront(t)
		}
		values[s.plan.inputs[f.input].name] = v
	}
	return values
}

// step is a run with the fed inputs filled in, unless in has them. A run that fails leaves the state as it was.
func (s *programState) step(ctx context.Context, in, out map[string]tensor.Value) error {
	if !s.crowdedOut {
		if err := s.run(ctx, in, out, s.kept); !errors.Is(err, errNoRoom) {
			return err
		}
		if err := s.leaveDevices(); err != nil {
			return err
		}
	}
	return s.run(ctx, in, out, nil)
}

func (s *programState) leaveDevices() error {
	for i := range s.kept.values {
		v := &s.kept.values[i]
		if v.holds {
			t, err := v.download()
			if err != nil {
				return err
			}
			s.current[i], v.holds = t, false
		}
		v.free()
	}
	s.crowdedOut = true
	return nil
}

func (s *programState) run(ctx context.Context, in, out map[string]tensor.Value, kept *kept) error {
	defer s.forget()
	if err := s.begin(in, out); err != nil {
		return err
	}
	if err := s.plan.run(ctx, s.in, s.out, kept); err != nil {
		return err
	}
	s.commit(out, kept)
	return nil
}

func (s *programState) forget() {
	clear(s.in)
	clear(s.out)
}

// begin joins the caller's values and the state's, in s.in and s.out.
func (s *programState) begin(in, out map[string]tensor.Value) error {
	p := s.plan
	maps.Copy(s.in, in)
	for _, output := range p.outputs {
		s.out[output.name] = out[output.name]
	}
	for i := range p.feeds {
		if err := s.connect(i, in); err != nil {
			return err
		}
	}
	return nil
}

// commit parts the results of a run into the state's and the caller's.
func (s *programState) commit(out map[string]tensor.Value, kept *kept) {
	p := s.plan
	for i, f := range p.feeds {
		name := p.outputs[f.output].name
		if kept != nil {
			kept.values[i].advance()
		}
		if s.onDevice(i) != nil {
			s.current[i], s.spare[i] = nil, nil
		} else {
			s.advance(i, s.out[name].(*tensor.Tensor))
		}
		delete(s.out, name)
	}
	maps.Copy(out, s.out)
	s.leaveShared()
	s.recount()
}

// recount charges the plan's account with what the state keeps on the host.
func (s *programState) recount() {
	if s.charge == nil {
		return
	}
	var bytes int64
	for i := range s.plan.feeds {
		if s.spare[i] != nil && (s.shared == nil || !s.plan.feeds[i].grows) {
			bytes += int64(s.spare[i].Capacity())
		}
		if s.current[i] != nil && !s.plan.feeds[i].grows {
			bytes += int64(s.current[i].Capacity())
		}
	}
	s.charge.Set(bytes)
}

func (s *programState) connect(i int, in map[string]tensor.Value) error {
	f := &s.plan.feeds[i]
	input, output := s.plan.inputs[f.input].name, s.plan.outputs[f.output].name
	v, given := in[input]
	s.out[output] = s.spare[i]
	if f.grows && s.shared != nil && s.shared.owners.Load() > 1 {
		s.out[output] = nil
	}
	onDevice := s.onDevice(i)
	if s.kept != nil {
		s.kept.values[i].passed = onDevice != nil && !given
	}
	if lost, ok := v.(unreadable); ok {
		return fmt.Errorf("input %q: %w", input, lost.err)
	}
	switch {
	case !given && onDevice != nil:
		s.in[input] = onDevice
		return nil
	case !given && s.current[i] != nil:
		s.in[input] = s.current[i]
		return nil
	case !given:
		zeros, err := s.plan.start(f, in)
		if err != nil {
			return err
		}
		v = zeros
	case f.grows:
		s.out[output] = nil // the spare holds the current cache, which a failed run must leave whole
	}
	if f.grows {
		cache, err := s.plan.cacheOf(f, v)
		if err != nil {
			return err
		}
		v = cache
	}
	s.in[input] = v
	return nil
}

// cacheOf turns the value of an input that grows into the program's layout.
func (p *program) cacheOf(f *feed, v tensor.Value) (*tensor.Tensor, error) {
	input := p.inputs[f.input].name
	v, err := onHost(v)
	if err != nil {
		return nil, fmt.Errorf("input %q: %w", input, err)
	}
	if got := misfit(v, &f.taken); got != "" {
		return nil, &graph.InputError{Name: input, Got: got, Want: f.taken.String()}
	}
	if !mayFit(v.(*tensor.Tensor).Dims(), f.taken) {
		return nil, &graph.InputError{Name: input, Got: v.String(), Want: f.taken.String()}
	}
	return f.toFront(v.(*tensor.Tensor)), nil
}

// takeOver makes the values of another program's state its own. If that fails, it stays as it was.
func (s *programState) takeOver(values map[string]tensor.Value) (err error) {
	taken := make([]*tensor.Tensor, len(s.current))
	for i := range s.plan.feeds {
		f := &s.plan.feeds[i]
		v := values[s.plan.inputs[f.input].name]
		if lost, ok := v.(unreadable); ok {
			return lost.err
		}
		taken[i] = v.(*tensor.Tensor)
		if f.grows {
			taken[i], err = s.plan.cacheOf(f, v)
		}
		if err != nil {
			return err
		}
	}
	s.reset()
	for i, t := range taken {
		s.advance(i, t)
	}
	s.leaveShared()
	s.recount()
	return nil
}

// withStart returns in, or a copy that also has each fed input that it lacks, as a new [State] would feed it.
func (p *program) withStart(in map[string]tensor.Value) (map[string]tensor.Value, error) {
	if p.feeds == nil {
		return in, nil
	}
	all := map[string]tensor.Value{}
	maps.Copy(all, in)
	for i, f := range p.feeds {
		name := p.inputs[f.input].name
		if _, given := in[name]; given {
			continue
		}
		zeros, err := p.start(&p.feeds[i], in)
		if err != nil {
			return nil, err
		}
		all[name] = zeros
	}
	return all, nil
}

// start returns the zeros that a fed input starts as.
func (p *program) start(f *feed, in map[string]tensor.Value) (*tensor.Tensor, error) {
	dims := f.firstDims(p.symbols(in))
	if err := p.limit.CheckTensor(f.taken.DType, dims); err != nil {
		return nil, fmt.Errorf("input %q: %w", p.inputs[f.input].name, err)
	}
	return tensor.New(f.taken.DType, dims...), nil
}

// symbols returns the sizes that the caller's inputs give to named dims.
func (p *program) symbols(in map[string]tensor.Value) map[string]int {
	sizes := map[string]int{}
	for i, input := range p.inputs {
		declared := p.slots[input.slot].info
		for _, f := range p.feeds {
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

// roomFor returns the bytes in which a cache of so many can double, so that it is seldom copied.
func roomFor(bytes int) int { return max(bytes, min(2*bytes, math.MaxInt/2)) }

// advance makes a run's result the next one's input.
func (s *programState) advance(i int, result *tensor.Tensor) {
	if !s.plan.feeds[i].grows {
		s.current[i], s.spare[i] = result, s.current[i]
		return
	}
	view := s.current[i]
	moved := view == nil || s.spare[i] != result || view.Pointer() != result.Pointer()
	if size := len(result.Bytes()); moved && result.Capacity() == size { // as from a device, or a step that is bound late
		roomy := tensor.New(tensor.Uint8, roomFor(size))
		roomy.CopyFrom(result)
		result = roomy
	}
	if moved || view.Capacity() != result.Capacity() {
		view = tensor.Wrap(tensor.Uint8, result.Pointer(), []int{result.Capacity()})
	}
	view.Resize(result.DType(), result.Dims()...)
	s.current[i], s.spare[i] = view, result
}
