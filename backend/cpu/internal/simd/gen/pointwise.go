package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("pointwise", func(f *vec.File) {
	unary := func(name string, op func(k *vec.Kernel, v vec.Vec) vec.Vec) {
		f.Kernel(name+"(y, x []float32)", vec.All, func(k *vec.Kernel) {
			y, x := k.Arg("y"), k.Arg("x")
			k.Each(k.Len("x"), 4, func(s vec.Span) { s.Store(y, op(k, s.Load(x))) })
		})
	}
	signOf := func(k *vec.Kernel, v vec.Vec) vec.Vec { return k.And(v, k.Bits(signBit)) }
	unary("absRow", (*vec.Kernel).Abs)
	unary("negRow", func(k *vec.Kernel, v vec.Vec) vec.Vec { return k.Xor(v, k.Bits(signBit)) })
	unary("signRow", func(k *vec.Kernel, v vec.Vec) vec.Vec {
		return k.Select(k.Less(k.Const(0), k.Abs(v)), k.Or(signOf(k, v), k.Const(1)), v)
	})
	unary("atanRow", arctangent)
	unary("roundRow", (*vec.Kernel).Round)
	unary("floorRow", func(k *vec.Kernel, v vec.Vec) vec.Vec {
		nearest := k.Round(v)
		return k.Select(k.Less(v, nearest), k.Sub(nearest, k.Const(1)), nearest)
	})
	unary("ceilRow", func(k *vec.Kernel, v vec.Vec) vec.Vec {
		nearest := k.Round(v)
		return k.Or(k.Select(k.Less(nearest, v), k.Add(nearest, k.Const(1)), nearest), signOf(k, v))
	})

	f.Kernel("preluRow(y, x, slope []float32)", vec.All, func(k *vec.Kernel) {
		y, x, slope, zero := k.Arg("y"), k.Arg("x"), k.Arg("slope"), k.Zero()
		k.Each(k.Len("x"), 4, func(s vec.Span) {
			v := s.Load(x)
			s.Store(y, k.Select(k.Less(v, zero), k.Mul(v, s.Load(slope)), v))
		})
	})
	f.Kernel("selectWhole(y []float32, condition []uint8, a, b []float32)", vec.All, func(k *vec.Kernel) {
		y, condition, a, b, zero := k.Arg("y"), k.Arg("condition"), k.Arg("a"), k.Arg("b"), k.Zero()
		k.EachWhole(k.Len("condition"), 2, func(s vec.Span) {
			unmet := k.Equal(k.ToFloat(k.Widen(vec.Uint8, s.At(condition, 1))), zero)
			s.Store(y, k.Select(unmet, s.Load(b), s.Load(a)))
		})
	})
	logic := func(name string, op binaryOp) {
		f.Kernel(name+"Whole(y, a, b []bool)", vec.All, func(k *vec.Kernel) {
			y, a, b := k.Arg("y"), k.Arg("a"), k.Arg("b")
			k.EachWhole(k.Quotient(k.Len("a"), 4), 2, func(s vec.Span) { s.Store(y, op(k, s.Load(a), s.Load(b))) })
		})
	}
	logic("and", (*vec.Kernel).And)
	logic("or", (*vec.Kernel).Or)
	logic("xor", (*vec.Kernel).Xor)
	f.Kernel("notWhole(y, x []bool)", vec.All, func(k *vec.Kernel) {
		y, x := k.Arg("y"), k.Arg("x")
		k.EachWhole(k.Quotient(k.Len("x"), 4), 2, func(s vec.Span) { s.Store(y, k.Xor(s.Load(x), k.Bits(0x01010101))) })
	})
	compare := func(name string, test func(k *vec.Kernel, a, b vec.Vec) vec.Mask) {
		f.Kernel(name+"Whole(y []bool, a, b []float32)", vec.All, func(k *vec.Kernel) {
			y, a, b, yes, no := k.Arg("y"), k.Arg("a"), k.Arg("b"), k.Hold(k.Bits(1)), k.Zero()
			k.EachWhole(k.Len("a"), 2, func(s vec.Span) {
				k.Narrow(vec.Uint8, s.At(y, 1), k.Select(test(k, s.Load(a), s.Load(b)), yes, no))
			})
		})
	}
	compare("equal", (*vec.Kernel).Equal)
	compare("less", (*vec.Kernel).Less)
	compare("lessOrEqual", (*vec.Kernel).LessOrEqual)
})
