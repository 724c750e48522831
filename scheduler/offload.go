package scheduler

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/link"
	"github.com/tenon/tenon/internal/unseal"
	"github.com/tenon/tenon/operator"
)

const (
	// deviceAlign suits every device's widest loads.
	deviceAlign = 256
	faultBytes  = 16
	// worthCopying is the operations for each byte at which a late step repays its copies.
	worthCopying = 8
)

func alignForDevice(size int) int { return (size + deviceAlign - 1) &^ (deviceAlign - 1) }

// prepareOnDevice binds a step on its device, or on the host if the device declines
// these dims, or the step's inputs, outputs and scratch would take more than spare or ceiling bytes.
func (p *Plan) prepareOnDevice(s *step, in []operator.Info, spare, ceiling int64) (*prepared, error) {
	ready, err := p.prepare(s, in)
	var why string
	switch {
	case errors.Is(err, backend.ErrDeclined):
		why = s.backend + ": " + err.Error()
	case err != nil:
		return nil, err
	case !ready.fitsArena():
		why = "its dims depend on data"
	default:
		ready.site, ready.estimate = s.site, p.estimate(s, ready)
		if s.forced || ready.estimate <= min(spare, ceiling) {
			return ready, nil
		}
		why = fmt.Sprintf("it needs %d bytes, and %s has %d for all of a run", ready.estimate, s.backend, spare)
	}
	if s.forced {
		return nil, forcedError(s.backend, why)
	}
	return p.prepareOnHost(s, in, why)
}

// passes reports whether input i must be brought to the step's device in each run.
func (p *Plan) passes(s *step, i int) bool {
	return s.in[i] != 0 && p.slots[s.in[i]].remote.Buffer == nil && !slices.Contains(s.shaping, i)
}

func (p *Plan) estimate(s *step, ready *prepared) int64 {
	total := int64(ready.Scratch)
	for i, info := range ready.in {
		if p.passes(s, i) {
			total += bytesOf(info)
		}
	}
	for _, info := range ready.out {
		total += bytesOf(info)
	}
	return total
}

// prepareLateOnDevice binds a step whose dims came from data. Its values lie on
// the host, so it uses the device only if its work outweighs their copies.
func (p *Plan) prepareLateOnDevice(s *step, in []operator.Info) (*prepared, error) {
	spare := s.site.spare(nil)
	inner, err := p.prepareOnDevice(s, in, spare, spare-s.stagingPadding())
	switch {
	case err != nil || inner.site == nil:
		return inner, err
	case len(inner.Views) > 0 || !s.forced && operator.Operations(s.op, in, inner.out) < worthCopying*float64(inner.estimate):
		return p.prepareOnHost(s, in, "its dims come from data, and it is too little work to copy for")
	}
	ready := &prepared{in: in, out: inner.out, dims: inner.dims, kernel: inner.kernel}
	if inner.run != nil {
		s.site.claim(nil, inner.estimate+s.stagingPadding())
		ready.run = func(f *backend.Frame) error { return p.runStaged(s, inner, unseal.Frame(f)) }
	}
	return ready, nil
}

// stagingPadding is the room to align each of a step's values, its scratch and its fault.
func (s *step) stagingPadding() int64 { return int64(len(s.in)+len(s.out)+2) * deviceAlign }

// runStaged runs one step on its device, from the host's memory and back.
func (p *Plan) runStaged(s *step, ready *prepared, host *link.Frame) error {
	buffer := s.site.NewBuffer(int(ready.estimate + s.stagingPadding()))
	defer buffer.Free()
	queue := s.site.Borrow()
	defer queue.Return()
	next := 0
	take := func(size int) link.Remote {
		span := buffer.Span().Part(next, size)
		next += alignForDevice(size)
		return remoteOf(span)
	}
	f := new(backend.Frame)
	state := unseal.Frame(f)
	state.Queue, state.Seeds, state.RemoteScratch, state.Fault = queue, host.Seeds, take(ready.Scratch), take(faultBytes)
	var fault [faultBytes]byte
	err := queue.Write(spanOf(state.Fault), fault[:])
	state.Cells = make([]link.Cell, 1)
	add := func(c link.Cell) int32 {
		state.Cells = append(state.Cells, link.Cell{Dims: c.Dims, DType: c.DType, Remote: c.Remote})
		return int32(len(state.Cells) - 1)
	}
	for i, slot := range host.In {
		c := host.Cells[slot]
		if p.passes(s, i) {
			c.Remote = take(c.Bytes)
			err = errors.Join(err, queue.Write(spanOf(c.Remote), cellBytes(&c)))
		}
		state.In = append(state.In, add(c))
	}
	for _, slot := range host.Out {
		c := host.Cells[slot]
		c.Remote = take(c.Bytes)
		state.Out = append(state.Out, add(c))
	}
	if err == nil {
		err = ready.run(f)
	}
	for i := 0; i < len(host.Out) && err == nil; i++ {
		err = queue.Read(cellBytes(&host.Cells[host.Out[i]]), spanOf(state.Cells[state.Out[i]].Remote))
	}
	if err != nil || ready.Explain == nil {
		return err
	}
	if err := queue.Read(fault[:], spanOf(state.Fault)); err != nil {
		return err
	}
	return ready.explainFault(fault[:])
}

// explainFault returns the error that a step's work has reported in a fault span, if any.
func (ready *prepared) explainFault(report []byte) error {
	if binary.NativeEndian.Uint64(report) == 0 {
		return nil
	}
	return ready.Explain(int64(binary.NativeEndian.Uint64(report[8:])))
}

func cellBytes(c *link.Cell) []byte { return unsafe.Slice((*byte)(c.Data), c.Bytes) }
