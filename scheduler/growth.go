package scheduler

import (
	"math/bits"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

const (
	// shortestOpen is the least that an open dim may be, since 0 and 1 have rules of their own in broadcasting and reshaping.
	shortestOpen = 2
	// firstReach is the length below which one binding serves, if the graph allows. Each doubling past it takes another.
	firstReach = 4096
	// maxGrowths bounds those that a plan remembers.
	maxGrowths = 16
)

// linear is a dim that follows a length.
type linear struct{ base, slope int }

func (l linear) at(length int) int { return l.base + l.slope*length }

// growth is a family of inputs whose dims differ only in one length, such as that of a cache.
// An open binding serves them all: its memory is laid out for the longest, and each run sets the dims of its open values.
type growth struct {
	dims              []linear // of the inputs, as [appendDims] lists them
	anchor            int      // the one that is the length
	shortest, longest int
	fed               bool // a state's own value has the length, so runs seldom repeat one

	binding *binding // nil if the plan cannot be bound so
	values  []openValue
}

// openValue is a slot whose dims follow the length.
type openValue struct {
	slot         int32
	dims         []linear
	elementBytes int
	output       bool
}

func (v *openValue) bytesAt(length int) int {
	bytes := v.elementBytes
	for _, d := range v.dims {
		bytes *= d.at(length)
	}
	return bytes
}

// appendDims appends the dtype, the rank and the dims of each input.
func appendDims(list []int, in []backend.Cell) []int {
	for i := range in {
		list = append(list, int(in[i].DType), len(in[i].Dims))
		list = append(list, in[i].Dims...)
	}
	return list
}

// has reports whether inputs with these dims are of the family.
func (g *growth) has(dims []int) bool {
	if g == nil || len(dims) != len(g.dims) || dims[g.anchor] < g.shortest || dims[g.anchor] > g.longest {
		return false
	}
	for i, d := range g.dims {
		if dims[i] != d.at(dims[g.anchor]) {
			return false
		}
	}
	return true
}

// growthBetween returns the family of two runs' inputs, without its range. It is nil unless all dims that differ do so by as much.
func (p *program) growthBetween(before, now []int) *growth {
	if len(before) != len(now) {
		return nil
	}
	g := &growth{dims: make([]linear, len(now)), anchor: -1}
	change := 0
	for input, at := 0, 0; at < len(now); input++ {
		if before[at] != now[at] || before[at+1] != now[at+1] {
			return nil
		}
		for end := at + 2 + now[at+1]; at < end; at++ {
			g.dims[at].base = now[at]
			if now[at] == before[at] {
				continue
			}
			if g.anchor >= 0 && now[at]-before[at] != change {
				return nil
			}
			if g.anchor < 0 || now[at] < now[g.anchor] {
				g.anchor = at
			}
			change, g.dims[at].slope = now[at]-before[at], 1
			g.fed = g.fed || slices.ContainsFunc(p.feeds, func(f feed) bool { return f.input == input })
		}
	}
	if g.anchor < 0 || now[g.anchor] < shortestOpen {
		return nil
	}
	for i := range g.dims {
		g.dims[i].base -= g.dims[i].slope * now[g.anchor]
	}
	return g
}

// inputsAt returns inputs of the family, without elements.
func (g *growth) inputsAt(length int) (in []backend.Cell) {
	for dims := g.dims; len(dims) > 0; dims = dims[2+dims[1].base:] {
		c := backend.Cell{DType: tensor.DType(dims[0].base), Dims: []int{}}
		for _, d := range dims[2:][:dims[1].base] {
			c.Dims = append(c.Dims, d.at(length))
		}
		in = append(in, c)
	}
	return in
}

// mayGrow reports whether the program can have open bindings.
func (p *program) mayGrow() bool {
	return p.devices == nil && p.feeds != nil &&
		!slices.ContainsFunc(p.inputs, func(input port) bool { return p.slots[input.slot].info.Kind != operator.KindTensor })
}

// openBinding returns one for inputs with these dims, or nil. It makes one once a second length has been seen.
func (p *program) openBinding(key []byte, dims []int, team *pool.Team) *binding {
	if g := p.bindings.findGrowth(dims); g != nil {
		return g.binding
	}
	exact, latest := p.bindings.find(key)
	if exact != nil || latest == nil {
		return nil
	}
	g := p.growthBetween(latest.inputDims, dims)
	if g == nil {
		return nil
	}
	// A table that ends sooner, or a limit, may rule out the wide range.
	length := dims[g.anchor]
	doubled := 1<<bits.Len(uint(length)) - 1
	for _, span := range [][2]int{{shortestOpen, max(firstReach-1, doubled)}, {(doubled + 1) / 2, doubled}} {
		g.shortest, g.longest = span[0], span[1]
		if p.bindOpen(g, latest, team) {
			break
		}
	}
	if !team.Cancelled() {
		p.bindings.addGrowth(g)
	}
	return g.binding
}

func (c *bindingCache) findGrowth(dims []int) *growth {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, g := range c.growths {
		if g.has(dims) {
			return g
		}
	}
	return nil
}

func (c *bindingCache) addGrowth(g *growth) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.growths) == maxGrowths {
		c.growths = slices.Delete(c.growths, 0, 1)
	}
	c.growths = append(c.growths, g)
}

// rebindOpen switches to an open binding for these inputs, and gives its values their dims. It reports
// false if there is none, or no room for it, since one for these dims alone takes less.
func (r *runner) rebindOpen(in []backend.Cell) bool {
	r.inputDims = appendDims(r.inputDims[:0], in)
	b := r.binding
	if b == nil || !b.growth.has(r.inputDims) {
		r.key = r.appendKeys(r.key[:0], in)
		b = r.plan.openBinding(r.key, r.inputDims, &r.frame.Team)
	}
	if b == nil {
		return false
	}
	length, dims := r.inputDims[b.growth.anchor], r.openDims[:0]
	r.plannedBytes = b.plannedBytes
	for _, v := range b.growth.values {
		if v.output {
			r.plannedBytes += int64(v.bytesAt(length))
		}
	}
	if r.usage.runAccount.need(r.plannedBytes) != nil {
		return false
	}
	if b != r.binding {
		r.adopt(b)
	}
	for _, v := range b.growth.values {
		c, first := &r.frame.Cells[v.slot], len(dims)
		for _, d := range v.dims {
			dims = append(dims, d.at(length))
		}
		c.Dims, c.Bytes = slices.Clip(dims[first:]), v.bytesAt(length)
	}
	r.openDims, r.frame.length = dims, length
	return true
}
