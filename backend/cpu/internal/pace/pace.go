// Package pace keeps a kernel's long loops and large tables within what a run allows.
//
// A parallel loop notices cancellation between its chunks. Work that cannot be cut into
// chunks counts its time with a [Pacer], which leaves the step by a panic that the scheduler expects.
package pace

import (
	"unsafe"

	"context"
	"iter"

	"github.com/tenon/tenon/backend"
)

// interval is the nanoseconds of work between two looks at the run.
const interval = 100_000

// Pacer counts the work of one goroutine.
type Pacer struct {
	frame *backend.Frame
	spent int
}

// Of returns a pacer for a step. With no frame, it never stops.
func Of(f *backend.Frame) Pacer { return Pacer{frame: f} }

// Spend counts about so many nanoseconds. It does not return if the run has been cancelled.
func (p *Pacer) Spend(nanoseconds int) {
	p.spent += nanoseconds
	if p.spent >= interval {
		p.look()
	}
}

//go:noinline
func (p *Pacer) look() {
	p.spent = 0
	if p.frame != nil && p.frame.Cancelled() {
		panic(context.Canceled)
	}
}

// Spans cuts items 0 to count, which each take about so many nanoseconds, into runs between which the step may end.
func (p *Pacer) Spans(count, nanoseconds int) iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		for lo := 0; lo < count; {
			hi := p.next(lo, count, nanoseconds)
			if !yield(lo, hi) {
				return
			}
			lo = hi
		}
	}
}

func (p *Pacer) next(lo, count, nanoseconds int) (hi int) {
	size := count - lo
	if size > interval || nanoseconds > interval || int64(size)*int64(nanoseconds) > interval {
		size = min(size, interval/max(nanoseconds, 1)+1)
	}
	p.Spend(size * nanoseconds)
	return lo + size
}

// MapBytes returns about the size of a map with so many entries, whose table is from 7/16 to 7/8 full.
func MapBytes[K comparable, V any](entries int) int {
	var slot struct {
		key   K
		value V
	}
	return 2 * entries * int(unsafe.Sizeof(slot))
}
