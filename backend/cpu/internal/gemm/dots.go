package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// dotRoom is the memory of a product on a unit that has Dots. Such a unit takes each two elements of a row, and
// each two rows of B, as one word. The product of words is half as deep, and is then cut up as FMA's is.
type dotRoom struct {
	magnitudes *simd.Magnitudes // of the rows
	rows       []float32        // as words
	stride     int              // between them
	words      []float32        // a panel, unless the weights are interleaved already
	wide       []float32        // a panel in float32, if the weights are narrower
}

// layOut cuts memory, unless it is nil, into the room for a product of depth k, and returns the length of that.
func (r *dotRoom) layOut(memory []float32, rows, k int) int {
	const header = simd.CacheLine / 4
	depth := ints.CeilDiv(k, 2)
	r.stride = oddLines(4*depth) / 4
	panel := depth * MaxPanelWidth
	if memory != nil {
		r.magnitudes = (*simd.Magnitudes)(unsafe.Pointer(&memory[0]))
		r.words, r.wide = memory[header:][:panel], memory[header+panel:][:2*panel]
		r.rows = memory[header+3*panel:][:rows*r.stride]
	}
	return header + 3*panel + rows*r.stride
}

// runOnDots computes a block that has been checked.
func runOnDots(p *Product[float32], rowLo, rowHi, panelLo, panelHi int) {
	var r dotRoom
	step := ints.CeilDiv(rowHi-rowLo, ints.CeilDiv(rowHi-rowLo, maxUnitRows))
	r.layOut(p.Room, step, p.B.K)
	for row := rowLo; row < rowHi; row += step {
		end := min(row+step, rowHi)
		if !p.SameRows || step < rowHi-rowLo {
			*r.magnitudes = p.A.Round(p.B.unit, r.rows, r.stride, row, end, p.B.K)
		}
		for panel := panelLo; panel < panelHi; panel++ {
			r.multiplyPanel(p, row, end, panel)
		}
	}
}

// multiplyPanel leaves to FMA the rows that the unit may get wrong. Each is judged
// alone, so that it depends neither on its neighbours' values nor on how rows are shared between tasks.
func (r *dotRoom) multiplyPanel(p *Product[float32], rowLo, rowHi, panel int) {
	b := p.B.Sub(0, p.B.K, panel*p.B.width, min((panel+1)*p.B.width, p.B.N))
	words, weights := r.wordsOf(&b)
	if Multipliable(r.magnitudes, &weights) {
		r.multiplyWords(p, &words, rowLo, rowLo, rowHi, panel)
		return
	}
	suits := func(row int) bool {
		m := p.A.magnitudesOf(row, b.K)
		return Multipliable(&m, &weights)
	}
	r.widen(&b)
	for hi := rowLo; hi < rowHi; {
		lo, onUnit := hi, suits(hi)
		hi++
		for hi < rowHi && suits(hi) == onUnit {
			hi++
		}
		if onUnit {
			r.multiplyWords(p, &words, rowLo, lo, hi, panel)
			continue
		}
		byFMA := p.part(0, panel*b.width, &b)
		byFMA.run(lo, hi, 0, 1, nil)
	}
}

// multiplyWords computes rows lo to hi of a panel. The room starts at row first.
func (r *dotRoom) multiplyWords(p *Product[float32], words *Packed[float32], first, lo, hi, panel int) {
	q := p.part(first, panel*words.width, words)
	q.A, q.dots = Rows[float32]{Data: r.rows, Stride: r.stride}, p.B.unit.Dots
	q.run(lo-first, hi-first, 0, 1, nil)
}

// part returns the product with other weights, whose result starts at an element of C.
func (p *Product[T]) part(row, col int, b *Packed[T]) Product[T] {
	q := *p
	q.B, q.C = *b, p.C[row*p.CStride+col:]
	q.Bias, q.Residual = From(p.Bias, col), From(p.Residual, row*p.ResidualStride+col)
	return q
}

// wordsOf returns a panel as words, and its magnitudes.
func (r *dotRoom) wordsOf(b *Packed[float32]) (Packed[float32], simd.Magnitudes) {
	u, words := b.unit, Packed[float32]{K: ints.CeilDiv(b.K, 2), N: b.N, width: b.width, rowStride: b.width}
	if b.interleaved {
		words.data, words.whole = b.words(), b.whole/2
		return words, u.weights
	}
	r.widen(b)
	words.data, words.rowStride = r.words, ints.RoundUp(b.N, lanes[float32]())
	simd.Interleave(words.data, b.data, b.K, words.rowStride, b.rowStride)
	if u.known {
		return words, u.weights
	}
	weights := simd.NoMagnitudes()
	weights.Include(b.data, b.K, b.N, b.rowStride)
	return words, weights
}

// widen makes a panel one of float32.
func (r *dotRoom) widen(b *Packed[float32]) {
	switch {
	case b.format == 0:
		return
	case b.interleaved:
		simd.Deinterleave(r.wide, b.words(), b.width)
	default:
		b.format.Widen(r.wide, b.halves[:b.K*b.width])
	}
	*b = Packed[float32]{K: b.K, N: b.N, data: r.wide, width: b.width, rowStride: b.width}
}

// words returns the first panel of an interleaved matrix.
func (b *Packed[T]) words() []float32 { return simd.View[float32](b.halves[:b.K*b.width]) }

// Round writes rows lo to hi of k elements of float32 as words for a unit that has Dots, and returns their magnitudes.
func (a *Rows[T]) Round(u *Unit, words []float32, stride, lo, hi, k int) simd.Magnitudes {
	if !a.holds(hi, k) || len(words) < (hi-lo-1)*stride+ints.CeilDiv(k, 2) {
		panic("gemm: rows are outside their data")
	}
	m, g := simd.NoMagnitudes(), simd.GemmArgs{Dots: u.Dots, Spacing: 4, CStride: 4 * stride}
	g.Taps, g.Depth = a.split(k)
	for row := lo; row < hi; row += g.Rows {
		g.Rows, g.C = min(hi-row, maxCallWork/k+1), unsafe.Pointer(&words[(row-lo)*stride])
		a.locate(&g, row, 0, 0)
		simd.RoundRows(&g, &m)
	}
	return m
}

func (a *Rows[T]) magnitudesOf(row, k int) simd.Magnitudes {
	m := simd.NoMagnitudes()
	taps, depth := a.split(k)
	for tap := range taps {
		m.Include(simd.View[float32](a.tap(row, tap)), 1, depth, 0)
	}
	return m
}
