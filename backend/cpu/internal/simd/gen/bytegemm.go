package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("bytegemm", func(f *vec.File) {
	for _, d := range dots {
		f.Product("ByteTiles"+d.name, "TileArgs", d.on, func(k *vec.Kernel) {
			w := byteWindows{newTiler(k), d}
			if d.on == vec.AVX2 && d.saturates {
				k.If(k.Int(w.field("Octets")).IsNot(0), func() { w.eachWidth([]int{3, 2, 1}, 2) })
			}
			w.eachWidth([]int{6, 4, 2, 1}, 1)
		})
		if d.addHalves != nil {
			f.Product("ByteDepthwise"+d.name, "TileArgs", d.on, func(k *vec.Kernel) {
				w := byteWindows{newTiler(k), d}
				w.tiles([]int{6, 2, 1}, w.depthwise)
			})
		}
	}
	f.Kernel("addRowTerms(sums, terms, factors []int32, rows, stride, termsStride int)", vec.All, func(k *vec.Kernel) {
		sums, terms, factors := k.Arg("sums"), k.Arg("terms"), k.Arg("factors")
		stride, termsStride := k.Times(k.Arg("stride"), 4), k.Times(k.Arg("termsStride"), 4)
		k.Repeat(k.Arg("rows"), func() {
			term := k.Broadcast(terms.At(0))
			k.EachWhole(k.Len("factors"), 1, func(s vec.Span) { s.Store(sums, k.AddInt(s.Load(sums), k.MulInt(s.Load(factors), term))) })
			k.Inc(sums, stride)
			k.Inc(terms, termsStride)
		})
	})
})

// byteWindows emits the kernels that read rows of bytes where they lie.
type byteWindows struct {
	tiler
	dot dot
}

// eachWidth emits the product for each number of vectors that a panel may have, and returns from the kernel.
func (w *byteWindows) eachWidth(heights []int, quads int) {
	for vectors := w.Registers() / 8; vectors > 0; vectors-- {
		w.If(w.Int(w.field("Cols")).Is(vectors*w.Lanes()), func() {
			w.tiles(heights, func(rows []vec.Int) { w.product(rows, vectors, quads) })
		})
	}
	w.Return()
}

// tiles runs body on the starts of all rows, as many at a time as the heights allow.
func (w *byteWindows) tiles(heights []int, body func(rows []vec.Int)) {
	w.eachTile(heights, func(height int) {
		starts := w.Plus(w.Times(w.row, 8), w.field("RowOffsets"))
		rows := make([]vec.Int, height)
		for r := range rows {
			rows[r] = w.Plus(starts.At(8*r), w.field("A"))
		}
		body(rows)
	})
}

// eachTap runs body on a copy of the offset of each tap.
func (w *byteWindows) eachTap(body func(offset vec.Int)) {
	tap := w.Int(w.field("TapOffsets"))
	w.Repeat(w.field("Taps"), func() {
		body(w.Int(tap.At(0)))
		w.Inc(tap, 8)
	})
}

// product takes one quad of each row at a time, or two.
func (w *byteWindows) product(rows []vec.Int, vectors, quads int) {
	sums := w.initialSums(len(rows), vectors)
	b := w.Int(w.field("B"))
	var flip vec.Vec
	if w.IsNEON() {
		flip = w.Hold(w.Bits(0x80808080))
	}
	step := func(offset vec.Int) {
		weights := w.nextWeights(b, vectors)
		for r, row := range sums {
			quad := w.dot.load(w.Kernel, rows[r].At(0).Indexed(offset, 1))
			if w.IsNEON() {
				quad = w.Xor(quad, flip)
			}
			for v, sum := range row {
				w.dot.add(w.Kernel, sum, weights[v], quad, true)
			}
		}
	}
	wideStep := step
	if quads == 2 {
		wideStep = w.octetStep(sums, rows, b)
	}
	w.eachTap(func(offset vec.Int) {
		end := w.Plus(offset, w.field("Depth"))
		w.DoWhile(func() {
			w.prefetchLine()
			wideStep(offset)
			w.Inc(offset, 4*quads)
		}, offset.Below(end))
	})
	if w.dot.saturates {
		place := w.Int(w.field("ExtraPlaces"))
		w.SetInt(b, w.field("ExtraB"))
		w.Repeat(w.field("Extras"), func() {
			offset := w.Int(w.Int(w.field("TapOffsets")).At(0).Indexed(w.Int(place.At(0)), 8))
			w.Inc(offset, place.At(8))
			step(offset)
			w.Inc(place, 16)
		})
	}
	w.storeSums(sums)
}

// octetStep adds the products of two quads in 16 bits before it widens them, which saves one multiplication in four.
func (w *byteWindows) octetStep(sums [][]vec.Vec, rows []vec.Int, b vec.Int) func(offset vec.Int) {
	ones := w.Hold(w.Bits(0x00010001))
	return func(offset vec.Int) {
		vectors := len(sums[0])
		weights := w.nextWeights(b, 2*vectors)
		for r, row := range sums {
			first, second := w.Broadcast(rows[r].At(0).Indexed(offset, 1)), w.Broadcast(rows[r].At(4).Indexed(offset, 1))
			w.Interleave(vectors, func(v int) {
				fours := w.X86("VPADDW", w.X86("VPMADDUBSW", weights[v], first), w.X86("VPMADDUBSW", weights[vectors+v], second))
				w.Raw("VPADDD %v, %[2]v, %[2]v", w.X86("VPMADDWD", ones, fours), row[v])
			})
		}
	}
}

func (w *byteWindows) depthwise(rows []vec.Int) {
	b, channel := w.Int(w.field("B")), w.Int(0)
	w.DoWhile(func() {
		initial := w.Int(w.field("Initial"))
		sums := several(len(rows), func(int) vec.Vec { return w.Load(initial.At(0).Indexed(channel, 4)) })
		w.eachTap(func(offset vec.Int) {
			w.Inc(offset, channel)
			weights := w.Load(b.At(0))
			w.Inc(b, w.Bytes())
			for r, sum := range sums {
				// The upper half of each lane of x is 0, so products of halves add up to that of the lane.
				w.dot.addHalves(w.Kernel, sum, weights, w.Widen(vec.Uint8, rows[r].At(0).Indexed(offset, 1)))
			}
		})
		out := w.sumsOfTile()
		for _, sum := range sums {
			w.Store(out.At(0).Indexed(channel, 4), sum)
			w.Inc(out, w.field("SumsStride"))
		}
		w.Inc(channel, w.Lanes())
	}, channel.Below(w.field("Cols")))
}
