package gpu

import (
	"cmp"

	"github.com/tenon/tenon/operator"
)

// lines is the rows along one axis of the first input.
type lines struct {
	team        team
	stride      divisor
	rows, width int
	narrow      bool
}

func (p *plan) lines(outer, width, inner int) (l lines, groups int) {
	l = lines{stride: divisor(inner), rows: outer * inner, width: width, narrow: narrow(p.In[0])}
	l.team, groups = p.team(l.rows, width, inner == 1)
	return l, groups
}

type softmax struct {
	lines     lines
	logarithm bool
}

func (p *plan) softmax(axis int, logarithm bool) {
	l, groups := p.lines(p.In[0].Around(axis))
	p.InPlace(0, 0)
	p.launchGroups(p.catalog.rows, "softmax", groups, softmax{l, logarithm}, spans{in(0)}, spans{out(0)})
}

type extremum struct {
	lines lines
	how   combination
	last  bool
}

func (p *plan) findExtremum(op operator.ArgMax, how combination) {
	const exactInFloat32 = 1 << 24
	l, groups := p.lines(p.In[0].Around(op.Axis))
	if l.width == 0 || l.width > exactInFloat32 {
		p.decline("the axis has %d elements, want 1 to %d", l.width, exactInFloat32)
	}
	p.launchGroups(p.catalog.rows, "find_extremum", groups, extremum{l, how, op.Last}, spans{in(0)}, spans{out(0)})
}

type normalization struct {
	lines          lines
	centres        bool
	epsilon        float32
	groups, pixels divisor
	channels       int
	activation     operator.Activation
}

func (p *plan) normalize(rows int, params normalization) {
	if p.In[0].Len() == 0 {
		p.decline("the rows are empty")
		return
	}
	var groups int
	params.lines, groups = p.lines(rows, p.In[0].Len()/rows, 1)
	p.launchGroups(p.catalog.rows, "normalize_rows", groups, params, spans{in(0), in(1), in(2), in(3)}, spans{out(0), out(1), out(2), out(3)})
}

func (p *plan) normalizeLast(axis int, epsilon float32, centres bool) {
	rows, _, _ := p.In[0].Around(axis)
	p.normalize(rows, normalization{centres: centres, epsilon: epsilon})
}

func bindGroupNorm(op operator.GroupNorm, p *plan) {
	images, channels, pixels := p.In[0].Around(1)
	groups := cmp.Or(op.Groups, channels)
	p.normalize(images*groups, normalization{
		centres: true, epsilon: op.Epsilon, activation: op.Activation,
		groups: divisor(groups), pixels: divisor(pixels), channels: channels / groups,
	})
}
