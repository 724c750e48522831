package attention

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

// cache is the keys or the values that queries attend to: the past and then
// the fresh ones, each read where it lies.
type cache struct {
	past, fresh, present        layout // of length 0 if absent
	pastIn, freshIn, presentOut int
	appends                     bool
}

func cacheOf(op operator.Attention, n *backend.Node, fresh layout, freshIn, pastIn, presentOut int) cache {
	c := cache{
		past: layoutOf(n.In[pastIn], 0), fresh: fresh, present: layoutOf(n.Out[presentOut], 0),
		pastIn: pastIn, freshIn: freshIn, presentOut: presentOut, appends: op.Appends,
	}
	if op.Appends {
		c.past, c.present = sequenceFirst(n.In[pastIn]), sequenceFirst(n.Out[presentOut])
	}
	return c
}

func (c *cache) length() int { return c.past.length + c.fresh.length }

// runEnd returns where the evenly spaced rows that start at lo end, which is no later than hi.
func (c *cache) runEnd(lo, hi int) int {
	if lo < c.past.length {
		return min(hi, c.past.length)
	}
	return hi
}

// rows returns a head's rows from a position on, up to [cache.runEnd].
func (c *cache) rows(f *backend.Frame, batch, head, position int) (data []float32, stride int) {
	if position < c.past.length {
		return c.past.from(backend.In[float32](f, c.pastIn), batch, head, position), c.past.stride
	}
	return c.fresh.from(backend.In[float32](f, c.freshIn), batch, head, position-c.past.length), c.fresh.stride
}

// extend copies rows lo to hi of a head into the present, if that is wanted.
func (c *cache) extend(f *backend.Frame, batch, head, lo, hi int) {
	present, size := backend.Out[float32](f, c.presentOut), c.fresh.size
	if past := backend.In[float32](f, c.pastIn); c.appends && len(past) > 0 && len(present) > 0 && &past[0] == &present[0] {
		lo = max(lo, c.past.length)
	}
	for len(present) > 0 && lo < hi {
		from, stride := c.rows(f, batch, head, lo)
		to, count := c.present.from(present, batch, head, lo), c.runEnd(lo, hi)-lo
		if stride == size && c.present.stride == size {
			copy(to[:count*size], from)
		} else {
			for i := range count {
				copy(to[i*c.present.stride:][:size], from[i*stride:])
			}
		}
		lo += count
	}
}
