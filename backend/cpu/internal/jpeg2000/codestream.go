package jpeg2000

import (
	"errors"
	"fmt"
	"image"
	"slices"
)

// Limits that keep a small file from asking for gigabytes.
const (
	maxSamples    = 1 << 27 // pixels times components
	maxComponents = 4
	maxDepth      = 16      // so that float32 holds the reversible wavelet's integers
	maxCoordinate = 1 << 29 // so that the sum of two fits any int
	maxTiles      = 1<<16 - 1
)

// The markers of annex A.
const (
	markerCoding                = 0xff52
	markerComponentCoding       = 0xff53
	markerQuantization          = 0xff5c
	markerComponentQuantization = 0xff5d
	markerTile                  = 0xff90
	markerData                  = 0xff93
	markerEnd                   = 0xffd9
)

var lackedMarkers = map[int]string{
	0xff50: "the capabilities of a later part",
	0xff5e: "a region of interest",
	0xff5f: "a change of progression",
	0xff60: "packed packet headers",
	0xff61: "packed packet headers",
}

type codestream struct {
	rest                 cursor
	area                 image.Rectangle // on the reference grid
	tileSize, tileOrigin image.Point
	components           []*component
}

// parameters is how a tile is coded.
type parameters struct {
	order, layers int
	mixed         bool // the first three components went through a color transform
	codings       [maxComponents]coding
	quantizations [maxComponents]quantization
}

type coding struct {
	levels     int
	blockShift image.Point // the logarithm of a block's size
	style      int
	reversible bool
	precincts  []byte // each resolution's two logarithms; nil for the largest precincts
}

type quantization struct {
	guardBits int
	derived   bool
	steps     []int // by band: 5 bits of exponent, then 11 of mantissa
}

func (c *cursor) point(size int) image.Point { return image.Pt(c.number(size), c.number(size)) }

// segment reads the body of a marker.
func (c *cursor) segment() cursor { return cursor{data: c.take(c.number(2) - 2)} }

func within(p image.Point, least, most int) bool {
	return min(p.X, p.Y) >= least && max(p.X, p.Y) <= most
}

// openCodestream reads as far as the image's size (A.5.1).
func openCodestream(data []byte) (*codestream, error) {
	s := &codestream{rest: cursor{data: data}}
	if start := s.rest.take(len(CodestreamSignature)); string(start) != CodestreamSignature {
		return nil, fmt.Errorf("the codestream starts with %q, want %q", start, CodestreamSignature)
	}
	c := s.rest.segment()
	capabilities := c.number(2)
	s.area.Max, s.area.Min, s.tileSize, s.tileOrigin = c.point(4), c.point(4), c.point(4), c.point(4)
	count := c.number(2)
	switch {
	case c.err != nil:
		return nil, c.err
	case capabilities>>14 != 0:
		return nil, lacks("the capabilities of a later part")
	case count < 1 || count > maxComponents:
		return nil, fmt.Errorf("it has %d components, want 1 to %d", count, maxComponents)
	case s.area.Empty() || !s.area.In(image.Rect(0, 0, maxCoordinate, maxCoordinate)) ||
		s.area.Dx() > maxSamples/count/s.area.Dy():
		return nil, fmt.Errorf("its %d components cover %v, want 1 to %d samples", count, s.area, maxSamples)
	}
	s.tileSize = image.Pt(min(s.tileSize.X, s.area.Max.X), min(s.tileSize.Y, s.area.Max.Y))
	if !within(s.tileOrigin, 0, maxCoordinate) || !s.area.Min.Sub(s.tileOrigin).In(image.Rectangle{Max: s.tileSize}) {
		return nil, fmt.Errorf("the first tile is at %v with size %v, want it to hold %v", s.tileOrigin, s.tileSize, s.area.Min)
	}
	for i := range count {
		// A signed sample is shown from its least value up, which is what the level shift does to an unsigned one.
		part := &component{depth: c.number(1)&0x7f + 1, spacing: c.point(1)}
		if part.depth > maxDepth || !within(part.spacing, 1, 255) || shrink(s.area, part.spacing).Empty() {
			return nil, fmt.Errorf("component %d has %d bits at a spacing of %v, want up to %d bits and a sample in %v",
				i, part.depth, part.spacing, maxDepth, s.area)
		}
		s.components = append(s.components, part)
	}
	return s, nil
}

// decode fills the components.
func (s *codestream) decode() error {
	tiles, err := s.readTiles()
	if err != nil {
		return err
	}
	for _, c := range s.components {
		c.samples = image.NewGray(shrink(s.area, c.spacing))
	}
	for i, t := range tiles {
		if err := t.decode(s.components); err != nil {
			return fmt.Errorf("tile %d: %w", i, err)
		}
	}
	return nil
}

// readTiles reads the main header, and gathers the parts of each tile (A.4.2).
func (s *codestream) readTiles() ([]*tile, error) {
	var main parameters
	if err := main.read(&s.rest, markerTile, len(s.components)); err != nil {
		return nil, err
	}
	grid := shrink(s.area.Sub(s.tileOrigin), s.tileSize).Max
	if grid.X > maxTiles/grid.Y {
		return nil, fmt.Errorf("it has %d by %d tiles, want at most %d", grid.X, grid.Y, maxTiles)
	}
	tiles := make([]*tile, grid.X*grid.Y)
	for more := true; more; more = s.rest.number(2) == markerTile {
		const headerSize = 12
		c := s.rest.segment()
		index, length := c.number(2), c.number(4)
		if length == 0 { // The last part reaches the end.
			length = headerSize + len(s.rest.data)
		}
		part := cursor{data: s.rest.take(length - headerSize)}
		if index >= len(tiles) {
			return nil, fmt.Errorf("it has a part of tile %d, want one below %d", index, len(tiles))
		}
		if tiles[index] == nil {
			corner := s.tileOrigin.Add(image.Pt(index%grid.X*s.tileSize.X, index/grid.X*s.tileSize.Y))
			tiles[index] = &tile{parameters: main, area: s.area.Intersect(image.Rectangle{corner, corner.Add(s.tileSize)})}
		}
		if err := tiles[index].read(&part, markerData, len(s.components)); err != nil {
			return nil, fmt.Errorf("tile %d: %w", index, err)
		}
		tiles[index].data = append(tiles[index].data, part.data...)
	}
	if missing := slices.Index(tiles, nil); missing >= 0 {
		return nil, fmt.Errorf("tile %d of %d is missing", missing, len(tiles))
	}
	return tiles, nil
}

// read takes in a header's segments, up to the marker last. What it says of one component outranks what it says of all.
func (p *parameters) read(header *cursor, last, components int) error {
	var ownCoding, ownQuantization [maxComponents]bool
	for marker := header.number(2); marker != last; marker = header.number(2) {
		c, own := header.segment(), 0
		if marker == markerComponentCoding || marker == markerComponentQuantization {
			own = c.number(1)
			if own >= components {
				return fmt.Errorf("a header names component %d, want one below %d", own, components)
			}
		}
		switch marker {
		case markerCoding:
			flags := c.number(1)
			p.order, p.layers, p.mixed = c.number(1), c.number(2), c.number(1) != 0
			fillUnless(&p.codings, ownCoding, readCoding(&c, flags))
		case markerComponentCoding:
			p.codings[own], ownCoding[own] = readCoding(&c, c.number(1)), true
		case markerQuantization:
			fillUnless(&p.quantizations, ownQuantization, readQuantization(&c))
		case markerComponentQuantization:
			p.quantizations[own], ownQuantization[own] = readQuantization(&c), true
		}
		switch {
		case header.err != nil || c.err != nil:
			return errors.Join(header.err, c.err)
		case marker>>8 != 0xff || marker == markerEnd:
			return fmt.Errorf("a header holds %#04x, want the marker of a segment", marker)
		case lackedMarkers[marker] != "":
			return lacks(lackedMarkers[marker])
		}
	}
	return nil
}

func fillUnless[T any](list *[maxComponents]T, kept [maxComponents]bool, value T) {
	for i := range list {
		if !kept[i] {
			list[i] = value
		}
	}
}

func readCoding(c *cursor, flags int) coding {
	k := coding{levels: c.number(1), blockShift: c.point(1).Add(image.Pt(2, 2)), style: c.number(1), reversible: c.number(1) == 1}
	if flags&1 != 0 {
		k.precincts = c.take(k.levels + 1)
	}
	return k
}

func readQuantization(c *cursor) quantization {
	const none, derived = 0, 1
	style := c.number(1)
	q := quantization{guardBits: style >> 5, derived: style&0x1f == derived}
	for len(c.data) > 0 {
		if style&0x1f == none {
			q.steps = append(q.steps, c.number(1)>>3<<11)
		} else {
			q.steps = append(q.steps, c.number(2))
		}
	}
	return q
}

// check refuses parameters that are missing or out of range for a component.
func (p *parameters) check(component int) error {
	const maxLevels, maxBlockShift = 32, 12
	k, q := p.codings[component], p.quantizations[component]
	switch {
	case p.layers == 0 || p.order >= progressionOrders:
		return fmt.Errorf("it has %d layers in order %d, want 1 or more in an order below %d", p.layers, p.order, progressionOrders)
	case k.levels > maxLevels || k.blockShift.X+k.blockShift.Y > maxBlockShift:
		return fmt.Errorf("it has %d levels and blocks of 2^%v, want at most %d levels and 2^%d samples", k.levels, k.blockShift, maxLevels, maxBlockShift)
	case k.style&^knownStyles != 0:
		return lacks(fmt.Sprintf("block style %#02x (arithmetic bypass, termination of each pass, or high throughput)", k.style))
	case len(q.steps) == 0 || !q.derived && len(q.steps) <= 3*k.levels:
		return fmt.Errorf("it has %d quantization steps, want %d", len(q.steps), 3*k.levels+1)
	}
	return nil
}
