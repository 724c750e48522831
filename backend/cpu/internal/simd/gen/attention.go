package main

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

var _ = describe("attention", func(f *vec.File) {
	f.Kernel("addOrReplace(scores, terms []float32, limit float32)", vec.All, func(k *vec.Kernel) {
		scores, terms, limit := k.Arg("scores"), k.Arg("terms"), k.FloatArg("limit")
		k.Each(k.Len("scores"), 2, func(s vec.Span) {
			term := s.Load(terms)
			s.Store(scores, k.Select(k.LessOrEqual(term, limit), term, k.Add(s.Load(scores), term)))
		})
	})
	f.Family("columnProduct(args *columnArgs)", panelWidths, func(k *vec.Kernel, vectors int) { columnProduct(k, vectors, false) })
	f.Kernel("expColumns(scores, peak, total, keep []float32, rows int)", vec.All, expColumns)
	f.Kernel("rotate(y, x, cos, sin []float32, count, half, distance int)", vec.All, rotate)
})

func columnProduct(k *vec.Kernel, vectors int, dots bool) {
	args := k.Arg("args")
	field := func(name string) vec.Mem { return args.Field("columnArgs_" + name) }
	a, c, left := k.Int(field("a")), k.Int(field("c")), k.Int(field("rows"))
	rowStride, rowBytes := k.Int(field("rowStride")), vectors*k.Bytes()

	tile := func(height int) {
		sums := zeros(k, height*vectors)
		keep := k.Int(field("keep"))
		k.If(keep.IsNot(0), func() {
			for v := range vectors {
				factor := k.Load(keep.At(v * k.Bytes()))
				for i := v; i < len(sums); i += vectors {
					k.Accumulate(sums[i], k.Load(c.At(i*k.Bytes())), factor)
				}
			}
		})
		// Each pointer serves three rows, through an index of 0, 1 or 2 strides.
		triples := []vec.Int{k.Int(a)}
		for r := 3; r < height; r += 3 {
			triples = append(triples, k.Plus(k.Times(rowStride, r), a))
		}
		b, depthStride := k.Int(field("b")), k.Int(field("depthStride"))
		k.Repeat(field("depth"), func() {
			columns := loadVectors(k, b.At(0), vectors)
			for r := range height {
				element := triples[r/3].At(0)
				if r%3 > 0 {
					element = element.Indexed(rowStride, r%3)
				}
				factor := k.Factor(element)
				for v, column := range columns {
					accumulate(k, dots, sums[r*vectors+v], column, factor)
				}
			}
			for _, p := range triples {
				k.Inc(p, depthStride)
			}
			k.Inc(b, rowBytes)
		})
		for i, sum := range sums {
			k.Store(c.At(i*k.Bytes()), sum)
		}
		k.Inc(a, k.Times(rowStride, height))
		k.Inc(c, height*rowBytes)
		k.Dec(left, height)
	}

	tallest := 8
	if vectors == k.Registers()/8 {
		tallest = 6
	}
	done := k.NewLabel()
	k.While(left.AtLeast(tallest), func() {
		if tallest == 6 {
			k.JumpIf(left.Is(8), done) // two rows alone would wait on their own sums
		}
		tile(tallest)
	})
	k.Place(done)
	for _, height := range []int{4, 2, 1} {
		k.While(left.AtLeast(height), func() { tile(height) })
	}
}

// softmaxWeights returns a function that gives e**x for x <= 0, and 0 where that is too small to matter.
// It takes several vectors through each step together, since one alone would wait on its last result.
func softmaxWeights(k *vec.Kernel) func(x ...vec.Vec) []vec.Vec {
	if !k.IsAVX512() {
		return func(x ...vec.Vec) []vec.Vec {
			return several(len(x), func(i int) vec.Vec { return expNegative(k, x[i]) })
		}
	}
	log2E, least := k.Hold(k.Const(math.Log2E)), k.Hold(k.Const(-100))
	var terms []vec.Vec // of 2**f for f from 0 to 1, the highest first
	for _, c := range []float64{0.0018671305, 0.009017029, 0.055799913, 0.24016444, 0.6931513, 1} {
		terms = append(terms, k.Hold(k.Const(c)))
	}
	return func(x ...vec.Vec) []vec.Vec {
		const notLess, roundDown = 5, 9
		power := several(len(x), func(i int) vec.Vec { return k.Mul(x[i], log2E) })
		fraction := several(len(x), func(i int) vec.Vec { return k.X86("VREDUCEPS", roundDown, power[i]) })
		sum := several(len(x), func(int) vec.Vec { return k.Copy(terms[0]) })
		for _, term := range terms[1:] {
			for i := range sum {
				k.Raw("VFMADD213PS %v, %v, %v", term, fraction[i], sum[i])
			}
		}
		return several(len(x), func(i int) vec.Vec {
			matters, y := k.NewMask(), k.NewVec()
			k.Raw("VCMPPS $%d, %v, %v, %v", notLess, least, power[i], matters)
			k.Raw("VSCALEFPS.Z %v, %v, %v, %v", power[i], sum[i], matters, y) // it rounds the power down
			return y
		})
	}
}

func expColumns(k *vec.Kernel) {
	const unroll = 4
	scores, peaks, totals, keeps := k.Arg("scores"), k.Arg("peak"), k.Arg("total"), k.Arg("keep")
	stride, weights := k.Times(k.Len("peak"), 4), softmaxWeights(k)
	down := func(body func(rows []vec.Mem)) {
		at, left, third := k.Int(scores), k.Arg("rows"), k.Times(stride, 3)
		rows := []vec.Mem{at.At(0), at.At(0).Indexed(stride, 1), at.At(0).Indexed(stride, 2), at.At(0).Indexed(third, 1)}
		for _, count := range []int{unroll, 1} {
			k.While(left.AtLeast(count), func() {
				body(rows[:count])
				k.SetInt(at, k.Address(at.At(0).Indexed(stride, count)))
				k.Dec(left, count)
			})
		}
	}
	k.Repeat(k.Quotient(k.Len("peak"), k.Lanes()), func() {
		old := k.Load(peaks.At(0))
		most := [unroll]vec.Vec{k.Copy(old), k.Copy(old), k.Copy(old), k.Copy(old)}
		down(func(rows []vec.Mem) {
			for i, row := range rows {
				k.Set(most[i], k.Max(k.Load(row), most[i]))
			}
		})
		peak := k.Max(k.Max(most[0], most[1]), k.Max(most[2], most[3]))
		k.Store(peaks.At(0), peak)

		sum := k.Zero()
		down(func(rows []vec.Mem) {
			x := several(len(rows), func(i int) vec.Vec { return k.Sub(k.Load(rows[i]), peak) })
			for i, weight := range weights(x...) {
				k.Store(rows[i], weight)
				k.Set(sum, k.Add(sum, weight))
			}
		})
		keep := weights(k.Sub(old, peak))[0]
		k.Store(keeps.At(0), keep)
		k.Store(totals.At(0), k.MulAdd(k.Load(totals.At(0)), keep, sum))
		for _, p := range []vec.Int{scores, peaks, totals, keeps} {
			k.Inc(p, k.Bytes())
		}
	})
}

func rotate(k *vec.Kernel) {
	both := func(name, distance string) (first, second vec.Int) {
		first = k.Arg(name)
		return first, k.Plus(k.Times(k.Arg(distance), 4), first)
	}
	y1, y2 := both("y", "half")
	x1, x2 := both("x", "half")
	cos1, cos2 := both("cos", "distance")
	sin1, sin2 := both("sin", "distance")
	k.Each(k.Arg("count"), 1, func(s vec.Span) {
		a, b := s.Load(x1), s.Load(x2)
		first := k.Mul(a, s.Load(cos1))
		k.Deduct(first, b, s.Load(sin1))
		s.Store(y1, first)
		s.Store(y2, k.MulAdd(a, s.Load(sin2), k.Mul(b, s.Load(cos2))))
	})
}
