package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("split", func(f *vec.File) {
	f.Kernel("includeMagnitudes(m *Magnitudes, x []float32, rows, cols, stride int)", vec.All, includeMagnitudes)
	f.Kernel("split(args *SplitArgs)", vec.All, func(k *vec.Kernel) {
		args := k.Arg("args")
		field := func(name string) vec.Mem { return args.Field("SplitArgs_" + name) }
		for parts := range 4 {
			k.If(k.Int(field("Parts")).Is(parts), func() { split(k, field, parts) })
		}
	})
	f.Kernel("storeSums(args *GemmArgs)", vec.All, storeSums)
})

func includeMagnitudes(k *vec.Kernel) {
	x, cols, stride := k.Arg("x"), k.Arg("cols"), k.Times(k.Arg("stride"), 4)
	survey := newSurvey(k, k.Arg("m"))
	k.Repeat(k.Arg("rows"), func() {
		k.Each(cols, 2, func(s vec.Span) { survey.include(s.Load(x)) })
		k.Inc(x, stride)
	})
	survey.store()
}

// survey holds a simd.Magnitudes in registers.
type survey struct {
	*vec.Kernel
	m                                     vec.Int
	least, greatest, anyBits, noSign, one vec.Vec
}

func newSurvey(k *vec.Kernel, m vec.Int) *survey {
	s := &survey{Kernel: k, m: m, noSign: k.Hold(k.Bits(1<<31 - 1)), one: k.Hold(k.Bits(1))}
	s.least, s.greatest, s.anyBits = k.Broadcast(s.field("Least")), k.Broadcast(s.field("Greatest")), k.Broadcast(s.field("Any"))
	return s
}

func (s *survey) field(name string) vec.Mem { return s.m.Field("Magnitudes_" + name) }

func (s *survey) include(v vec.Vec) {
	bits := s.And(v, s.noSign)
	s.Set(s.least, s.MinUnsigned(s.least, s.SubInt(bits, s.one)))
	s.Set(s.greatest, s.MaxUnsigned(s.greatest, bits))
	s.Set(s.anyBits, s.Or(s.anyBits, bits))
}

func (s *survey) store() {
	s.StoreFirst(s.field("Least"), s.Fold(s.least, s.MinUnsigned))
	s.StoreFirst(s.field("Greatest"), s.Fold(s.greatest, s.MaxUnsigned))
	s.StoreFirst(s.field("Any"), s.Fold(s.anyBits, s.Or))
}

func split(k *vec.Kernel, field func(name string) vec.Mem, parts int) {
	fromBlock, toBlock, words := k.Int(field("From")), k.Int(field("To")), k.Int(field("Words"))
	halfway, highHalf := k.Hold(k.Bits(0x8000)), k.Hold(k.Bits(0xffff0000))
	k.Repeat(field("Blocks"), func() {
		from, to := k.Int(fromBlock), k.Int(toBlock)
		k.Repeat(field("Lines"), func() {
			partner, index := k.Plus(from, field("Partner")), k.Int(0)
			k.DoWhile(func() {
				if parts == 0 {
					low, high := k.Widen(vec.Uint16, from.At(0).Indexed(index, 2)), k.Widen(vec.BFloat16, partner.At(0).Indexed(index, 2))
					k.Store(to.At(0).Indexed(index, 4), k.Or(low, high))
				} else {
					rests := []vec.Vec{k.Load(from.At(0).Indexed(index, 4)), k.Load(partner.At(0).Indexed(index, 4))}
					out := k.Address(to.At(0).Indexed(index, 4))
					for part := range parts {
						var nearest [2]vec.Vec
						for i, rest := range rests {
							nearest[i] = k.And(k.AddInt(rest, halfway), highHalf)
							if part < parts-1 {
								rests[i] = k.Sub(rest, nearest[i])
							}
						}
						k.Store(out.At(0), k.Or(k.ShiftRight(nearest[0], 16), nearest[1]))
						k.Inc(out, field("ToPart"))
					}
				}
				k.Inc(index, k.Lanes())
			}, index.Below(words))
			k.Inc(from, field("FromLine"))
			k.Inc(to, field("ToLine"))
		})
		k.Inc(fromBlock, field("FromBlock"))
		k.Inc(toBlock, field("ToBlock"))
	})
}

func storeSums(k *vec.Kernel) {
	args := k.Arg("args")
	field := func(name string) vec.Mem { return args.Field("GemmArgs_" + name) }
	sums, c, residual := k.Int(field("A")), k.Int(field("C")), k.Int(field("Residual"))
	bias, accumulates, hasResidual := k.Int(field("Bias")), k.Int(field("Accumulate")), k.Int(residual)
	cols := k.Int(field("Cols"))
	k.Repeat(field("Rows"), func() {
		k.Each(cols, 1, func(s vec.Span) {
			total := s.Load(sums)
			for _, term := range [][2]vec.Int{{bias, bias}, {accumulates, c}, {hasResidual, residual}} {
				k.If(term[0].IsNot(0), func() { k.Set(total, k.Add(total, s.Load(term[1]))) })
			}
			s.Store(c, total)
		})
		k.Inc(sums, field("AStride"))
		k.Inc(c, field("CStride"))
		k.Inc(residual, field("ResidualStride"))
	})
}
