package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler/internal/account"
	"github.com/tenon/tenon/tensor"
)

func quote(s string) string { return strconv.Quote(s) }

// runOnce runs a program with feedback as a new state does.
func (p *program) runOnce(ctx context.Context, in, out map[string]tensor.Value) error {
	if p.feeds != nil {
		return p.newHostState().step(ctx, in, out)
	}
	return p.run(ctx, in, out, nil)
}

func (p *program) run(ctx context.Context, in, out map[string]tensor.Value, state *kept) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if p.closed {
		return ErrClosed
	}
	var granted int64
	for {
		err := p.attempt(ctx, in, out, state, &granted)
		if err == nil {
			return nil
		}
		if granted > 0 { // no runner has taken them over
			p.account.Add(limits.Usage{Arenas: -granted})
		}
		need, short := errors.AsType[*account.Shortfall](err)
		if !short {
			return err
		}
		granted, err = p.account.Await(ctx, *need)
		if err != nil {
			return err
		}
	}
}

func (p *program) attempt(ctx context.Context, in, out map[string]tensor.Value, state *kept, granted *int64) error {
	if p.devices != nil {
		return p.runSharing(ctx, in, out, state, granted)
	}
	r := p.borrow(granted)
	defer p.giveBack(r)
	return p.runOn(ctx, r, in, out)
}

func (p *program) runOn(ctx context.Context, r *runner, in, out map[string]tensor.Value) error {
	err := r.enter(ctx, in, out)
	if err == nil {
		pool.Begin()
		err = r.runGuarded(r.in, r.out)
		pool.End()
	}
	return r.leave(ctx, out, err)
}

// enter takes the caller's values.
func (r *runner) enter(ctx context.Context, in, out map[string]tensor.Value) error {
	if err := r.plan.readInputs(r, in); err != nil {
		return err
	}
	r.plan.offerOutputs(r, out)
	r.ctx, r.frame.Team.Done = ctx, ctx.Done()
	return nil
}

// leave gives the caller the outputs or the error of a run, and lets go of its values.
func (r *runner) leave(ctx context.Context, out map[string]tensor.Value, err error) error {
	if err == nil {
		r.plan.writeOutputs(r, out)
	} else if errors.Is(err, errCancelled) || ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil && r.current != nil {
		// A step that was refused may have left memory that no account has.
		_, past := errors.AsType[*limits.Error](err)
		_, short := errors.AsType[*account.Shortfall](err)
		r.spoiled = past || short
	}
	r.forget()
	clear(r.out)
	r.residents.reset()
	return err
}

func (p *program) readInputs(r *runner, in map[string]tensor.Value) error {
	found := 0
	var fault error
	for i, input := range p.inputs {
		want := &p.slots[input.slot].info
		v, ok := in[input.name]
		if ok {
			found++
		}
		if input.unused && !ok {
			continue
		}
		if _, wrapped := v.(tensor.Optional); want.Kind == operator.KindOptional && !wrapped {
			v = tensor.Optional{Value: v}
		}
		if onDevice, ok := v.(*keptValue); ok {
			r.in[i] = onDevice.cell
		} else if got := inputMisfit(v, want); got != "" && fault == nil {
			fault = &graph.InputError{Name: input.name, Got: got, Want: asDeclared(*want)}
		} else if resident, ok := v.(*backend.DeviceTensor); ok && got == "" {
			r.takeResident(i, resident)
		} else if got == "" {
			r.in[i].Point(v)
		}
	}
	if found < len(in) {
		return p.unknownInput(in)
	}
	if fault == nil && p.branch != nil {
		return p.checkBranch(in)
	}
	return fault
}

// asDeclared shows an input's type as its file does, without the numbers that tell its unnamed dims apart.
func asDeclared(info operator.Info) string {
	info.Shape = slices.Clone(info.Shape)
	for i, d := range info.Shape {
		if name, _ := d.Name(); strings.HasPrefix(name, "?") {
			info.Shape[i] = tensor.Unknown()
		}
	}
	return info.String()
}

func (p *program) unknownInput(in map[string]tensor.Value) error {
	names := lists.Map(p.inputs, func(input port) string { return quote(input.name) })
	unknown := slices.DeleteFunc(slices.Collect(maps.Keys(in)), func(name string) bool { return slices.Contains(names, quote(name)) })
	want := "one of " + strings.Join(names, ", ")
	if len(names) == 0 {
		want = "no inputs"
	}
	return &graph.InputError{Name: slices.Min(unknown), Got: "a name that the model does not have", Want: want}
}

// inputMisfit is misfit that admits a tensor on a device.
func inputMisfit(v tensor.Value, want *operator.Info) string {
	resident, ok := v.(*backend.DeviceTensor)
	switch {
	case !ok:
		return misfit(v, want)
	case resident != nil && want.Kind == operator.KindTensor && resident.DType() == want.DType:
		return ""
	}
	return resident.String()
}

// misfit describes v if its kind or a dtype is not what is wanted, and else returns "".
func misfit(v tensor.Value, want *operator.Info) string {
	var fits bool
	switch v := v.(type) {
	case nil:
		return "nothing"
	case *tensor.Tensor:
		if v == nil {
			return "a nil tensor"
		}
		if v.Err() != nil {
			return "a faulty tensor (" + v.Err().Error() + ")"
		}
		fits = want.Kind == operator.KindTensor && v.DType() == want.DType
	case tensor.Optional:
		fits = want.Kind == operator.KindOptional && (v.Value == nil || misfit(v.Value, want.Elem) == "")
	case tensor.Sequence:
		fits = want.Kind == operator.KindSequence
		for i := 0; fits && i < len(v.Items); i++ {
			if got := misfit(v.Items[i], want.Elem); got != "" {
				return fmt.Sprintf("a sequence whose item %d is %s", i, got)
			}
		}
	case tensor.Map:
		if v.Keys == nil || v.Values == nil || v.Keys.Err() != nil || v.Keys.Len() != v.Values.Len() {
			return "a map without one value for each key"
		}
		fits = want.Kind == operator.KindMap && v.Keys.DType() == want.DType && misfit(v.Values, want.Elem) == ""
	default:
		return fmt.Sprintf("a %T", v)
	}
	if fits {
		return ""
	}
	return v.String()
}

func mayFit(dims []int, want operator.Info) bool {
	return slices.EqualFunc(dims, want.Shape, func(size int, d tensor.Dim) bool { return !operator.Differ(d, tensor.Fixed(size)) })
}

// checkDims compares the dims of input tensors with those that the graph declares.
func (p *program) checkDims(in []backend.Cell) error {
	type sighting struct {
		size  int
		input string
	}
	symbols := map[string]sighting{}
	var disagreement error
	for i, input := range p.inputs {
		want, dims := p.slots[input.slot].info, in[i].Dims
		if !want.Ranked() || in[i].DType == tensor.Undefined {
			continue
		}
		if !mayFit(dims, want) {
			return &graph.InputError{Name: input.name, Got: describe(&in[i], want).String(), Want: asDeclared(want)}
		}
		for axis, d := range want.Shape {
			name, named := d.Name()
			if first, seen := symbols[name]; named && !seen {
				symbols[name] = sighting{dims[axis], input.name}
			} else if named && first.size != dims[axis] && disagreement == nil {
				disagreement = &graph.InputError{
					Name: input.name, Got: describe(&in[i], want).String(), Symbol: name,
					Want: fmt.Sprintf("%v with %s = %d, as in input %q", asDeclared(want), name, first.size, first.input),
				}
			}
		}
	}
	return disagreement
}

// checkRanks refuses a carried value whose rank is not the one that a body was compiled for.
func (p *program) checkRanks(in []backend.Cell) error {
	for i, input := range p.inputs {
		if want := p.slots[input.slot].info; !input.unused && want.Ranked() && want.Rank() != len(in[i].Dims) {
			return fmt.Errorf("the body's input %q is %v, want it to keep rank %d", input.name, in[i].Get(), want.Rank())
		}
	}
	return nil
}

// maxReused is the most inputs and outputs for which outputs are reused: each is compared with all the others.
const maxReused = 4096

func (p *program) offerOutputs(r *runner, out map[string]tensor.Value) {
	for i, output := range p.outputs {
		t, _ := out[output.name].(*tensor.Tensor)
		if t == nil {
			if resident, _ := out[output.name].(*backend.DeviceTensor); resident != nil {
				r.offerResident(i, resident)
			}
			continue
		}
		offer := &r.out[i]
		offer.Point(t)
		offer.Storage = t
		if !output.grows && (len(r.in)+len(r.out) > maxReused || overlaps(offer, r.in) || overlaps(offer, r.out[:i])) {
			*offer = backend.Cell{}
		}
	}
}

// overlaps reports whether writing to the storage of c could change one of the others.
func overlaps(c *backend.Cell, others []backend.Cell) bool {
	start, size := uintptr(c.Data), uintptr(c.Storage.Capacity())
	for i := range others {
		other := &others[i]
		if other.Value != nil && overlapsValue(c, other.Value) {
			return true
		}
		if other.Storage == c.Storage || len(c.Dims) > 0 && len(other.Dims) > 0 && &other.Dims[0] == &c.Dims[0] {
			return true
		}
		otherSize := other.Bytes
		if other.Storage != nil {
			otherSize = other.Storage.Capacity()
		}
		if start < uintptr(other.Data)+uintptr(otherSize) && uintptr(other.Data) < start+size {
			return true
		}
	}
	return false
}

// overlapsValue is overlaps for the tensors that a value holds.
func overlapsValue(c *backend.Cell, v tensor.Value) bool {
	switch v := v.(type) {
	case *tensor.Tensor:
		var held [1]backend.Cell
		held[0].Point(v)
		return overlaps(c, held[:])
	case tensor.Optional:
		return overlapsValue(c, v.Value)
	case tensor.Map:
		return overlapsValue(c, v.Keys) || overlapsValue(c, v.Values)
	case tensor.Sequence:
		return slices.ContainsFunc(v.Items, func(item tensor.Value) bool { return overlapsValue(c, item) })
	}
	return false
}

func (p *program) writeOutputs(r *runner, out map[string]tensor.Value) {
	cells := r.out
	for i, output := range p.outputs {
		if container := cells[i].Value; container != nil {
			out[output.name] = tensor.Clone(container) // it may hold inputs or constants
		} else if r.residentOutput(i) == nil {
			out[output.name] = cells[i].Storage
		}
	}
}
