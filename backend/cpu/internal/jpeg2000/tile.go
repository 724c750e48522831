package jpeg2000

import (
	"errors"
	"fmt"
	"image"
	"math"
)

// component is one channel of the image.
type component struct {
	depth   int
	spacing image.Point // of its samples on the reference grid
	samples *image.Gray
}

// at returns the sample that covers a point of the reference grid.
func (c *component) at(x, y int) uint8 {
	first := c.samples.Rect.Min
	return c.samples.GrayAt(max(x/c.spacing.X, first.X), max(y/c.spacing.Y, first.Y)).Y
}

// store undoes the level shift (G.1.2), and scales to 8 bits.
func (c *component) store(p plane) {
	top, values := float64(int(1)<<c.depth-1), p.values
	for y := p.area.Min.Y; y < p.area.Max.Y; y++ {
		for x := p.area.Min.X; x < p.area.Max.X; x++ {
			level := min(max(math.RoundToEven(float64(values[0]))+(top+1)/2, 0), top)
			c.samples.Pix[c.samples.PixOffset(x, y)], values = uint8(level*255/top+0.5), values[1:]
		}
	}
}

type tile struct {
	parameters
	area image.Rectangle
	data []byte

	precincts []*precinct
	blocks    int
}

// resolution is a component of a tile at one scale: the lowest holds one band, and each other adds three.
type resolution struct {
	area  image.Rectangle
	bands []*band
}

type band struct {
	high   image.Point // 1 in a direction in which it is the high-pass half
	planes int         // the bits of a magnitude
	step   float32
	blocks []*block
}

// shrink divides the corners of r, rounding up.
func shrink(r image.Rectangle, by image.Point) image.Rectangle {
	up := func(p image.Point) image.Point { return image.Pt((p.X+by.X-1)/by.X, (p.Y+by.Y-1)/by.Y) }
	return image.Rectangle{up(r.Min), up(r.Max)}
}

// cells returns the indices of the cells that meet r, in a grid whose cells' sides are powers of 2.
func cells(r image.Rectangle, shift image.Point) image.Rectangle {
	if r.Empty() {
		return image.Rectangle{}
	}
	return image.Rect(r.Min.X>>shift.X, r.Min.Y>>shift.Y, (r.Max.X-1)>>shift.X+1, (r.Max.Y-1)>>shift.Y+1)
}

func cell(x, y int, shift image.Point) image.Rectangle {
	return image.Rect(x<<shift.X, y<<shift.Y, (x+1)<<shift.X, (y+1)<<shift.Y)
}

func (t *tile) decode(components []*component) error {
	pyramids := make([][]resolution, len(components))
	for i, c := range components {
		if err := t.check(i); err != nil {
			return err
		}
		pyramids[i] = t.pyramid(i, c)
		for r, res := range pyramids[i] {
			if err := t.addPrecincts(i, r, res, c.spacing); err != nil {
				return err
			}
		}
	}
	if err := t.readPackets(); err != nil {
		return err
	}
	planes := make([]plane, len(components))
	for i, pyramid := range pyramids {
		planes[i] = reconstruct(pyramid, t.codings[i])
	}
	if t.mixed {
		if len(planes) < 3 || planes[1].area != planes[0].area || planes[2].area != planes[0].area {
			return errors.New("it has a color transform, want three components of one size for that")
		}
		unmix(planes[0].values, planes[1].values, planes[2].values, t.codings[0].reversible)
	}
	for i, c := range components {
		c.store(planes[i])
	}
	return nil
}

// pyramid returns a component's resolutions, the lowest first (B.5), with their bands' quantization (E.1).
func (t *tile) pyramid(index int, c *component) []resolution {
	q, area := t.quantizations[index], shrink(t.area, c.spacing)
	list := make([]resolution, t.codings[index].levels+1)
	for r := len(list) - 1; r >= 0; r-- {
		list[r].area, area = area, shrink(area, image.Pt(2, 2))
		halves, first := []image.Point{{1, 0}, {0, 1}, {1, 1}}, 3*r-2
		if r == 0 {
			halves, first = []image.Point{{}}, 0
		}
		for i, high := range halves {
			step := q.steps[0] - max(r-1, 0)<<11
			if !q.derived {
				step = q.steps[first+i]
			}
			exponent, mantissa := step>>11, float64(step&0x7ff)/0x800
			list[r].bands = append(list[r].bands, &band{
				high: high, planes: q.guardBits + exponent - 1,
				step: float32(math.Ldexp(1+mantissa, c.depth+high.X+high.Y-exponent)),
			})
		}
	}
	return list
}

// addPrecincts cuts resolution r of a component into precincts (B.6).
func (t *tile) addPrecincts(component, r int, res resolution, spacing image.Point) error {
	k, shift := t.codings[component], image.Pt(15, 15)
	if k.precincts != nil {
		shift = image.Pt(int(k.precincts[r]&15), int(k.precincts[r]>>4))
	}
	grid, halved := cells(res.area, shift), min(r, 1)
	inBand := shift.Sub(image.Pt(halved, halved))
	if !within(inBand, 0, 15) {
		return fmt.Errorf("resolution %d has precincts of 2^%v, want 2 by 2 or more", r, shift)
	}
	if count := len(t.precincts) + grid.Dx()*grid.Dy(); count > min(len(t.data)/t.layers, maxBlocks) {
		return fmt.Errorf("it has %d bytes for %d precincts in %d layers, want a byte for each packet and at most %d precincts",
			len(t.data), count, t.layers, maxBlocks)
	}
	blockShift := image.Pt(min(k.blockShift.X, inBand.X), min(k.blockShift.Y, inBand.Y))
	for y := grid.Min.Y; y < grid.Max.Y; y++ {
		for x := grid.Min.X; x < grid.Max.X; x++ {
			p := &precinct{component: component, resolution: r,
				x: max(x<<(shift.X+k.levels-r)*spacing.X, t.area.Min.X), y: max(y<<(shift.Y+k.levels-r)*spacing.Y, t.area.Min.Y)}
			for _, b := range res.bands {
				area := shrink(res.area.Sub(b.high), image.Pt(1+halved, 1+halved)).Intersect(cell(x, y, inBand))
				if err := t.addBlocks(p, b, area, blockShift); err != nil {
					return err
				}
			}
			t.precincts = append(t.precincts, p)
		}
	}
	return nil
}

// Each layer's header walks all blocks, however few bytes it has.
const maxBlocks, maxBlockVisits = 1 << 20, 1 << 26

// addBlocks cuts a precinct's area of a band into code blocks (B.7).
func (t *tile) addBlocks(p *precinct, b *band, area image.Rectangle, shift image.Point) error {
	grid, first := cells(area, shift), len(b.blocks)
	if grid.Empty() {
		return nil
	}
	t.blocks += grid.Dx() * grid.Dy()
	if most := min(maxBlocks, maxBlockVisits/t.layers); t.blocks > most {
		return fmt.Errorf("it has %d code blocks or more, want at most %d in %d layers", t.blocks, most, t.layers)
	}
	for y := grid.Min.Y; y < grid.Max.Y; y++ {
		for x := grid.Min.X; x < grid.Max.X; x++ {
			b.blocks = append(b.blocks, &block{area: cell(x, y, shift).Intersect(area), planes: b.planes, lengthBits: 3})
		}
	}
	p.groups = append(p.groups, blockGroup{b.blocks[first:], grid.Dx(), newTagTree(grid.Size()), newTagTree(grid.Size())})
	return nil
}

// unmix undoes the color transform in place (G.2, G.3).
func unmix(first, second, third []float32, reversible bool) {
	for i, y := range first {
		cb, cr := second[i], third[i]
		if reversible {
			green := y - floor((cb+cr)/4)
			first[i], second[i], third[i] = cr+green, green, cb+green
		} else {
			first[i], second[i], third[i] = y+1.402*cr, y-0.34413*cb-0.71414*cr, y+1.772*cb
		}
	}
}

func floor(x float32) float32 { return float32(math.Floor(float64(x))) }
