package reduce

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

// stripWidth is the most columns that one item of work takes.
const stripWidth = 256

// layout is a tensor seen around one axis.
type layout struct{ outer, size, inner int }

func around(x operator.Info, axis int) layout {
	outer, size, inner := x.Around(axis)
	return layout{outer, size, inner}
}

// strip is some neighbouring columns, from top to bottom.
type strip struct{ outer, col, width int }

func (l layout) stripsAcross() int { return (l.inner + stripWidth - 1) / stripWidth }

func (l layout) strip(item int) strip {
	across := l.stripsAcross()
	col := item % across * stripWidth
	return strip{item / across, col, min(stripWidth, l.inner-col)}
}

// top returns where the strip starts.
func (l layout) top(s strip) int { return s.outer*l.size*l.inner + s.col }

// overStrips returns a step that gives body each strip. An element takes about cost nanoseconds.
func (l layout) overStrips(cost float64, body func(f *backend.Frame, worker int, s strip)) backend.Step {
	elements := float64(l.size) * float64(min(l.inner, stripWidth))
	return backend.Split(l.outer*l.stripsAcross(), 10+cost*elements, func(f *backend.Frame, worker, lo, hi int) {
		for item := lo; item < hi; item++ {
			body(f, worker, l.strip(item))
		}
	})
}

// A batch is some neighbouring rows that stay in the first cache from one micro-kernel to the next.
const (
	batchElements = 4096
	batchRows     = 128
)

// overBatches returns a step that gives body each batch of a layout whose inner is 1.
func (l layout) overBatches(cost float64, body func(f *backend.Frame, worker, first, rows int)) backend.Step {
	rows := min(max(batchElements/l.size, 1), batchRows)
	return backend.Split(l.outer, 5+cost*float64(l.size), func(f *backend.Frame, worker, lo, hi int) {
		for ; lo < hi; lo += rows {
			body(f, worker, lo, min(rows, hi-lo))
		}
	})
}
