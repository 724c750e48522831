package gpu

import (
	"slices"

	"github.com/tenon/tenon/backend/strided"
	"github.com/tenon/tenon/operator"
)

func bindView(_ operator.Operator, p *plan) { p.View(0, 0, 0) }

// The streams of a move.
const (
	source = iota
	target
	index
)

type move struct {
	runs          runs
	size          int
	limit, stride int
	scatters      bool
}

// moveAlong describes a move of elements of the first input's dtype, 16 bytes at a time where they are neighbours.
func (p *plan) moveAlong(t path) move {
	size, length := p.In[0].DType.Size(), 1
	if axes := t.merged().axes; axes[len(axes)-1].step == (place{1, 1}) {
		length = 16 / size
	}
	return move{runs: p.runs(t, length), size: size}
}

// move copies along a path. If x is absent, it writes zeros.
func (p *plan) move(t path, x, y span) {
	m := p.moveAlong(t)
	p.launchItems(moveProgram, "move", m.runs.count, m, spans{x, absent}, spans{y, absent})
}

type transposition struct {
	planes                 walk
	across, down           divisor
	rows, columns          int
	xStride, yStride, size int
}

// rearrange makes an output of the elements that a walk over the first input visits.
func (p *plan) rearrange(output int, w strided.Walk) {
	const side, worthTiling = 32, 8
	t := path{start: place{w.First}}
	for i, stride := range strided.Dense(w.Sizes) {
		t.axes = append(t.axes, along(w.Sizes[i], w.Steps[i], stride))
	}
	t = t.merged()
	last, size := len(t.axes)-1, p.In[0].DType.Size()
	inner, near := t.axes[last], slices.IndexFunc(t.axes, func(a axis) bool { return a.step[source] == 1 })
	switch {
	case inner.size == 1 || last == 0 && near == 0:
		p.View(output, 0, w.First)
	case near >= 0 && near < last && min(inner.size, t.axes[near].size) >= worthTiling && size <= 4:
		params := transposition{
			rows: int(inner.size), columns: int(t.axes[near].size),
			xStride: inner.step[source], yStride: t.axes[near].step[target], size: size,
		}
		t.axes = slices.Delete(t.axes[:last], near, near+1)
		params.planes = p.walk(t)
		params.across = divisor(ceilDiv(params.columns, side))
		params.down = divisor(ceilDiv(params.rows, side))
		p.launchGroups(moveProgram, "transpose", t.count()*int(params.across*params.down), params, spans{in(0)}, spans{out(output)})
	default:
		p.move(t, in(0), out(output))
	}
}

func bindConcat(op operator.Concat, p *plan) {
	rows, size, inner := p.Out[0].Around(op.Axis)
	at := 0
	for i, part := range p.In {
		width := part.Len() / rows
		p.move(path{place{0, at}, []axis{along(rows, width, size*inner), along(width, 1, 1)}}, in(i), out(0))
		at += width
	}
}

func bindSplit(op operator.Split, p *plan) {
	parts, err := op.Infer(p.In) // outputs that nobody wants have no dims in the node
	p.err = err
	rows, size, inner := p.In[0].Around(op.Axis)
	at := 0
	for i, part := range parts {
		width := part.Len() / rows
		if p.Out[i].Len() > 0 {
			p.rearrange(i, strided.Walk{First: at, Sizes: []int{rows, width}, Steps: []int{size * inner, 1}})
		}
		at += width
	}
}

func bindStrided(op operator.Operator, p *plan) {
	p.rearrange(0, strided.Of(op, p.In, p.Out[0].Dims()))
}

type paddedAxis struct {
	padded               divisor
	before, kept, stride int
}

type padding struct {
	count, size int
	mode        operator.PadMode
	start, rank int
	axes        [maxAxes]paddedAxis // innermost first
}

func bindPad(op operator.Pad, p *plan) {
	dims, y := p.In[0].Dims(), p.Out[0]
	if len(dims) > maxAxes {
		p.decline("the input has %d axes, want at most %d", len(dims), maxAxes)
		return
	}
	params := padding{count: y.Len(), size: y.DType.Size(), mode: op.Mode, rank: len(dims)}
	axes, padded := params.axes[:len(dims)], y.Dims()
	for i, stride := range strided.Dense(dims) {
		axes[i] = paddedAxis{padded: divisor(padded[i]), kept: dims[i], stride: stride}
	}
	pads, _ := p.In[1].Ints()
	for i, at := range operator.ListedAxes(p.In[3], len(dims), len(dims)) {
		a, before, after := &axes[at], pads[i], pads[len(pads)/2+i]
		cropped := min(max(-before, 0), a.kept)
		a.before, a.kept = max(before, 0), max(a.kept-cropped+min(after, 0), 0)
		params.start += cropped * a.stride
		if op.Mode == operator.PadReflect {
			p.limit(4 * a.kept)
		}
	}
	slices.Reverse(axes)
	p.launchItems(moveProgram, "pad", y.Len(), params, spans{in(0), in(2)}, spans{out(0)})
}

type choice struct {
	walk        walk
	count, size int
}

func bindWhere(_ operator.Where, p *plan) {
	y := p.Out[0]
	t := broadcast(y.Dims(), p.In[0].Dims(), p.In[1].Dims(), p.In[2].Dims(), y.Dims())
	p.launchItems(moveProgram, "choose", y.Len(), choice{p.walk(t), y.Len(), y.DType.Size()}, spans{in(0), in(1), in(2)}, spans{out(0)})
}
