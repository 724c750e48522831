package scheduler

import (
	"errors"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

var errNotOpen = errors.New("the dims do not follow the length")

// opener makes the open binding of a growth. It infers dims with the length as a symbol, and accepts only those that are
// linear in it. What a step asks of such dims holds throughout the range if it holds at both ends, where it is checked.
type opener struct {
	*program
	*growth
	length tensor.Dim
}

// bindOpen gives g its binding, and reports whether it could. It drops any failure: a run that has the fault finds it again.
func (p *program) bindOpen(g *growth, earlier *binding, team *pool.Team) (bound bool) {
	defer func() { _ = recover() }()
	// Symbols are not negative, so this tells inference both ends of the range, and a Slice of a long table has plain dims.
	o := opener{p, g, tensor.Symbol("length").Min(tensor.Fixed(g.longest - g.shortest)).Add(tensor.Fixed(g.shortest))}
	b, err := o.bind(earlier, team)
	const spare = 1 << 20
	if err != nil || b.arenaBytes+b.scratchBytes > 4*(earlier.arenaBytes+earlier.scratchBytes)+spare {
		return false
	}
	g.binding, b.growth = b, g
	return true
}

func (o opener) bind(earlier *binding, team *pool.Team) (*binding, error) {
	shortest, longest := o.inputsAt(o.shortest), o.inputsAt(o.longest)
	if err := errors.Join(o.checkDims(shortest), o.checkDims(longest), o.checkAssumptions(shortest), o.checkAssumptions(longest)); err != nil {
		return nil, err
	}
	b := &binding{prepared: make([]*prepared, len(o.steps))}
	infos := o.startInfos(longest) // as they are for the longest run
	symbolic := slices.Clone(infos)
	for i, input := range o.inputs {
		shape := slices.Clone(symbolic[input.slot].Shape)
		for axis := range shape {
			if shortest[i].Dims[axis] != longest[i].Dims[axis] {
				shape[axis] = o.length.Add(tensor.Fixed(longest[i].Dims[axis] - o.longest))
			}
		}
		symbolic[input.slot].Shape = shape
	}
	for i, s := range o.steps {
		ready, out, err := o.bindStep(s, symbolic, infos, earlier.prepared[i], team.Done)
		if err != nil || ready == nil || !ready.fitsArena() || team.Cancelled() {
			return nil, errNotOpen
		}
		b.prepared[i] = ready
		for at, slot := range s.out {
			symbolic[slot], infos[slot] = out[at], ready.out[at]
		}
	}
	if err := o.complete(b, infos); err != nil {
		return nil, err
	}
	o.values = nil
	for slot, info := range symbolic {
		if !isOpen(info) {
			continue
		}
		v := openValue{slot: int32(slot), elementBytes: info.DType.Size(), output: slices.Contains(b.results, int32(slot))}
		for _, d := range info.Shape {
			l, _ := o.linearOf(d)
			v.dims = append(v.dims, l)
		}
		if v.output {
			b.plannedBytes -= int64(b.cells[slot].Bytes) // each run counts what it has
		}
		o.values = append(o.values, v)
	}
	return b, nil
}

// bindStep prepares s for all lengths, and describes its outputs in terms of the length.
func (o opener) bindStep(s *step, symbolic, infos []operator.Info, before *prepared, done <-chan struct{}) (*prepared, []operator.Info, error) {
	in := lists.Pick(symbolic, s.in)
	if s.bodies != nil || !slices.ContainsFunc(in, varies) {
		ready, err := o.program.bindStep(s, infos, before, 0, done)
		if ready == nil {
			return nil, nil, err
		}
		return ready, ready.out, err
	}
	if ready := s.followed(in); ready != nil {
		return ready, ready.out, nil
	}
	out, err := s.infer(in)
	if err != nil {
		return nil, nil, err
	}
	for i, info := range out {
		if info.Present() && !info.Ranked() || slices.ContainsFunc(info.Shape, o.isIrregular) {
			return nil, nil, errNotOpen
		}
		if slices.ContainsFunc(info.Values, o.isIrregular) {
			out[i].Values = nil
		}
	}
	ready, err := o.prepareOpen(&openStep{s, in, out})
	return ready, out, err
}

func isOpen(info operator.Info) bool { return info.Ranked() && !info.Sized() }

// varies reports whether the dims or the known contents of a value follow the length.
func varies(info operator.Info) bool { return isOpen(info) || info.Const == nil && info.Values != nil }

func (o opener) sizeAt(d tensor.Dim, length int) int {
	size, _ := d.Eval(func(string) (int, bool) { return length - o.shortest, true })
	return size
}

func (o opener) linearOf(d tensor.Dim) (linear, bool) {
	first := o.sizeAt(d, o.shortest)
	l := linear{slope: o.sizeAt(d, o.shortest+1) - first}
	l.base = first - l.slope*o.shortest
	return l, d.Same(o.length.Mul(tensor.Fixed(l.slope)).Add(tensor.Fixed(l.base)))
}

func (o opener) isIrregular(d tensor.Dim) bool {
	_, ok := o.linearOf(d)
	return !ok
}

// openStep is a step, with its values in terms of the length.
type openStep struct {
	*step
	in, out []operator.Info
}

// prepareAt binds a step for one length.
func (o opener) prepareAt(s *openStep, length int) (*prepared, error) {
	at := func(dims []tensor.Dim) tensor.Shape {
		return lists.Map(dims, func(d tensor.Dim) tensor.Dim { return tensor.Fixed(o.sizeAt(d, length)) })
	}
	in := slices.Clone(s.in)
	for i, info := range in {
		if !varies(info) {
			continue
		}
		in[i] = operator.Tensor(info.DType, at(info.Shape)...)
		if info.Values != nil && slices.Contains(s.shaping, i) {
			in[i].Values = at(info.Values)
			in[i].Const = rewrite.KnownContents(in[i])
		}
	}
	if slices.ContainsFunc(s.shaping, func(i int) bool { return in[i].Const == nil }) {
		return nil, errNotOpen
	}
	ready, err := o.prepare(s.step, in)
	if err != nil {
		return nil, err
	}
	for i, info := range s.out {
		if !slices.Equal(ready.out[i].Shape, at(info.Shape)) {
			return nil, errNotOpen
		}
		for _, d := range info.Shape {
			if _, fixed := d.Int(); !fixed && o.sizeAt(d, length) < shortestOpen {
				return nil, errNotOpen
			}
		}
		ready.out[i].Values = nil
	}
	return ready, nil
}

// prepareOpen binds a step for the longest run, in a way that serves the others too.
func (o opener) prepareOpen(s *openStep) (*prepared, error) {
	shortest, err := o.prepareAt(s, o.shortest)
	if err != nil {
		return nil, err
	}
	ready, err := o.prepareAt(s, o.longest)
	if err != nil {
		return nil, err
	}
	ready.InPlace, ready.Parts = nil, nil
	if s.isViewThroughout(shortest, ready) || ready.Views == nil && s.isAdaptedTo(&ready.Requests) {
		return ready, nil
	}
	if !o.fed {
		return nil, errNotOpen // the lengths may well repeat, and a binding for each is then faster
	}
	ready.Views, ready.run = nil, nil
	if pieces := o.cut(s); pieces != nil {
		ready.own, ready.Scratch = pieces.run, pieces.scratch
		return ready, nil
	}
	planned := ready.Scratch
	ready.own = func(f frame) error { return o.runAnew(s, planned, f) }
	return ready, nil
}

// isViewThroughout reports whether the step has nothing to compute, and its outputs lie in the same places at all lengths.
func (s *openStep) isViewThroughout(shortest, longest *prepared) bool {
	if !shortest.idle() || !longest.idle() || !slices.Equal(shortest.Views, longest.Views) {
		return false
	}
	// A view that grows faster than its source could pass for all of it in the layout.
	return !slices.ContainsFunc(longest.Views, func(v backend.Alias) bool {
		left := func(ready *prepared) int { return ready.in[v.In].Len() - ready.out[v.Out].Len() }
		return s.in[v.In].Const == nil && left(longest) < left(shortest)
	})
}

// isAdaptedTo reports whether the kernel reads all that varies from its frame.
func (s *openStep) isAdaptedTo(requests *backend.Requests) bool {
	for i, info := range s.in {
		for axis, d := range info.Shape {
			if _, fixed := d.Int(); !fixed && !slices.Contains(requests.AnyLength, backend.InputAxis{In: i, Axis: axis}) {
				return false
			}
		}
		if varies(info) && slices.Contains(s.shaping, i) && !slices.Contains(requests.AnyContents, i) {
			return false
		}
	}
	return true
}

// runAnew binds a step for this run alone.
func (o opener) runAnew(s *openStep, plannedScratch int, f frame) error {
	ready, err := o.prepareAt(s, f.length)
	if err != nil {
		return err
	}
	if ready.Scratch > plannedScratch {
		var scratch block
		defer scratch.free()
		scratch.reserve(ready.Scratch, o.allocate)
		planned := f.Scratch
		defer func() { f.Scratch = planned }()
		f.Scratch = scratch.data
	}
	return ready.fill(f)
}
