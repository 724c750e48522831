package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("quantize", func(f *vec.File) {
	f.Kernel("quantize(y []uint8, x []float32, scale, lo, hi float32, zero, flip int32)", vec.All, func(k *vec.Kernel) {
		x, scale, lo, hi := k.Arg("x"), k.FloatArg("scale"), k.FloatArg("lo"), k.FloatArg("hi")
		zero, flip, inverse := k.FloatArg("zero"), k.FloatArg("flip"), k.Div(k.Const(1), scale)
		fillBytes(k, k.Arg("y"), k.Len("x"), func(s byteSpan) vec.Vec {
			// One step of correction gives the rounded quotient, several times sooner than dividing.
			v := bound(k, s.words(x), lo, hi)
			quotient := k.Mul(v, inverse)
			k.Deduct(v, quotient, scale)
			k.Accumulate(quotient, v, inverse)
			return k.Xor(k.AddInt(k.ToInt(quotient), zero), flip)
		})
	})
	f.Kernel("dequantize(y []float32, x []uint8, scale float32, zero, flip int32)", vec.All, func(k *vec.Kernel) {
		y, x, scale, zero, flip := k.Arg("y"), k.Arg("x"), k.FloatArg("scale"), k.FloatArg("zero"), k.FloatArg("flip")
		eachByteSpan(k, k.Len("x"), func(spans []byteSpan) {
			for _, s := range spans {
				k.StoreTail(s.at(y, 4), k.Mul(k.ToFloat(k.SubInt(k.Xor(s.bytes(x), flip), zero)), scale), s.tail)
			}
		})
	})
	f.Kernel("widenRange(bounds *[2]float32, x []float32)", vec.All, func(k *vec.Kernel) {
		bounds, x := k.Arg("bounds"), k.Arg("x")
		least, most := k.Min, k.Max
		if k.IsNEON() {
			least = func(a, b vec.Vec) vec.Vec { return k.NEON(0x4ea0c400, "fminnm %v.4s, %v.4s, %v.4s", a, b) }
			most = func(a, b vec.Vec) vec.Vec { return k.NEON(0x4e20c400, "fmaxnm %v.4s, %v.4s, %v.4s", a, b) }
		}
		var lows, highs [4]vec.Vec
		for i := range lows {
			lows[i], highs[i] = k.Broadcast(bounds.At(0)), k.Broadcast(bounds.At(4))
		}
		k.Each(k.Len("x"), len(lows), func(s vec.Span) {
			v := s.Load(x)
			k.Set(lows[s.Unit], least(v, lows[s.Unit]))
			k.Set(highs[s.Unit], most(v, highs[s.Unit]))
		})
		k.StoreFirst(bounds.At(0), k.Fold(least(least(lows[0], lows[1]), least(lows[2], lows[3])), least))
		k.StoreFirst(bounds.At(4), k.Fold(most(most(highs[0], highs[1]), most(highs[2], highs[3])), most))
	})
	f.Kernel("addBytes(y, a, b []uint8, sum *ByteSum)", vec.All, func(k *vec.Kernel) {
		a, b, sum := k.Arg("a"), k.Arg("b"), loadByteSum(k, k.Arg("sum"))
		fillBytes(k, k.Arg("y"), k.Len("a"), func(s byteSpan) vec.Vec { return sum(k.ToFloat(s.bytes(a)), k.ToFloat(s.bytes(b))) })
	})
	f.Kernel("scaleSums(args *ScaleArgs)", vec.All, scaleSums)
	f.Kernel("requantize(args *ScaleArgs)", vec.All, requantize)
})

// loadByteSum returns the function that the simd.ByteSum at p describes.
func loadByteSum(k *vec.Kernel, p vec.Int) func(a, b vec.Vec) vec.Vec {
	field := func(name string) vec.Vec { return k.Broadcast(p.Field("ByteSum_" + name)) }
	aScale, bScale, shift, lo, hi, zero := field("A"), field("B"), field("Shift"), field("Lo"), field("Hi"), field("Zero")
	return func(a, b vec.Vec) vec.Vec {
		v := k.MulAdd(b, bScale, k.MulAdd(a, aScale, shift))
		return k.AddInt(k.ToInt(bound(k, v, lo, hi)), zero)
	}
}

// scaleRows is what the kernels that take a simd.ScaleArgs share.
type scaleRows struct {
	*vec.Kernel
	args   vec.Int
	lo, hi vec.Vec

	sums, out, residual vec.Int // of the current row
	columns             map[string][]vec.Vec
}

func newScaleRows(k *vec.Kernel) *scaleRows {
	r := &scaleRows{Kernel: k, args: k.Arg("args")}
	r.lo, r.hi = k.Broadcast(r.field("Lo")), k.Broadcast(r.field("Hi"))
	return r
}

func (r *scaleRows) field(name string) vec.Mem { return r.args.Field("ScaleArgs_" + name) }

func (r *scaleRows) has(name string) vec.Condition { return r.Int(r.field(name)).IsNot(0) }

// each runs body down the rows of a few vectors of columns at a time, and leaves
// the kernel. If there are registers enough, the named lists stay in them meanwhile.
func (r *scaleRows) each(lists []string, body func(spans []byteSpan)) {
	eachByteSpan(r.Kernel, r.Int(r.field("Cols")), func(spans []byteSpan) {
		r.columns = map[string][]vec.Vec{}
		for _, name := range lists {
			var held []vec.Vec
			for i := 0; i < len(spans) && len(spans) <= r.Registers()/8; i++ {
				held = append(held, r.column(name, spans[i]))
			}
			r.columns[name] = held
		}
		r.sums, r.out, r.residual = r.Int(r.field("Sums")), r.Int(r.field("Out")), r.Int(r.field("Residual"))
		r.Repeat(r.field("Rows"), func() {
			body(spans)
			r.Inc(r.sums, r.field("SumsStride"))
			r.Inc(r.out, r.field("OutStride"))
			r.Inc(r.residual, r.field("OutStride"))
		})
	})
	r.Return()
}

// column returns the span of a list that has an element for each column.
func (r *scaleRows) column(name string, s byteSpan) vec.Vec {
	if held := r.columns[name]; held != nil {
		return held[s.unit]
	}
	return r.Load(s.at(r.Int(r.field(name)), 4))
}

func (r *scaleRows) scaled(s byteSpan) vec.Vec {
	return r.MulAdd(r.ToFloat(r.Load(s.at(r.sums, 4))), r.column("Scale", s), r.column("Bias", s))
}

func scaleSums(k *vec.Kernel) {
	r := newScaleRows(k)
	rows := func(withResidual bool, slope ...string) {
		r.each(append(slope, "Scale", "Bias"), func(spans []byteSpan) {
			for _, s := range spans {
				v := r.scaled(s)
				if withResidual {
					v = k.Add(v, s.words(r.residual))
				}
				if slope != nil {
					v = k.Select(k.Less(v, k.Const(0)), k.Mul(v, r.column("Slope", s)), v)
				}
				k.StoreTail(s.at(r.out, 4), k.Clamp(v, r.lo, r.hi), s.tail)
			}
		})
	}
	k.If(r.has("Slope"), func() {
		k.If(r.has("Residual"), func() { rows(true, "Slope") })
		rows(false, "Slope")
	})
	k.If(r.has("Residual"), func() { rows(true) })
	rows(false)
}

func requantize(k *vec.Kernel) {
	r := newScaleRows(k)
	rows := func(value func(s byteSpan) vec.Vec) {
		r.each([]string{"Scale", "Bias"}, func(spans []byteSpan) { fillSpans(k, r.out, spans, value) })
	}
	bounded := func(s byteSpan) vec.Vec { return bound(k, r.scaled(s), r.lo, r.hi) }
	k.If(r.has("Residual"), func() {
		sum := loadByteSum(k, k.Address(r.field("Sum")))
		rows(func(s byteSpan) vec.Vec { return sum(k.Round(bounded(s)), k.ToFloat(s.bytes(r.residual))) })
	})
	zero := k.Broadcast(r.field("Zero"))
	rows(func(s byteSpan) vec.Vec { return k.AddInt(k.ToInt(bounded(s)), zero) })
}
