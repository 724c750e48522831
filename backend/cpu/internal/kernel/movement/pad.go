package movement

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

// padValue is the place of the value among a Pad's inputs.
const padValue = 2

// maxPadPieces bounds the moves that repeat elements, which multiply with each padded axis. Ten axes fit.
const maxPadPieces = 1 << 16

// paddedAxis says what becomes of one axis: kept elements from skipped on land at before.
type paddedAxis struct {
	axis
	before, skipped, kept int
}

func bindPad(op operator.Pad, n *backend.Node) (backend.Step, error) {
	dims := n.In[0].Dims()
	padded := make([]paddedAxis, len(dims))
	for i, a := range denseAxes(n.Out[0].Dims(), dims) {
		padded[i] = paddedAxis{axis: a, kept: dims[i]}
	}
	pads, _ := n.In[1].Ints()
	for i, at := range operator.ListedAxes(n.In[3], len(dims), len(dims)) {
		p, before, after := &padded[at], pads[i], pads[len(pads)/2+i]
		p.before, p.skipped = min(max(before, 0), p.size), max(-before, 0)
		p.kept = max(p.kept-p.skipped+min(after, 0), 0)
	}
	if op.Mode == operator.PadConstant {
		return bindMoves(n, constantPadding(padded)...), nil
	}
	moves := []move{{}}
	for _, p := range padded {
		var longer []move
		pieces := p.pieces(op.Mode)
		if len(pieces)*len(moves) > maxPadPieces {
			return nil, fmt.Errorf("the pads %v cut the result into too many pieces, want at most %d", pads, maxPadPieces)
		}
		for _, piece := range pieces {
			for _, m := range moves {
				longer = append(longer, move{to: m.to + piece.to, from: m.from + piece.from, axes: slices.Concat(m.axes, piece.axes)})
			}
		}
		moves = longer
	}
	return bindMoves(n, moves...), nil
}

// constantPadding peels a slab of the value off each end of each axis in turn, which leaves the input's place.
func constantPadding(padded []paddedAxis) []move {
	var moves []move
	var centre move
	rest := make([]axis, len(padded))
	for i, p := range padded {
		rest[i] = axis{p.size, p.dst, 0}
	}
	for i, p := range padded {
		for _, slab := range [][2]int{{0, p.before}, {p.before + p.kept, p.size}} {
			rest[i].size = slab[1] - slab[0]
			if rest[i].size > 0 {
				moves = append(moves, move{in: padValue, to: centre.to + slab[0]*p.dst, axes: slices.Clone(rest)})
			}
		}
		rest[i].size = p.kept
		centre.to += p.before * p.dst
		centre.from += p.skipped * p.src
		centre.axes = append(centre.axes, axis{p.kept, p.dst, p.src})
	}
	return append(moves, centre)
}

// pieces covers the padded axis with a few even walks over the kept elements.
func (p paddedAxis) pieces(mode operator.PadMode) []move {
	var pieces []move
	// cover adds the walks for places lo to hi, repeated as by the given axis.
	cover := func(lo, hi int, repeat axis) {
		for lo < hi {
			from, step, count := p.source(mode, lo-p.before)
			count = min(count, hi-lo)
			pieces = append(pieces, move{to: lo * p.dst, from: (p.skipped + from) * p.src, axes: []axis{repeat, {count, p.dst, step * p.src}}})
			lo += count
		}
	}
	done := 0
	if period := p.period(mode); period > 0 && p.size > 3*period {
		cover(0, period, axis{p.size / period, period * p.dst, 0})
		done = p.size / period * period
	}
	cover(done, p.size, axis{size: 1})
	return pieces
}

// period returns after how many places the pattern repeats, or 0 if it only repeats the edges.
func (p paddedAxis) period(mode operator.PadMode) int {
	switch {
	case mode == operator.PadEdge || p.kept == 1:
		return 0
	case mode == operator.PadWrap:
		return p.kept
	}
	return 2*p.kept - 2
}

// source returns the kept element that belongs at a place, which counts from
// the first of them, the step to the next, and for how many places that holds.
func (p paddedAxis) source(mode operator.PadMode, place int) (from, step, count int) {
	period := p.period(mode)
	if period > 0 {
		place = (place%period + period) % period
	}
	switch {
	case place < 0:
		return 0, 0, -place
	case place < p.kept:
		return place, 1, p.kept - place
	case period > 0:
		return period - place, -1, period - place
	}
	return p.kept - 1, 0, p.size
}
