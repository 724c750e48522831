package scheduler

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// controlState is what an If, Loop or Scan keeps between runs.
type controlState struct {
	bodies []*runner
	// results takes the body's outputs on even and odd trips, since one trip's feed the next.
	results [2][]backend.Cell
	stacks  []stack
	stacked int64 // the bytes in the stacks
	// certain is a count of trips that are sure to be made.
	certain, trip int64
	proceed       bool
}

func (r *runner) runControl(s *step, late *lateStep) error {
	if late.controlState == nil {
		late.controlState = &controlState{bodies: lists.Map(s.bodies, func(body *program) *runner { return body.newRunner(r.depth + 1) })}
		r.controls = append(r.controls, late.controlState)
	}
	switch op := s.op.(type) {
	case operator.If:
		return r.runIf(s, late.controlState)
	case operator.Loop:
		return r.runLoop(s, op, late.controlState)
	case operator.Scan:
		return r.runScan(s, op, late.controlState)
	}
	return fmt.Errorf("it has %d bodies, but only If, Loop and Scan may have any", len(s.bodies))
}

// body returns the runner of a body, whose last inputs are the step's inputs from the given one on.
func (r *runner) body(s *step, c *controlState, index, firstInput int) *runner {
	body := c.bodies[index]
	body.frame.Team.Done, body.usage.runAccount = r.frame.Team.Done, r.usage.runAccount
	body.ctx = r.ctx
	passed := s.in[firstInput:]
	for i, slot := range passed {
		body.in[len(body.in)-len(passed)+i] = r.frame.Cells[slot]
	}
	return body
}

// runBody runs a body on the cells in its own list of inputs.
func (r *runner) runBody(out []backend.Cell) error {
	for i, input := range r.plan.inputs {
		if err := conform(&r.in[i], r.plan.slots[input.slot].info.Kind); err != nil {
			return err
		}
	}
	if r.frame.Team.Cancelled() {
		return errCancelled
	}
	return r.runGuarded(r.in, out)
}

// conform puts a value into an optional, or takes it out, where ONNX lets one stand for the other.
func conform(c *backend.Cell, kind operator.Kind) error {
	optional, wrapped := c.Value.(tensor.Optional)
	switch {
	case wrapped == (kind == operator.KindOptional):
	case !wrapped:
		c.Point(tensor.Optional{Value: tensor.Clone(c.Get())})
	case optional.Value == nil:
		return errors.New("an optional is empty, want it to hold a value")
	default:
		c.Point(optional.Value)
	}
	return nil
}

// deliver copies a value to an output of the step, if that is wanted.
func (r *runner) deliver(s *step, out int, from *backend.Cell) error {
	slot := s.out[out]
	if slot == 0 {
		return nil
	}
	if err := copyCell(r.frame, &r.frame.Cells[slot], from); err != nil {
		return err
	}
	return conform(&r.frame.Cells[slot], r.plan.slots[slot].info.Kind)
}

func scalar[T bool | int64](c *backend.Cell, name string) (value T, err error) {
	if c.DType != tensor.DTypeOf[T]() || c.Bytes != c.DType.Size() {
		return value, fmt.Errorf("the %s is %v, want one %v", name, c.Get(), tensor.DTypeOf[T]())
	}
	return *(*T)(c.Data), nil
}

func (r *runner) runIf(s *step, c *controlState) error {
	cells := r.frame.Cells
	holds, err := scalar[bool](&cells[s.in[0]], "condition")
	if err != nil {
		return err
	}
	branch := 1
	if holds {
		branch = 0
	}
	body := r.body(s, c, branch, 1)
	for i, slot := range s.out {
		if slot != 0 {
			body.out[i].Storage = cells[slot].Storage
		}
	}
	if err := body.runBody(body.out); err != nil {
		return err
	}
	for i, slot := range s.out {
		if slot == 0 {
			continue
		}
		cells[slot] = body.out[i]
		if err := conform(&cells[slot], r.plan.slots[slot].info.Kind); err != nil {
			return err
		}
	}
	return nil
}

func (c *controlState) begin(body *runner, stacked int, certain int64) {
	c.stacked, c.certain = 0, certain
	if c.stacks == nil {
		c.results = [2][]backend.Cell{body.out, make([]backend.Cell, len(body.out))}
		c.stacks = make([]stack, stacked)
	}
	for i := range c.stacks {
		c.stacks[i].reset()
	}
}

// runTrip runs the body once, hands its last outputs to the stacks, and returns all of them.
func (c *controlState) runTrip(body *runner) ([]backend.Cell, error) {
	results := c.results[c.trip%2]
	if err := body.runBody(results); err != nil {
		return nil, fmt.Errorf("trip %d: %w", c.trip, err)
	}
	if err := c.push(results[len(results)-len(c.stacks):], body.plan.limit); err != nil {
		return nil, fmt.Errorf("trip %d: %w", c.trip, err)
	}
	return results, body.usage.runAccount.need(body.usage.runAccount.held + c.stacked)
}

// push adds a row to each stack, unless they would pass the limit now or by the trips that are certain.
func (c *controlState) push(rows []backend.Cell, most limits.Allowance) error {
	toCome := 0.0
	for i := range rows {
		c.stacked += rows[i].HeldBytes()
		toCome += float64(rows[i].Bytes) * float64(max(c.certain-c.trip-1, 0))
	}
	err := most.CheckValue("the stacked outputs", c.stacked+int64(min(toCome, math.MaxInt64/2)))
	for i := 0; i < len(rows) && err == nil; i++ {
		err = c.stacks[i].push(&rows[i])
	}
	return err
}

// neverBreaks reports whether a loop's body gives back the condition that it gets, or a constant true.
func neverBreaks(body *program) bool {
	given := body.outputs[0].slot
	constant := body.slots[given].info.Const
	return given == body.inputs[1].slot || constant != nil && constant.DType() == tensor.Bool && constant.Len() == 1 && constant.Bytes()[0] != 0
}

// finish gives the step its outputs: the carried values, and then the stacks.
func (r *runner) finish(s *step, c *controlState, carried []backend.Cell, reversed []bool) error {
	for i := range carried {
		if err := r.deliver(s, i, &carried[i]); err != nil {
			return err
		}
	}
	for i := range c.stacks {
		if slot := s.out[len(carried)+i]; slot != 0 {
			if err := c.stacks[i].drain(&r.frame.Cells[slot], r.plan.slots[slot].info, i < len(reversed) && reversed[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *runner) runLoop(s *step, op operator.Loop, c *controlState) (err error) {
	trips, conditional := int64(math.MaxInt64), s.in[1] != 0
	if s.in[0] != 0 {
		trips, err = scalar[int64](&r.frame.Cells[s.in[0]], "count of trips")
		if err != nil {
			return err
		}
	}
	c.proceed = true
	if conditional {
		c.proceed, err = scalar[bool](&r.frame.Cells[s.in[1]], "condition")
		if err != nil {
			return err
		}
	}
	body := r.body(s, c, 0, 2)
	var certain int64
	if s.in[0] != 0 && neverBreaks(body.plan) {
		certain = trips
	}
	c.begin(body, len(s.out)-op.Carried, certain)
	body.in[0] = backend.Cell{Data: unsafe.Pointer(&c.trip), Bytes: tensor.Int64.Size(), DType: tensor.Int64}
	body.in[1] = backend.Cell{Data: unsafe.Pointer(&c.proceed), Bytes: 1, DType: tensor.Bool}
	carried := body.in[2:][:op.Carried]
	for c.trip = 0; c.trip < trips && c.proceed; c.trip++ {
		results, err := c.runTrip(body)
		if err != nil {
			return err
		}
		copy(carried, results[1:])
		// The specification ignores the body's condition in a loop that only
		// counts, but exporters rely on runtimes that heed it.
		c.proceed, err = scalar[bool](&results[0], "body's condition")
		if err != nil {
			return err
		}
	}
	return r.finish(s, c, carried, nil)
}

func (r *runner) runScan(s *step, op operator.Scan, c *controlState) error {
	body := r.body(s, c, 0, 0)
	carried, cuts, sources := body.in[:op.Carried], body.in[op.Carried:][:op.Scanned], s.in[op.Carried:][:op.Scanned]
	first := &r.frame.Cells[sources[0]]
	for i := range cuts {
		if len(cuts[i].Dims) == 0 || cuts[i].Dims[0] != first.Dims[0] {
			return fmt.Errorf("the scanned inputs are %v and %v, want tensors of one length", first.Get(), cuts[i].Get())
		}
	}
	length := first.Dims[0]
	c.begin(body, len(s.out)-op.Carried, int64(length))
	for c.trip = 0; c.trip < int64(length); c.trip++ {
		for i, slot := range sources {
			source, at := &r.frame.Cells[slot], int(c.trip)
			if i < len(op.ReverseIn) && op.ReverseIn[i] {
				at = length - 1 - at
			}
			size := source.Bytes / length
			cuts[i] = backend.Cell{Data: unsafe.Add(source.Data, at*size), Bytes: size, Dims: source.Dims[1:], DType: source.DType}
		}
		results, err := c.runTrip(body)
		if err != nil {
			return err
		}
		copy(carried, results)
	}
	return r.finish(s, c, carried, op.ReverseOut)
}
