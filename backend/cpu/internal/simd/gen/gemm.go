package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// These list the targets for each number of vectors in a panel. AVX2 has too few registers for more than two; see simd.GemmVectors.
var (
	panelWidths  = map[int][]vec.Target{1: vec.All, 2: vec.All, 3: {vec.NEON, vec.AVX512}, 4: {vec.NEON, vec.AVX512}}
	avx512Widths = map[int][]vec.Target{1: {vec.AVX512}, 2: {vec.AVX512}, 3: {vec.AVX512}, 4: {vec.AVX512}}
)

var _ = describe("gemm", func(f *vec.File) {
	f.Family("gemmSingle(args *GemmArgs)", panelWidths, panel{heights: []int{8, 7, 6, 5, 4, 3, 2, 1}}.emit)
	f.Family("gemmDouble(args *GemmArgs)", panelWidths, panel{heights: []int{6, 2, 1}, double: true}.emit)
	f.Kernel("gemmAbreast(args *GemmArgs)", []vec.Target{vec.AVX2}, func(k *vec.Kernel) { panel{heights: []int{1}, abreast: true}.emit(k, 8) })
	f.Kernel("gemmFloat16(args *GemmArgs)", vec.All, panel{heights: []int{6, 4, 2, 1}, narrow: vec.Float16}.emitWidest)
	f.Kernel("gemmBFloat16(args *GemmArgs)", vec.All, panel{heights: []int{6, 4, 2, 1}, narrow: vec.BFloat16}.emitWidest)
})

// panel emits the product of any number of rows with one panel, a tile of rows at a time.
type panel struct {
	vectors int
	heights []int // of tiles, falling to 1
	double  bool
	dots    bool     // elements are words of two bfloat16
	abreast bool     // the vectors lie in several panels, two in each
	narrow  vec.Type // how B is stored, if not as A is

	*vec.Kernel
	args, ahead, widened vec.Int
	// These move on with each tile. They live on the stack, to leave x86 a register for each row.
	rowsLeft, a, table, c, residual, tap, nextTile vec.Mem
}

func (p *panel) field(name string) vec.Mem { return p.args.Field("GemmArgs_" + name) }

func (p *panel) park(name string) vec.Mem {
	slot := p.Scratch(8)
	p.StoreScalar(vec.Int64, slot, p.Int(p.field(name)))
	return slot
}

func (p *panel) advance(slot vec.Mem, by vec.Operand) {
	p.StoreScalar(vec.Int64, slot, p.Plus(slot, by))
}

func (p panel) emitWidest(k *vec.Kernel) { p.emit(k, k.Registers()/8) }

func (p panel) emit(k *vec.Kernel, vectors int) {
	p.Kernel, p.vectors, k.Double = k, vectors, p.double
	if vectors == k.Registers()/8 && p.heights[0] > 6 {
		p.heights = p.heights[p.heights[0]-6:]
	}
	p.args = k.Arg("args")
	p.ahead, p.tap, p.nextTile = k.Int(p.field("Ahead")), k.Scratch(8), k.Scratch(8)
	p.rowsLeft, p.a, p.table, p.c, p.residual = p.park("Rows"), p.park("A"), p.park("Table"), p.park("C"), p.park("Residual")
	if p.narrow != 0 {
		p.widened = k.Int(p.field("Widened"))
	}

	next := k.NewLabel()
	k.Place(next)
	for i, height := range p.heights {
		lower, left := k.NewLabel(), k.Int(p.rowsLeft)
		k.JumpIf(left.Below(height), lower)
		if height > 4 && p.heights[i+1] == height-1 {
			// A tile of one or two rows waits on its own sums, so 8 rows go as 4+4 rather than 6+2.
			k.JumpIf(left.Is(height+1), lower)
			k.JumpIf(left.Is(height+2), lower)
			if height == 5 {
				k.JumpIf(left.Is(8), lower)
			}
		}
		p.tile(height)
		k.Jump(next)
		k.Place(lower)
	}
}

func (p *panel) tile(height int) {
	sums := make([][]vec.Vec, height)
	sums[0] = zeros(p.Kernel, p.vectors)
	bias := p.Int(p.field("Bias"))
	p.If(bias.IsNot(0), func() {
		p.eachWidth(func(tail *vec.Tail) {
			for v, sum := range sums[0] {
				p.Set(sum, p.LoadTail(bias.At(v*p.Bytes()), p.tailOf(v, tail)))
			}
		})
	})
	for r := 1; r < height; r++ {
		sums[r] = several(p.vectors, func(v int) vec.Vec { return p.Copy(sums[0][v]) })
	}

	if p.prefetchesRows() {
		// Memory past the last row may be unmapped, and a prefetch of that is slow.
		distance := p.Times(p.field("AStride"), height)
		p.SetIf(p.Int(p.rowsLeft).Below(2*height), distance, p.Int(0))
		p.StoreScalar(vec.Int64, p.nextTile, distance)
	}
	if height >= 4 {
		p.prefetchResult(height, func(matrix string) vec.Int {
			return p.Int(map[string]vec.Mem{"C": p.c, "Residual": p.residual}[matrix])
		})
	}
	b := p.Int(p.field("B"))
	p.StoreScalar(vec.Int64, p.tap, p.Int(0))
	nextTap, done := p.NewLabel(), p.NewLabel()
	p.Place(nextTap)
	p.JumpIf(p.Int(p.tap).AtLeast(p.field("Taps")), done)
	p.multiply(sums, p.runEnds(height), b)
	p.Inc(b, p.field("BSkip"))
	p.advance(p.tap, 1)
	p.Jump(nextTap)
	p.Place(done)

	p.eachWidth(func(tail *vec.Tail) { p.finish(sums, tail) })
	p.advance(p.rowsLeft, -height)
	p.advance(p.a, p.Times(p.field("AStride"), height))
	p.advance(p.table, p.Times(p.field("TableStride"), height))
	p.advance(p.c, p.Times(p.field("CStride"), height))
	p.advance(p.residual, p.Times(p.field("ResidualStride"), height))
}

// prefetchResult asks for the tile's part of C and of the residual, which at finds. They are needed only at its end.
func (p *panel) prefetchResult(height int, at func(matrix string) vec.Int) {
	fetch := func(matrix string) {
		row := at(matrix)
		p.Repeat(height, func() {
			for offset := 0; offset < p.vectors*p.Bytes(); offset += 64 {
				p.Prefetch(2, row.At(offset))
			}
			p.Inc(row, p.field(matrix+"Stride"))
		})
	}
	p.If(p.Int(p.field("Far")).IsNot(0), func() {
		fetch("C")
		residual := p.Int(p.field("Residual"))
		p.If(residual.IsNot(0), func() { p.If(residual.IsNot(p.field("C")), func() { fetch("Residual") }) })
	})
}

// eachWidth emits body for a panel whose last vector is partly used. Where masks
// are dear, it emits it again for a full one.
func (p *panel) eachWidth(body func(last *vec.Tail)) {
	count := p.Minus(p.field("Cols"), (p.vectors-1)*p.Lanes())
	if p.IsAVX512() {
		body(p.Tail(count))
		return
	}
	p.IfElse(count.Is(p.Lanes()), func() { body(nil) }, func() { body(p.Tail(count)) })
}

func (p *panel) tailOf(vector int, last *vec.Tail) *vec.Tail {
	if vector < p.vectors-1 {
		return nil
	}
	return last
}

// runEnds returns where the current tap's run ends in each row.
func (p *panel) runEnds(height int) []vec.Int {
	ends := make([]vec.Int, height)
	for r := range ends {
		ends[r] = p.NewInt()
	}
	p.IfElse(p.Int(p.table).Is(0), func() {
		first := p.Times(p.field("Depth"), p.field("Spacing"))
		offsets := p.Int(p.field("TapOffsets"))
		p.If(offsets.IsNot(0), func() {
			p.Inc(first, p.Times(p.LoadScalar(vec.Int32, offsets.At(0).Indexed(p.Int(p.tap), 4)), p.ElemSize()))
		})
		p.SetInt(ends[0], p.Plus(first, p.a))
		for r := 1; r < height; r++ {
			p.SetInt(ends[r], ends[r-1])
			p.Inc(ends[r], p.field("AStride"))
		}
	}, func() {
		entry := p.Plus(p.Times(p.tap, 4), p.table)
		for _, end := range ends {
			offset := p.LoadScalar(vec.Int32, entry.At(0))
			p.SetInt(end, p.field("A"))
			p.SetInt(end, p.Address(end.At(0).Indexed(offset, p.ElemSize())))
			p.SetIf(offset.Below(0), end, p.Int(p.field("Zero")))
			p.Inc(end, p.Times(p.field("Depth"), p.ElemSize()))
			p.Inc(entry, p.field("TableStride"))
		}
	})
	return ends
}

// multiply adds the products of one tap to the sums.
func (p *panel) multiply(sums [][]vec.Vec, ends []vec.Int, b vec.Int) {
	const unroll = 4
	size, bSize := p.ElemSize(), p.Bytes()
	if p.narrow != 0 {
		bSize /= 2
	}
	// One offset, rising to 0, serves every row on x86; NEON moves each row's pointer instead.
	offset := p.Minus(0, p.Times(p.field("Depth"), p.field("Spacing")))
	element := func(r, i int) vec.Mem { return ends[r].At(i*size).Indexed(offset, 1) }
	if p.IsNEON() {
		element = func(r, i int) vec.Mem { return ends[r].At(i * size) }
		for _, end := range ends {
			p.Inc(end, offset)
		}
	}
	stride := p.Int(p.field("BStride"))
	places := p.weightPlaces(b, bSize)
	step := func(i int) {
		if p.abreast {
			factor := p.Factor(element(0, i))
			for v, sum := range sums[0] {
				p.Accumulate(sum, p.Load(places[v]), factor)
			}
			p.Inc(b, stride)
			return
		}
		weights := several(p.vectors, func(v int) vec.Vec {
			if p.narrow != 0 {
				return p.Widen(p.narrow, places[v])
			}
			return p.Load(places[v])
		})
		p.Inc(b, stride)
		if p.narrow != 0 && len(sums) == p.heights[0] {
			p.keepWidened(weights)
		}
		for r, row := range sums {
			factor := p.Factor(element(r, i))
			for v, sum := range row {
				accumulate(p.Kernel, p.dots, sum, weights[v], factor)
			}
		}
	}
	moveOn := func(bytes vec.Operand) {
		if p.IsNEON() {
			for _, end := range ends {
				p.Inc(end, bytes)
			}
		}
		p.Inc(offset, bytes)
	}
	p.If(p.Int(p.field("Spacing")).Is(size), func() {
		p.While(offset.AtMost(-unroll*size), func() {
			p.prefetchWeights()
			if p.prefetchesRows() {
				below := p.Plus(offset, p.nextTile)
				for _, end := range ends {
					p.Prefetch(1, end.At(0).Indexed(below, 1))
				}
			}
			for i := range unroll {
				step(i)
			}
			moveOn(unroll * size)
		})
	})
	p.While(offset.Below(0), func() {
		step(0)
		moveOn(p.field("Spacing"))
	})
}

// weightPlaces returns where each vector of the row of B at b lies.
func (p *panel) weightPlaces(b vec.Int, size int) []vec.Mem {
	var places []vec.Mem
	for v := range p.vectors {
		place := b.At(v * size)
		if p.abreast && v%2 == 1 {
			place = places[v-1].Plus(size)
		} else if p.abreast {
			place = b.At(0).Indexed(p.Times(p.field("PanelStride"), v/2), 1)
		}
		places = append(places, place)
	}
	return places
}

func (p *panel) keepWidened(weights []vec.Vec) {
	p.If(p.widened.IsNot(0), func() {
		for v, weight := range weights {
			p.Store(p.widened.At(v*p.Bytes()), weight)
		}
		p.Inc(p.widened, len(weights)*p.Bytes())
	})
}

func (p *panel) prefetchWeights() {
	offset := p.Int(0)
	p.DoWhile(func() {
		p.Prefetch(2, p.ahead.At(0).Indexed(offset, 1))
		p.Inc(offset, p.field("AheadPart"))
	}, offset.Below(p.field("AheadSpan")))
	p.Inc(p.ahead, p.field("AheadStep"))
}

// prefetchesRows reports whether the loop has slots to spare for fetching the next tile's rows of A.
func (p *panel) prefetchesRows() bool { return p.IsAVX512() && p.vectors >= 3 }

// finish adds the other terms to the sums, clamps them and stores them.
func (p *panel) finish(sums [][]vec.Vec, last *vec.Tail) {
	each := func(start vec.Mem, stride string, body func(sum vec.Vec, m vec.Mem, tail *vec.Tail)) {
		at := p.Int(start)
		for r, row := range sums {
			if r > 0 {
				p.Inc(at, p.field(stride))
			}
			for v, sum := range row {
				body(sum, at.At(v*p.Bytes()), p.tailOf(v, last))
			}
		}
	}
	add := func(sum vec.Vec, m vec.Mem, tail *vec.Tail) { p.Set(sum, p.Add(sum, p.LoadTail(m, tail))) }
	p.If(p.Int(p.field("Accumulate")).IsNot(0), func() { each(p.c, "CStride", add) })
	p.If(p.Int(p.residual).IsNot(0), func() { each(p.residual, "ResidualStride", add) })
	if !p.double {
		p.If(p.Int(p.field("Clamp")).IsNot(0), func() {
			lo, hi := p.Broadcast(p.field("Lo")), p.Broadcast(p.field("Hi"))
			for _, row := range sums {
				for _, sum := range row {
					p.Set(sum, p.Clamp(sum, lo, hi))
				}
			}
		})
	}
	each(p.c, "CStride", func(sum vec.Vec, m vec.Mem, tail *vec.Tail) { p.StoreTail(m, sum, tail) })
}
