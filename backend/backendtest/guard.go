package backendtest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
)

// poison is NaN in every float dtype, and -1 or the largest value in the integers.
const poison = 0xff

func poisoned(size int) []byte { return bytes.Repeat([]byte{poison}, size) }

// guard is a driver that holds work to what it declares. New memory is poisoned. While
// work runs, so is all that lies outside its spans, and that must not change.
type guard struct {
	backend.Driver
	seen  map[*backend.Buffer]bool
	alive []*backend.Buffer
}

func guarded(device *backend.Device) *backend.Device {
	d := backend.NewDevice(&guard{Driver: device.Driver(), seen: map[*backend.Buffer]bool{}})
	used, budget := device.Usage()
	d.SetBudget(budget - used)
	return d
}

// meet poisons the buffers that are new. A driver is not told which buffer it allocates for.
func (g *guard) meet(spans ...backend.Span) error {
	for _, s := range spans {
		if s.Size == 0 {
			continue
		}
		if !slices.Contains(g.alive, s.Buffer) {
			g.alive = append(g.alive, s.Buffer)
		}
		if whole := s.Buffer.Span(); !g.seen[s.Buffer] {
			g.seen[s.Buffer] = true
			if err := g.Driver.Write(whole, poisoned(whole.Size)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Free forgets every buffer until it is used again, since a handle does not say whose it is.
func (g *guard) Free(handle any) {
	g.alive = nil
	g.Driver.Free(handle)
}

func (g *guard) Close() error { return nil }

func (g *guard) Write(to backend.Span, from []byte) error {
	return errors.Join(g.meet(to), g.Driver.Write(to, from))
}

func (g *guard) Read(to []byte, from backend.Span) error {
	return errors.Join(g.meet(from), g.Driver.Read(to, from))
}

func (g *guard) Copy(to, from backend.Span) error {
	return errors.Join(g.meet(to, from), g.Driver.Copy(to, from))
}

func (g *guard) Launch(work backend.Work) error {
	declared := slices.Concat(work.Reads, work.Writes)
	if err := g.meet(declared...); err != nil {
		return err
	}
	before, during := make([][]byte, len(g.alive)), make([][]byte, len(g.alive))
	for i, b := range g.alive {
		before[i], during[i] = make([]byte, b.Span().Size), poisoned(b.Span().Size)
		if err := g.Driver.Read(before[i], b.Span()); err != nil {
			return err
		}
		copySpans(during[i], before[i], b, declared)
		if err := g.Driver.Write(b.Span(), during[i]); err != nil {
			return err
		}
	}
	fault := errors.Join(g.Driver.Launch(work), g.Sync())
	for i, b := range g.alive {
		after := make([]byte, b.Span().Size)
		if err := g.Driver.Read(after, b.Span()); err != nil {
			return errors.Join(fault, err)
		}
		copySpans(before[i], after, b, work.Writes)
		copySpans(during[i], after, b, work.Writes)
		if at := firstDifference(after, during[i]); at >= 0 && fault == nil {
			fault = fmt.Errorf("the work wrote byte %d of a buffer, outside its Writes %v", at, ranges(b, work.Writes))
		}
		fault = errors.Join(fault, g.Driver.Write(b.Span(), before[i]))
	}
	return fault
}

// copySpans copies between two images of a buffer, within the spans that lie in it.
func copySpans(to, from []byte, b *backend.Buffer, spans []backend.Span) {
	for _, r := range ranges(b, spans) {
		copy(to[r[0]:r[1]], from[r[0]:])
	}
}

func ranges(b *backend.Buffer, spans []backend.Span) (found [][2]int) {
	for _, s := range spans {
		if s.Buffer == b {
			found = append(found, [2]int{s.Offset, s.Offset + s.Size})
		}
	}
	return found
}

// firstDifference returns where two slices of one length first differ, or -1.
func firstDifference(a, b []byte) int {
	if bytes.Equal(a, b) {
		return -1
	}
	at := 0
	for a[at] == b[at] {
		at++
	}
	return at
}
