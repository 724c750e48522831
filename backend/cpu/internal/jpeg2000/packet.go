package jpeg2000

import (
	"bytes"
	"fmt"
	"image"
	"math/bits"
	"slices"
)

const progressionOrders = 5

type precinct struct {
	component, resolution int
	x, y                  int // where the progression meets it, on the reference grid
	groups                []blockGroup
}

// blockGroup is the blocks that a precinct has in one band, row by row.
type blockGroup struct {
	blocks                 []*block
	columns                int
	firstLayer, zeroPlanes tagTree
}

// packet is one layer of a precinct.
type packet struct {
	*precinct
	layer int
}

// key sorts packets into a progression order (B.12.1).
func (p packet) key(order int) [5]int {
	l, r, c := p.layer, p.resolution, p.component
	return [progressionOrders][5]int{
		{l, r, c, p.y, p.x}, {r, l, c, p.y, p.x}, {r, p.y, p.x, c, l}, {p.y, p.x, c, r, l}, {c, p.y, p.x, r, l},
	}[order]
}

// readPackets hands the tile's bytes to its blocks.
func (t *tile) readPackets() error {
	packets := make([]packet, 0, len(t.precincts)*t.layers)
	for _, p := range t.precincts {
		for layer := range t.layers {
			packets = append(packets, packet{p, layer})
		}
	}
	slices.SortFunc(packets, func(a, b packet) int {
		first, second := a.key(t.order), b.key(t.order)
		return slices.Compare(first[:], second[:])
	})
	t.precincts = nil
	c := cursor{data: t.data}
	for i, p := range packets {
		if err := p.read(&c); err != nil {
			return fmt.Errorf("packet %d of %d: %w", i, len(packets), err)
		}
	}
	return nil
}

// read reads a packet's header (B.10) and body.
func (p packet) read(c *cursor) error {
	const startOfPacket, endOfHeader = "\xff\x91\x00\x04", "\xff\x92"
	if bytes.HasPrefix(c.data, []byte(startOfPacket)) {
		c.take(len(startOfPacket) + 2)
	}
	type share struct {
		block *block
		size  int
	}
	var shares []share
	header, groups := headerBits{cursor: c}, p.groups
	if header.read(1) == 0 {
		groups = nil
	}
	for _, g := range groups {
		for i, b := range g.blocks {
			if !g.includes(&header, i, p.layer) {
				continue
			}
			size, err := b.announce(&header)
			if err != nil {
				return err
			}
			shares = append(shares, share{b, size})
		}
	}
	if header.last == 0xff {
		c.take(1)
	}
	c.data = bytes.TrimPrefix(c.data, []byte(endOfHeader))
	for _, s := range shares {
		s.block.data = append(s.block.data, c.take(s.size)...)
	}
	return c.err
}

// includes reads whether a layer adds to block i, and if it is the first that does, how many bit planes the block skips.
func (g blockGroup) includes(header *headerBits, i, layer int) bool {
	b, x, y := g.blocks[i], i%g.columns, i/g.columns
	if b.passes > 0 {
		return header.read(1) == 1
	}
	if g.firstLayer.read(header, x, y, layer+1) > layer {
		return false
	}
	b.planes -= g.zeroPlanes.read(header, x, y, b.planes)
	return true
}

// announce reads how many passes a packet adds to the block, and returns their size.
func (b *block) announce(header *headerBits) (int, error) {
	const maxPlanes, maxLengthBits = 30, 31
	passes := 1
	for _, width := range [...]int{1, 1, 2, 5, 7} { // A field of all ones leads to the next.
		more := header.read(width)
		passes += more
		if more != 1<<width-1 {
			break
		}
	}
	for header.read(1) == 1 {
		b.lengthBits++
	}
	b.passes += passes
	width := b.lengthBits + bits.Len(uint(passes)) - 1
	switch {
	case header.err != nil:
		return 0, header.err
	case b.planes > maxPlanes || b.passes > 3*b.planes-2:
		return 0, fmt.Errorf("a block has %d passes over %d bit planes, want at most 3 for each of at most %d", b.passes, b.planes, maxPlanes)
	case width > maxLengthBits:
		return 0, fmt.Errorf("a block's length has %d bits, want at most %d", width, maxLengthBits)
	}
	return header.read(width), nil
}

// headerBits reads the bits of a packet's header, in which a byte after 0xff has only seven.
type headerBits struct {
	*cursor
	last, left int
}

func (h *headerBits) read(count int) (n int) {
	for range count {
		if h.left == 0 {
			h.left = 8
			if h.last == 0xff {
				h.left = 7
			}
			h.last = h.number(1)
		}
		h.left--
		n = n<<1 | h.last>>h.left&1
	}
	return n
}

// tagTree codes a grid of numbers through the minima of ever larger squares (B.10.2). Its leaves come first.
type tagTree []tagLevel

type tagLevel struct {
	columns int
	nodes   []tagNode
}

type tagNode struct {
	least int32
	exact bool
}

func newTagTree(size image.Point) (t tagTree) {
	for {
		t = append(t, tagLevel{size.X, make([]tagNode, size.X*size.Y)})
		if size.X*size.Y == 1 {
			return t
		}
		size = size.Add(image.Pt(1, 1)).Div(2)
	}
}

// read returns the number at a place if it is below limit, and otherwise one that is not.
func (t tagTree) read(header *headerBits, x, y, limit int) int {
	var least int32
	for depth, level := range slices.Backward(t) {
		node := &level.nodes[y>>depth*level.columns+x>>depth]
		node.least = max(node.least, least)
		for !node.exact && int(node.least) < limit {
			node.exact = header.read(1) == 1
			if !node.exact {
				node.least++
			}
		}
		least = node.least
	}
	return int(least)
}
