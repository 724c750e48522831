package scheduler

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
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
func (p *program) prepareOnDevice(s *step, in []operator.Info, spare, ceiling int64) (*prepared, error) {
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
		ready.device, ready.estimate = s.device, p.estimate(s, ready)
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
func (p *program) passes(s *step, i int) bool {
	return s.in[i] != 0 && p.slots[s.in[i]].remote.Buffer == nil && !slices.Contains(s.shaping, i)
}

func (p *program) estimate(s *step, ready *prepared) int64 {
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
func (p *program) prepareLateOnDevice(s *step, in []operator.Info) (*prepared, error) {
	spare := s.device.spare(nil)
	inner, err := p.prepareOnDevice(s, in, spare, spare-s.stagingPadding())
	switch {
	case err != nil || inner.device == nil:
		return inner, err
	case len(inner.Views) > 0 || !s.forced && operator.Operations(s.op, in, inner.out) < worthCopying*float64(inner.estimate):
		return p.prepareOnHost(s, in, "its dims come from data, and it is too little work to copy for")
	}
	ready := &prepared{in: in, out: inner.out, dims: inner.dims, kernel: inner.kernel}
	if !inner.idle() {
		s.device.claim(nil, inner.estimate+s.stagingPadding())
		ready.own = func(f frame) error { return p.runStaged(s, inner, f) }
	}
	return ready, nil
}

// stagingPadding is the room to align each of a step's values, its scratch and its fault.
func (s *step) stagingPadding() int64 { return int64(len(s.in)+len(s.out)+2) * deviceAlign }

// runStaged runs one step on its device, from the host's memory and back.
func (p *program) runStaged(s *step, ready *prepared, host frame) error {
	buffer := s.device.NewBuffer(int(ready.estimate + s.stagingPadding()))
	defer buffer.Free()
	queue := s.device.Borrow()
	defer queue.Return()
	next := 0
	take := func(size int) backend.Span {
		span := buffer.Span().Part(next, size)
		next += alignForDevice(size)
		return nonEmpty(span)
	}
	f := p.newFrame()
	f.Queue = queue
	f.RemoteScratch = take(ready.Scratch)
	f.Fault = take(faultBytes)
	var fault [faultBytes]byte
	err := queue.Write(f.Fault, fault[:])
	f.Cells = make([]backend.Cell, 1)
	add := func(c backend.Cell) int32 {
		f.Cells = append(f.Cells, backend.Cell{Dims: c.Dims, DType: c.DType, Remote: c.Remote})
		return int32(len(f.Cells) - 1)
	}
	for i, slot := range host.In {
		c := host.Cells[slot]
		if p.passes(s, i) {
			c.Remote = take(c.Bytes)
			err = errors.Join(err, queue.Write(c.Remote, cellBytes(&c)))
		}
		f.In = append(f.In, add(c))
	}
	for _, slot := range host.Out {
		c := host.Cells[slot]
		c.Remote = take(c.Bytes)
		f.Out = append(f.Out, add(c))
	}
	if err == nil {
		err = ready.call(f)
	}
	for i := 0; i < len(host.Out) && err == nil; i++ {
		err = queue.Read(cellBytes(&host.Cells[host.Out[i]]), f.Cells[f.Out[i]].Remote)
	}
	if err != nil || ready.Explain == nil {
		return err
	}
	if err := queue.Read(fault[:], f.Fault); err != nil {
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

func cellBytes(c *backend.Cell) []byte { return unsafe.Slice((*byte)(c.Data), c.Bytes) }
