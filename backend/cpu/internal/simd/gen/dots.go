package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// These are the kernels for float32, with AVX512-BF16's dot product in FMA's place, and what feeds them.
var _ = describe("dots", func(f *vec.File) {
	f.Family("gemmDots(args *GemmArgs)", avx512Widths, panel{heights: []int{8, 7, 6, 5, 4, 3, 2, 1}, dots: true}.emit)
	f.Family("leanDots(args *GemmArgs)", avx512Widths, func(k *vec.Kernel, vectors int) { newLean(k, vectors).emitRuns(true) })
	f.Family("columnDots(args *columnArgs)", avx512Widths, func(k *vec.Kernel, vectors int) { columnProduct(k, vectors, true) })
	f.Kernel("roundRows(args *GemmArgs, m *Magnitudes)", []vec.Target{vec.AVX512}, roundRows)
	f.Kernel("deinterleave(low, high, words []float32)", vec.All, func(k *vec.Kernel) {
		low, high, words := k.Arg("low"), k.Arg("high"), k.Arg("words")
		k.EachWhole(k.Len("words"), 1, func(s vec.Span) {
			word := s.Load(words)
			s.Store(low, k.ShiftLeft(word, 16))
			s.Store(high, k.And(word, k.Bits(0xffff0000)))
		})
	})
})

// accumulate adds a product to sum: of two float32, or with dots of two words of bfloat16.
func accumulate(k *vec.Kernel, dots bool, sum, a, b vec.Vec) {
	if dots {
		k.Encoded(vec.Encoding{Mnemonic: "vdpbf16ps", Prefix: 0xf3, Opcode: 0x52, Fields: "rvm"}, sum, a, b)
	} else {
		k.Accumulate(sum, a, b)
	}
}

func roundRows(k *vec.Kernel) {
	p := panel{Kernel: k, args: k.Arg("args"), tap: k.Scratch(8)}
	p.a, p.table = p.park("A"), p.park("Table")
	survey := newSurvey(k, k.Arg("m"))
	round := func(low, high vec.Vec) vec.Vec {
		halves := k.NewVec()
		k.Encoded(vec.Encoding{Mnemonic: "vcvtne2ps2bf16", Prefix: 0xf2, Opcode: 0x72, Fields: "rvm"}, halves, high, low)
		return halves
	}
	row := k.Int(p.field("C"))
	k.Repeat(p.field("Rows"), func() {
		end := k.Int(row)
		k.StoreScalar(vec.Int64, p.tap, k.Int(0))
		k.Repeat(p.field("Taps"), func() {
			// One index, rising to 0, serves the run and its copy.
			run, index := p.runEnds(1)[0], k.Minus(0, p.field("Depth"))
			k.Inc(end, k.Times(p.field("Depth"), 2))
			from, to := run.At(0).Indexed(index, 4), end.At(0).Indexed(index, 2)
			k.While(index.AtMost(-2*k.Lanes()), func() {
				low, high := k.Load(from), k.Load(from.Plus(k.Bytes()))
				survey.include(low)
				survey.include(high)
				k.Store(to, round(low, high))
				k.Inc(index, 2*k.Lanes())
			})
			k.While(index.Below(0), func() {
				tail := k.Tail(k.Minus(0, index))
				last := k.LoadTail(from, tail)
				survey.include(last)
				k.Raw("VMOVDQU16 %v, %v, %v", round(last, last).As("Y"), tail.Mask(), to)
				k.Inc(index, k.Lanes())
			})
			p.advance(p.tap, 1)
		})
		p.advance(p.a, p.field("AStride"))
		p.advance(p.table, p.field("TableStride"))
		k.Inc(row, p.field("CStride"))
	})
	survey.store()
}
