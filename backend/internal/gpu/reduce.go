package gpu

import (
	"math/bits"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/strided"
	"github.com/tenon/tenon/operator"
)

// combination is how a team joins values. The order is that of team.h.
type combination uint8

const (
	bySum combination = iota
	byProduct
	byMost
	byLeast
)

// fold is what a reduction computes.
type fold struct {
	how                   combination
	squares, roots, means bool
}

type reducer interface {
	operator.Operator
	operator.ReduceSum | operator.ReduceMean | operator.ReduceProd | operator.ReduceMax | operator.ReduceMin |
		operator.ReduceSumSquare | operator.ReduceL2
}

func reducing[Op reducer](d *device, f fold) []backend.Kernel {
	return define(d, "reduce", func(op Op, p *plan) {
		axes, _ := operator.Reduction(op).Axes(p.In[0], p.In[1])
		p.reduce(f, p.input(0), out(0), p.In[0].Dims(), axes...)
	}).forward(floats...)
}

func poolingPlanes[Op operator.Operator](d *device, f fold) []backend.Kernel {
	return define(d, "reduce", func(_ Op, p *plan) {
		planes := p.Out[0].Len()
		p.reduce(f, p.input(0), out(0), []int{planes, p.In[0].Len() / planes}, 1)
	}).forward(floats...)
}

// team is the work-items that share a row.
type team struct{ size, spacing int }

// team returns one that suits so many rows of a width, and how many groups they take.
// Neighbouring work-items read neighbours, which are in one row if it is dense and otherwise in different ones.
func (p *plan) team(rows, width int, dense bool) (t team, groups int) {
	const eachReads, neighbours = 4, 32
	group := p.catalog.rows.Group
	t = team{size: min(powerOfTwo(ceilDiv(width, eachReads)), group), spacing: 1}
	if !dense {
		t.size = min(t.size, max(group/min(powerOfTwo(rows), neighbours), 1))
		t.spacing = group / t.size
	}
	return t, ceilDiv(rows, group/t.size)
}

// powerOfTwo returns the least that is at least n.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

type reduction struct {
	team                   team
	kept, reduced          walk
	parts                  divisor
	rows, width, partWidth int
	how                    combination
	squares, roots         bool
	divisor                float32
	narrowX, narrowY       bool
}

// reduce folds some axes of x, as if it had the given dims. Long rows are cut
// into parts first, which keeps the device busy and rounding errors small.
func (p *plan) reduce(f fold, x operand, y span, dims []int, axes ...int) {
	const eachReadsAtMost = 256
	var kept, reduced path
	for i, stride := range strided.Dense(dims) {
		if slices.Contains(axes, i) {
			reduced.axes = append(reduced.axes, along(dims[i], stride))
		} else {
			kept.axes = append(kept.axes, along(dims[i], stride))
		}
	}
	r := reduction{
		kept: p.walk(kept), reduced: p.walk(reduced), rows: kept.count(), width: reduced.count(),
		how: f.how, squares: f.squares, narrowX: narrow(x.Info),
	}
	total, from := float32(1), x.span
	if f.means {
		total = float32(r.width)
	}
	for {
		var groups int
		r.team, groups = p.team(r.rows, r.width, r.reduced.axes[0].step[0] == 1)
		r.partWidth = r.team.size * eachReadsAtMost
		parts, to := max(ceilDiv(r.width, r.partWidth), 1), y
		r.parts, r.divisor = divisor(parts), 1
		if parts == 1 {
			r.divisor, r.roots, r.narrowY = total, f.roots, narrow(x.Info)
		} else {
			to = p.scratch(r.rows * parts)
		}
		p.launchGroups(p.catalog.rows, "reduce", groups*parts, r, spans{from}, spans{to})
		if parts == 1 {
			return
		}
		r.kept, r.reduced = p.walk(path{axes: []axis{along(r.rows, parts)}}), p.walk(path{axes: []axis{along(parts, 1)}})
		r.width, r.squares, r.narrowX, from = parts, false, false, to
	}
}
