package conv

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
)

// stages runs a [tiler] on more threads than it has blocks and panels. Smaller blocks would each read all of a panel's
// weights, so all tiles form one block that the threads share: they transform it, multiply it point by point, and transform it back.
type stages struct {
	*tiler
	transformed, products backend.Scratch[float32]
	uneven                backend.Scratch[bool]
}

// stageTiles tiles are two of a product's own.
const stageTiles = 12

func (t *tiler) bindStages(n *backend.Node) backend.Step {
	s := &stages{
		tiler:       t,
		transformed: backend.NewScratch[float32](n, t.points()*t.inputPoint),
		products:    backend.NewScratch[float32](n, t.panels()*t.points()*t.productPoint),
		uneven:      backend.NewScratch[bool](n, t.tiles),
	}
	const perTransformed, perMultiplyAdd = 0.3, 1.0 / 50 // nanoseconds
	return backend.Sequential(
		backend.Split(t.tiles, perTransformed*float64(t.points()*t.inputs), s.transformIn),
		backend.Split(t.panels()*t.points()*ints.CeilDiv(t.tiles, stageTiles), perMultiplyAdd*stageTiles*float64(t.inputs*t.width), s.multiply),
		backend.Split(t.panels()*t.tiles, perTransformed*float64(t.points()*t.width), s.transformOut),
	)
}

func (s *stages) productsOf(f *backend.Frame, panel int) []float32 {
	return s.products.Of(f)[panel*s.points()*s.productPoint:]
}

func (s *stages) transformIn(f *backend.Frame, worker, lo, hi int) {
	o := s.operands(f)
	s.readTiles(f, worker, &o, s.transformed.Of(f), s.uneven.Of(f), tileSpan{lo: lo, hi: hi})
}

func (s *stages) multiply(f *backend.Frame, _, lo, hi int) {
	o, bands := s.operands(f), ints.CeilDiv(s.tiles, stageTiles)
	for task := lo; task < hi; task++ {
		panel, point, first := task/bands/s.points(), task/bands%s.points(), task%bands*stageTiles
		count := min(stageTiles, s.tiles-first)
		if slices.Contains(s.uneven.Of(f)[first:][:count], false) {
			s.multiplyPoint(&o, s.productsOf(f, panel)[first*s.width:], s.transformed.Of(f)[first*s.inputStride:], point, count, s.targetOf(&o, panel))
		}
	}
}

func (s *stages) transformOut(f *backend.Frame, worker, lo, hi int) {
	o := s.operands(f)
	for panel := lo / s.tiles; panel*s.tiles < hi; panel++ {
		span := tileSpan{lo: max(lo-panel*s.tiles, 0), hi: min(hi-panel*s.tiles, s.tiles)}
		s.writeTiles(f, worker, &o, s.targetOf(&o, panel), s.productsOf(f, panel), s.uneven.Of(f), span)
	}
}
