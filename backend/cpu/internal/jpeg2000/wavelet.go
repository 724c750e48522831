package jpeg2000

import "image"

// plane holds the samples of an area, row by row.
type plane struct {
	area   image.Rectangle
	values []float32
}

func (p plane) at(x, y int) *float32 {
	return &p.values[(y-p.area.Min.Y)*p.area.Dx()+x-p.area.Min.X]
}

// reconstruct decodes a component's blocks, and builds each resolution from the one below (F.3).
func reconstruct(pyramid []resolution, k coding) (low plane) {
	d := blockDecoder{style: k.style}
	for r, res := range pyramid {
		p := plane{res.area, make([]float32, res.area.Dx()*res.area.Dy())}
		for y := low.area.Min.Y; y < low.area.Max.Y; y++ {
			for x := low.area.Min.X; x < low.area.Max.X; x++ {
				*p.at(2*x, 2*y) = *low.at(x, y)
			}
		}
		for _, b := range res.bands {
			p.interleave(&d, b, min(r+1, 2), k.reversible)
		}
		if width := p.area.Dx(); r > 0 && len(p.values) > 0 {
			for rest := p.values; len(rest) > 0; rest = rest[width:] {
				signal{rest[:width], 1, p.area.Min.X & 1}.synthesize(k.reversible)
			}
			signal{p.values, width, p.area.Min.Y & 1}.synthesize(k.reversible)
		}
		low = p
	}
	return low
}

// interleave puts a band's dequantized coefficients in their places, which are spacing apart.
func (p plane) interleave(d *blockDecoder, b *band, spacing int, reversible bool) {
	d.high = b.high
	for _, coded := range b.blocks {
		d.decode(coded)
		for y := range coded.area.Dy() {
			for x := range coded.area.Dx() {
				i := d.index(x, y)
				value := float32(d.magnitudes[i]) * b.step / 2
				if reversible {
					value = float32(d.magnitudes[i] / 2)
				}
				if d.flags[i]&negative != 0 {
					value = -value
				}
				place := coded.area.Min.Add(image.Pt(x, y)).Mul(spacing).Add(b.high)
				*p.at(place.X, place.Y) = value
			}
		}
	}
}

// signal is a series of elements, each of width values, that are low-pass and high-pass in turn.
type signal struct {
	values   []float32
	width    int
	firstLow int // 0 or 1
}

// synthesize runs the lifting steps of the 5/3 or the 9/7 filter (F.3.8).
func (s signal) synthesize(reversible bool) {
	const (
		alpha, beta  = -1.586134342059924, -0.052980118572961
		gamma, delta = 0.882911075530934, 0.443506852043971
		gain         = 1.230174104914001
	)
	low, high := s.firstLow, 1-s.firstLow
	switch {
	case len(s.values) == s.width:
		for i := range s.values {
			s.values[i] /= float32(1 + low)
		}
	case reversible:
		s.lift(low, func(x, around float32) float32 { return x - floor((around+2)/4) })
		s.lift(high, func(x, around float32) float32 { return x + floor(around/2) })
	default:
		s.lift(high, func(x, _ float32) float32 { return x / gain })
		s.lift(low, func(x, around float32) float32 { return gain*x - delta*around })
		s.lift(high, func(x, around float32) float32 { return x - gamma*around })
		s.lift(low, func(x, around float32) float32 { return x - beta*around })
		s.lift(high, func(x, around float32) float32 { return x - alpha*around })
	}
}

// lift updates every other element from the sum of its two neighbors, which are mirrored at the ends.
func (s signal) lift(first int, update func(x, around float32) float32) {
	for at := first * s.width; at < len(s.values); at += 2 * s.width {
		before, after := at-s.width, at+s.width
		if before < 0 {
			before = after
		}
		if after == len(s.values) {
			after = before
		}
		for i := range s.width {
			s.values[at+i] = update(s.values[at+i], s.values[before+i]+s.values[after+i])
		}
	}
}
