package main

import (
	"fmt"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

var _ = describe("bytegemm", func(f *vec.File) {
	wide := []vec.Target{vec.NEON, vec.NEONDot, vec.AVX512, vec.AVX512VNNI}
	for i, on := range [][]vec.Target{withDot, withDot, wide, wide} {
		f.Kernel(fmt.Sprint("byteGemm", i+1, "(args *ByteArgs)"), on, func(k *vec.Kernel) {
			w := newByteWindows(k)
			w.tiles([]int{6, 4, 2, 1}, func(rows []vec.Int) { w.product(rows, i+1, 1) })
		})
	}
	for vectors := 1; vectors <= 2; vectors++ {
		f.Kernel(fmt.Sprint("byteGemmOctets", vectors, "(args *ByteArgs)"), []vec.Target{vec.AVX2}, func(k *vec.Kernel) {
			w := newByteWindows(k)
			w.tiles([]int{3, 2, 1}, func(rows []vec.Int) { w.product(rows, vectors, 2) })
		})
	}
	f.Kernel("byteDepthwise(args *ByteArgs)", []vec.Target{vec.NEON, vec.AVX2, vec.AVX512, vec.AVX512VNNI}, func(k *vec.Kernel) {
		w := newByteWindows(k)
		w.tiles([]int{6, 2, 1}, w.depthwise)
	})
})

// byteWindows emits the kernels that take a simd.ByteArgs.
type byteWindows struct {
	*vec.Kernel
	args, ahead vec.Int
	row         vec.Mem // on the stack, to leave x86 a register for each row
}

func newByteWindows(k *vec.Kernel) *byteWindows {
	w := &byteWindows{Kernel: k, args: k.Arg("args"), row: k.Scratch(8)}
	w.ahead = k.Int(w.field("Ahead"))
	return w
}

func (w *byteWindows) field(name string) vec.Mem { return w.args.Field("ByteArgs_" + name) }

// tiles runs body on the starts of all rows, as many at a time as the heights allow.
func (w *byteWindows) tiles(heights []int, body func(rows []vec.Int)) {
	w.StoreScalar(vec.Int64, w.row, w.Int(0))
	for _, height := range heights {
		top, end := w.NewLabel(), w.NewLabel()
		w.Place(top)
		w.JumpIf(w.Plus(w.row, height).Above(w.field("Rows")), end)
		starts := w.Plus(w.Times(w.row, 8), w.field("RowOffsets"))
		rows := make([]vec.Int, height)
		for r := range rows {
			rows[r] = w.Plus(starts.At(8*r), w.field("A"))
		}
		body(rows)
		w.StoreScalar(vec.Int64, w.row, w.Plus(w.row, height))
		w.Jump(top)
		w.Place(end)
	}
}

// eachTap runs body on a copy of the offset of each tap.
func (w *byteWindows) eachTap(body func(offset vec.Int)) {
	tap := w.Int(w.field("TapOffsets"))
	w.Repeat(w.field("Taps"), func() {
		body(w.Int(tap.At(0)))
		w.Inc(tap, 8)
	})
}

// sumsOfTile returns the address of the first row's sums.
func (w *byteWindows) sumsOfTile() vec.Int {
	return w.Plus(w.Times(w.row, w.field("SumsStride")), w.field("Sums"))
}

// product takes one quad of each row at a time, or two.
func (w *byteWindows) product(rows []vec.Int, vectors, quads int) {
	sums := make([][]vec.Vec, len(rows))
	initial := w.Int(w.field("Initial"))
	for r := range sums {
		for v := range vectors {
			sums[r] = append(sums[r], w.Load(initial.At(v*w.Bytes())))
		}
	}
	b := w.Int(w.field("B"))
	var flip vec.Vec
	if w.IsNEON() {
		flip = w.Hold(w.Bits(0x80808080))
	}
	step := func(offset vec.Int) {
		weights := w.nextWeights(b, vectors)
		for r, row := range sums {
			quad := byteQuad(w.Kernel, rows[r].At(0).Indexed(offset, 1))
			if w.IsNEON() {
				quad = w.Xor(quad, flip)
			}
			for v, sum := range row {
				dotQuads(w.Kernel, sum, weights[v], quad, true)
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
			w.Prefetch(2, w.ahead.At(0))
			w.Inc(w.ahead, w.field("AheadStep"))
			wideStep(offset)
			w.Inc(offset, 4*quads)
		}, offset.Below(end))
	})
	if w.Target == vec.AVX2 || w.Target == vec.AVX512 {
		place := w.Int(w.field("ExtraPlaces"))
		w.SetInt(b, w.field("ExtraB"))
		w.Repeat(w.field("Extras"), func() {
			offset := w.Int(w.Int(w.field("TapOffsets")).At(0).Indexed(w.Int(place.At(0)), 8))
			w.Inc(offset, place.At(8))
			step(offset)
			w.Inc(place, 16)
		})
	}

	terms := w.Int(w.field("RowTerms"))
	w.If(terms.IsNot(0), func() {
		w.Inc(terms, w.Times(w.row, w.Bytes()))
		factors := w.Int(w.field("ColumnFactors"))
		for r, row := range sums {
			term := w.Load(terms.At(r * w.Bytes()))
			for v, sum := range row {
				w.Set(sum, w.AddInt(sum, w.MulInt(w.Load(factors.At(v*w.Bytes())), term)))
			}
		}
	})
	out := w.sumsOfTile()
	for _, row := range sums {
		for v, sum := range row {
			w.Store(out.At(v*w.Bytes()), sum)
		}
		w.Inc(out, w.field("SumsStride"))
	}
}

func (w *byteWindows) nextWeights(b vec.Int, vectors int) []vec.Vec {
	weights := make([]vec.Vec, vectors)
	for v := range weights {
		weights[v] = w.Load(b.At(v * w.Bytes()))
	}
	w.Inc(b, vectors*w.Bytes())
	return weights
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
		sums := make([]vec.Vec, len(rows))
		initial := w.Int(w.field("Initial"))
		for r := range sums {
			sums[r] = w.Load(initial.At(0).Indexed(channel, 4))
		}
		w.eachTap(func(offset vec.Int) {
			w.Inc(offset, channel)
			weights := w.Load(b.At(0))
			w.Inc(b, w.Bytes())
			for r, sum := range sums {
				// The upper half of each lane of x is 0, so products of halves add up to that of the lane.
				switch x := w.Widen(vec.Uint8, rows[r].At(0).Indexed(offset, 1)); {
				case w.IsNEON():
					w.Word(0x4ea09400, "mla %v.4s, %v.4s, %v.4s", sum, x, weights)
				case w.Target == vec.AVX512VNNI:
					w.Raw("VPDPWSSD %v, %v, %v", weights, x, sum)
				default:
					w.Raw("VPADDD %v, %[2]v, %[2]v", w.X86("VPMADDWD", weights, x), sum)
				}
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
