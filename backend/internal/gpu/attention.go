package gpu

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

// heads is the strides between the rows of a sequence.
type heads struct{ batch, head, position int }

// sequence is a tensor that is divided among heads.
type sequence struct {
	batches, count, length, size int
	heads
}

// sequenceOf describes [batch, sequence, count*size] or [batch, heads, sequence, size], or a value that is absent.
func sequenceOf(v operator.Info, count int) sequence {
	switch d := v.Dims(); len(d) {
	case 3:
		return sequence{d[0], count, d[1], d[2] / count, heads{d[1] * d[2], d[2] / count, d[2]}}
	case 4:
		return sequence{d[0], d[1], d[2], d[3], heads{d[1] * d[2] * d[3], d[2] * d[3], d[3]}}
	}
	return sequence{}
}

// cacheOf describes a past or a present, which is [sequence, batch, heads, size] if it is appended to.
func cacheOf(v operator.Info, appends bool) sequence {
	if d := v.Dims(); appends && d != nil {
		return sequence{d[1], d[2], d[0], d[3], heads{d[2] * d[3], d[3], d[1] * d[2] * d[3]}}
	}
	return sequenceOf(v, 0)
}

// into returns the path that puts s at a position of a longer sequence.
func (s sequence) into(whole sequence, position int) path {
	return path{place{0, position * whole.position}, []axis{
		along(s.batches, s.batch, whole.batch), along(s.count, s.head, whole.head), along(s.length, s.position, whole.position), along(s.size, 1, 1),
	}}
}

// keepPast copies a past to the start of an output. If it is there already, as a state's is, nothing is launched.
func (p *plan) keepPast(input, output int, appends bool) {
	first := len(p.launches)
	p.move(cacheOf(p.In[input], appends).into(cacheOf(p.Out[output], appends), 0), in(input), out(output))
	if len(p.launches) == first {
		return
	}
	move := p.launches[first]
	p.launches[first] = func(f *backend.Frame) error {
		if past, present := f.InSpan(input), f.OutSpan(output); appends && past.Buffer == present.Buffer && past.Offset == present.Offset {
			return nil
		}
		return move(f)
	}
}

type cache struct {
	past, fresh heads
	size        int
}

type attending struct {
	q, y, mask                heads
	maskKey                   int
	k, v                      cache
	past, keys                int
	kvHeads, sharing          divisor
	rows                      int
	scale, softcap, replacing float32
	causal, maskedIsNaN       bool
	clearsNaN, narrow         bool
	rowBlocks, blocks         divisor
	count                     int
}

func bindAttention(op operator.Attention, p *plan) {
	const inQ, inK, inV, inMask, inPastKey, inPastValue = 0, 1, 2, 3, 4, 5
	q, k := sequenceOf(p.In[inQ], op.Heads), sequenceOf(p.In[inK], op.KVHeads)
	a := attending{
		q: q.heads, y: sequenceOf(p.Out[0], q.count).heads, kvHeads: divisor(k.count), sharing: divisor(q.count / k.count),
		rows: q.length * q.count / k.count, scale: cmp.Or(op.Scale, float32(1/math.Sqrt(float64(q.size)))), softcap: op.Softcap,
		causal: op.Causal, narrow: narrow(p.In[inQ]), count: p.Out[0].Len(),
	}
	for i, c := range []*cache{&a.k, &a.v} {
		fresh, past := sequenceOf(p.In[inK+i], op.KVHeads), cacheOf(p.In[inPastKey+i], op.Appends)
		*c = cache{past.heads, fresh.heads, fresh.size}
		a.past = past.length
		a.keys = past.length + fresh.length
		if present := 1 + i; p.wants(present) {
			p.keepPast(inPastKey+i, present, op.Appends)
			p.move(fresh.into(cacheOf(p.Out[present], op.Appends), past.length), in(inK+i), out(present))
		}
	}
	a.maskedIsNaN, a.clearsNaN = op.MaskedIsNaN && a.keys > 0, op.ClearsNaN
	a.replacing = cmp.Or(op.Replacing, float32(math.NaN()))
	scores := broadcast(make([]int, 4), p.In[inMask].Dims()).axes
	a.mask, a.maskKey = heads{scores[0].step[0], scores[1].step[0], scores[2].step[0]}, scores[3].step[0]
	if a.count > 0 {
		p.attend(a, q.batches*k.count, spans{in(inQ), in(inK), in(inV), in(inMask), in(inPastKey), in(inPastValue)})
	}
}

// attend launches attention to so many sequences of keys.
func (p *plan) attend(a attending, sequences int, reads spans) {
	const side, fewRows = 64, 16
	if a.rows > fewRows {
		a.rowBlocks, a.blocks = divisor(ceilDiv(a.rows, side)), divisor(ceilDiv(a.v.size, side))
		p.launchGroups(tiledAttentionProgram, "attend_tiled", sequences*int(a.rowBlocks*a.blocks), a, reads, spans{out(0)})
		return
	}
	a.rowBlocks, a.blocks = divisor(a.rows), divisor(max(ceilDiv(a.keys, thinAttentionProgram.Group), 1))
	groups := sequences * a.rows * int(a.blocks)
	records := p.scratch(groups * (a.v.size + 2))
	p.launchGroups(thinAttentionProgram, "attend_block", groups, a, reads, spans{records})
	p.launchItems(thinAttentionProgram, "merge_blocks", a.count, a, spans{records}, spans{out(0)})
}

type rotation struct {
	heads                            walk
	pairs                            divisor
	count, size, turned              int
	interleaved, sharedAngle, narrow bool
}

func bindRotaryEmbedding(op operator.RotaryEmbedding, p *plan) {
	x, angles := sequenceOf(p.In[0], op.Heads), p.In[1].Dims()
	steps := broadcast(angles, angles).axes
	t := path{axes: []axis{along(x.batches, x.batch, steps[0].step[0]), along(x.length, x.position, steps[1].step[0]), along(x.count, x.head)}}
	r := rotation{
		heads: p.walk(t), pairs: divisor(ceilDiv(x.size, 2)), size: x.size, turned: cmp.Or(op.Size, x.size),
		interleaved: op.Interleaved, narrow: narrow(p.In[0]),
	}
	r.count, r.sharedAngle = t.count()*int(r.pairs), angles[2] < r.turned
	p.InPlace(0, 0)
	p.launchItems(thinAttentionProgram, "rotate_pairs", r.count, r, spans{in(0), in(1), in(2)}, spans{out(0)})
}

func bindWriteCache(op operator.WriteCache, p *plan) {
	const inPast, inFresh, inPositions = 0, 1, 2
	past := cacheOf(p.In[inPast], op.Appends)
	fresh := sequenceOf(p.In[inFresh], op.Heads)
	present := cacheOf(p.Out[0], op.Appends)
	p.keepPast(inPast, 0, op.Appends)
	added := present
	added.length -= past.length
	p.move(added.into(present, past.length), absent, out(0))

	t := fresh.into(present, 0)
	t.axes[0].step[index] = 1
	m := p.moveAlong(t)
	m.limit, m.stride, m.scatters = present.length-fresh.length+1, present.position, true
	fault := p.fault(func(at int64) error {
		return fmt.Errorf("%d rows from position %d do not fit a cache of %d", fresh.length, at, present.length)
	})
	p.launchItems(moveProgram, "move", m.runs.count, m, spans{in(inFresh), in(inPositions)}, spans{out(0), fault})
}
