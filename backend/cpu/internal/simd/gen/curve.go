package main

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

// The polynomials in this file are Taylor's, cut where the next term is below the rounding error.

var _ = describe("curve", func(f *vec.File) {
	f.Kernel("sine(y, x []float32, quarterTurns int)", vec.All, func(k *vec.Kernel) {
		y, x, ahead := k.Arg("y"), k.Arg("x"), k.BroadcastInt(k.Arg("quarterTurns"))
		k.Each(k.Len("x"), 1, func(s vec.Span) { s.Store(y, sine(k, s.Load(x), ahead)) })
	})
	f.Kernel("elu(y, x []float32, alpha float32)", vec.All, func(k *vec.Kernel) {
		y, x, alpha := k.Arg("y"), k.Arg("x"), k.FloatArg("alpha")
		k.Each(k.Len("x"), 1, func(s vec.Span) {
			v := s.Load(x)
			near := k.MulAdd(k.Mul(v, v), polynomial(k, v, 1.0/2, 1.0/6, 1.0/24, 1.0/120, 1.0/720, 1.0/5040, 1.0/40320), v)
			far := k.Sub(exp(k, v), k.Const(1))
			s.Store(y, k.Select(k.Less(v, k.Const(0)), k.Mul(k.Select(k.Less(v, k.Const(-0.5)), far, near), alpha), v))
		})
	})
	f.Kernel("softplus(y, x []float32)", vec.All, func(k *vec.Kernel) {
		y, x := k.Arg("y"), k.Arg("x")
		k.Each(k.Len("x"), 1, func(s vec.Span) {
			v := s.Load(x)
			// log(1+e) is 2*atanh(e/(2+e)), which keeps the digits of a small e.
			e := expNegative(k, k.Or(v, k.Bits(signBit)))
			t := k.Div(e, k.Add(e, k.Const(2)))
			series := polynomial(k, k.Mul(t, t), 2, 2.0/3, 2.0/5, 2.0/7, 2.0/9, 2.0/11, 2.0/13)
			s.Store(y, k.MulAdd(series, t, k.Max(k.Const(0), v)))
		})
	})
})

// sine returns sin(x + ahead*π/2), where ahead holds integers.
func sine(k *vec.Kernel, x, ahead vec.Vec) vec.Vec {
	const (
		quarter = math.Pi / 2
		high    = 0x1.921fb6p0 // three float32 values whose sum is the quarter turn
		middle  = -0x1.777a5cp-25
		low     = quarter - high - middle
	)
	n := k.Round(k.Mul(x, k.Const(1/quarter)))
	r := k.MulAdd(n, k.Const(-low), k.MulAdd(n, k.Const(-middle), k.MulAdd(n, k.Const(-high), x)))
	square := k.Mul(r, r)
	sin := k.MulAdd(k.Mul(square, r), polynomial(k, square, -1.0/6, 1.0/120, -1.0/5040, 1.0/362880), r)
	cos := polynomial(k, square, 1, -1.0/2, 1.0/24, -1.0/720, 1.0/40320, -1.0/3628800)
	quadrant := k.AddInt(k.ToInt(n), ahead)
	even := k.Equal(k.ToFloat(k.And(quadrant, k.Bits(1))), k.Const(0))
	return k.Xor(k.Select(even, sin, cos), k.And(k.ShiftLeft(quadrant, 30), k.Bits(signBit)))
}
