package gpu

import "slices"

const (
	streams = 4
	maxAxes = 6
)

// place is an index into each of several tensors, which are called streams.
type place [streams]int

// axis is a count of steps through each stream.
type axis struct {
	size divisor
	step place
}

// path is a walk of any rank, with its outermost axis first.
type path struct {
	start place
	axes  []axis
}

// broadcast returns the path over dims, along which each stream is a dense tensor that broadcasts to them.
func broadcast(dims []int, tensors ...[]int) path {
	axes := make([]axis, len(dims))
	for i, size := range dims {
		axes[i].size = divisor(size)
	}
	for s, own := range tensors {
		stride := 1
		for i, size := range slices.Backward(own) {
			if size != 1 {
				axes[len(dims)-len(own)+i].step[s] = stride
			}
			stride *= size
		}
	}
	return path{axes: axes}
}

func along(size int, steps ...int) axis {
	a := axis{size: divisor(size)}
	copy(a.step[:], steps)
	return a
}

func (t path) count() int {
	count := 1
	for _, a := range t.axes {
		count *= int(a.size)
	}
	return count
}

// merged returns the same path in as few axes as it can have, but at least one.
func (t path) merged() path {
	axes := []axis{{size: 1}}
	for _, a := range t.axes {
		last, whole := &axes[len(axes)-1], a.step
		for s := range whole {
			whole[s] *= int(a.size)
		}
		switch {
		case a.size == 1:
		case last.size == 1 || last.step == whole:
			*last = axis{last.size * a.size, a.step}
		default:
			axes = append(axes, a)
		}
	}
	return path{t.start, axes}
}

// walk turns the number of an item into a place.
type walk struct {
	rank  int
	start place
	axes  [maxAxes]axis // innermost first
}

func (p *plan) walk(t path) walk {
	axes := t.merged().axes
	if len(axes) > maxAxes {
		p.decline("%d axes cannot be merged, want at most %d", len(axes), maxAxes)
	}
	slices.Reverse(axes)
	w := walk{start: t.start}
	w.rank = copy(w.axes[:], axes)
	return w
}

// runs is a walk whose items are up to length neighbours along an innermost axis of some width.
type runs struct {
	walk                 walk
	count, length, width int
	step                 place
}

// runs needs the path's last stream for itself.
func (p *plan) runs(t path, length int) runs {
	t = t.merged()
	inner := &t.axes[len(t.axes)-1]
	r := runs{length: length, width: int(inner.size), step: inner.step}
	inner.size, inner.step[streams-1] = divisor(ceilDiv(r.width, length)), 1
	for s := range inner.step {
		inner.step[s] *= length
	}
	r.walk, r.count = p.walk(t), t.count()
	return r
}
