package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/tensor"
)

// residents is the inputs and outputs of a run that the caller keeps on devices. A list is empty if there are none.
type residents struct{ in, out []*backend.DeviceTensor }

func (r *residents) reset() {
	clear(r.in)
	clear(r.out)
	r.in, r.out = r.in[:0], r.out[:0]
}

func withResident(list []*backend.DeviceTensor, i, count int, t *backend.DeviceTensor) []*backend.DeviceTensor {
	list = append(list, make([]*backend.DeviceTensor, count-len(list))...)
	list[i] = t
	return list
}

func (r *runner) takeResident(i int, t *backend.DeviceTensor) {
	r.in[i] = backend.Cell{DType: t.DType(), Dims: t.Dims(), Bytes: t.Span().Size, Remote: nonEmpty(t.Span())}
	r.residents.in = withResident(r.residents.in, i, len(r.in), t)
}

func (r *runner) offerResident(i int, t *backend.DeviceTensor) {
	if slices.Contains(r.residents.out, t) {
		return // as with a tensor on the host, the second output gets a new one
	}
	r.residents.out = withResident(r.residents.out, i, len(r.out), t)
}

// fetchResidents downloads the inputs that are needed anywhere but on their own device.
func (r *runner) fetchResidents(in []backend.Cell) error {
	for i, t := range r.residents.in {
		if routes := r.binding.routes; t == nil || routes != nil && routes.takenBy[i] != nil && routes.takenBy[i].Device == t.Device() {
			continue
		}
		fetched, err := t.Download()
		if err != nil {
			return fmt.Errorf("input %q: %w", r.plan.inputs[i].name, err)
		}
		in[i] = backend.Cell{}
		in[i].Point(fetched)
	}
	return nil
}

func (r *runner) residentOutput(i int) *backend.DeviceTensor {
	if len(r.residents.out) == 0 {
		return nil
	}
	return r.residents.out[i]
}

// collectRemote starts to fetch an output that lies on a device, unless the caller wants it there.
func (r *runner) collectRemote(i int, to, from *backend.Cell) error {
	on := r.binding.routes.deviceOf[r.binding.results[i]]
	queue := r.deviceRun.queues[on.index]
	switch t, v := r.residentOutput(i), r.keptOutput(i); {
	case t != nil && t.Device() == on.Device, v != nil && v.inPlace:
		return nil
	case v != nil:
		return queue.Copy(v.nextSpan(), from.Remote)
	}
	if err := to.Allocate(from.DType, from.Dims); err != nil {
		return err
	}
	return queue.StartRead(cellBytes(to), from.Remote)
}

// refill gives t the type of a cell, and then its elements. If those fail it empties t, which would pass for a result.
func refill(t *backend.DeviceTensor, like *backend.Cell, copyElements func() error) error {
	err := t.Resize(like.DType, like.Dims...)
	if err != nil {
		return err
	}
	err = copyElements()
	if err != nil {
		t.Free()
	}
	return err
}

// sendResidents fills the outputs that the caller keeps on devices. Those that were computed elsewhere have reached out.
func (r *runner) sendResidents(out []backend.Cell) error {
	r.deviceRun.delivering = true
	for i, t := range r.residents.out {
		var err error
		switch c := &out[i]; {
		case t == nil:
		case c.Value != nil:
			err = fmt.Errorf("%v cannot lie on a device, want a tensor", c.Value)
		case c.DType == tensor.Undefined:
			result := r.binding.results[i]
			queue, from := r.deviceRun.queues[r.binding.routes.deviceOf[result].index], &r.frame.Cells[result]
			err = refill(t, from, func() error { return queue.Copy(t.Span(), from.Remote) })
		default:
			// The run's work may still be reading t, or fetching c from another device.
			err = cmp.Or(r.deviceRun.wait(), refill(t, c, func() error { return t.Device().Write(t.Span(), cellBytes(c)) }))
		}
		if err != nil {
			return fmt.Errorf("output %q: %w", r.plan.outputs[i].name, err)
		}
	}
	if len(r.residents.out) == 0 {
		return nil
	}
	return r.deviceRun.wait()
}
