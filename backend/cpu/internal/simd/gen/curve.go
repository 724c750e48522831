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
	f.Kernel("power(y, x, exponents []float32)", vec.All, func(k *vec.Kernel) {
		y, x, exponents := k.Arg("y"), k.Arg("x"), k.Arg("exponents")
		k.Each(k.Len("x"), 1, func(s vec.Span) {
			v := s.Load(x)
			high, low := longLogarithm(k, v)
			exponent := s.Load(exponents)
			product := k.Mul(high, exponent)
			// What the product lost to rounding is small, so its exponential is 1 plus itself.
			lost := k.MulAdd(low, exponent, k.MulAdd(high, exponent, k.Xor(product, k.Bits(signBit))))
			s.Store(y, k.Select(k.Equal(v, k.Const(0)), v, k.Mul(exp(k, product), k.Abs(k.Add(lost, k.Const(1))))))
		})
	})
})

// longLogarithm returns two numbers whose sum is the logarithm of a positive x, to about 29 bits.
func longLogarithm(k *vec.Kernel, x vec.Vec) (high, low vec.Vec) {
	n, f := exponentAndFraction(k, x)
	// log(1+f) is 2*atanh(t), where t is f/(2+f).
	inverse := k.Div(k.Const(1), k.Add(f, k.Const(2)))
	t := k.Mul(f, inverse)
	remainder := k.MulAdd(t, k.Const(-2), f)
	k.Deduct(remainder, t, f)
	square := k.Mul(t, t)
	rest := k.Mul(k.Mul(remainder, inverse), k.MulAdd(square, k.Const(2), k.Const(2)))
	rest = k.MulAdd(k.Mul(square, t), polynomial(k, square, 2.0/3, 2.0/5, 2.0/7, 2.0/9, 2.0/11), rest)
	exactSum := func(large, small vec.Vec) (sum, lost vec.Vec) {
		sum = k.Add(large, small)
		return sum, k.Add(k.Sub(large, sum), small)
	}
	high, low = exactSum(k.Mul(n, k.Const(ln2High)), k.Add(t, t))
	return exactSum(high, k.Add(low, k.MulAdd(n, k.Const(ln2Low), rest)))
}

// arctangent measures the angle from 0, π/4 or π/2, whichever is nearest.
func arctangent(k *vec.Kernel, x vec.Vec) vec.Vec {
	a := k.Abs(x)
	small, large := k.Less(a, k.Const(math.Sqrt2-1)), k.Less(k.Const(math.Sqrt2+1), a)
	choose := func(near0, between, nearInf vec.Vec) vec.Vec {
		return k.Select(small, near0, k.Select(large, nearInf, between))
	}
	t := k.Div(choose(a, k.Sub(a, k.Const(1)), k.Const(-1)), choose(k.Const(1), k.Add(a, k.Const(1)), a))
	square := k.Mul(t, t)
	angle := k.MulAdd(k.Mul(square, t), polynomial(k, square, -1.0/3, 1.0/5, -1.0/7, 1.0/9, -1.0/11, 1.0/13, -1.0/15, 1.0/17), t)
	return withSignOf(k, k.Add(angle, choose(k.Const(0), k.Const(math.Pi/4), k.Const(math.Pi/2))), x)
}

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
