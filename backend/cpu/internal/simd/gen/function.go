package main

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

// The polynomials in this file are minimax fits on the stated ranges, with each
// coefficient rounded to float32 before the higher ones were fitted again.

const (
	signBit = 1 << 31
	// ln2High has so few bits that its product with an exponent is exact.
	ln2High = 0.693359375
	ln2Low  = math.Ln2 - ln2High
	// Adding exponentBias rounds to a whole number n, and leaves the exponent field of 2**n in the low bits.
	exponentBias = 3<<22 + 127
)

// polynomial returns c[0] + c[1]*x + c[2]*x² + ...
func polynomial(k *vec.Kernel, x vec.Vec, c ...float64) vec.Vec {
	sum := k.Hold(k.Const(c[len(c)-1]))
	for i := len(c) - 2; i >= 0; i-- {
		sum = k.MulAdd(sum, x, k.Const(c[i]))
	}
	return sum
}

// lessLn2 returns x - n*ln 2.
func lessLn2(k *vec.Kernel, x, n vec.Vec) vec.Vec {
	return k.MulAdd(n, k.Const(-ln2Low), k.MulAdd(n, k.Const(-ln2High), x))
}

// exp returns e**x for every x.
func exp(k *vec.Kernel, x vec.Vec) vec.Vec {
	x = k.Clamp(x, k.Const(-104), k.Const(89))
	n := k.Round(k.Mul(x, k.Const(math.Log2E)))
	// e**r for |r| <= ln(2)/2
	y := polynomial(k, lessLn2(k, x, n), 1, 1, 0.49999994, 0.16666521, 0.041668262, 0.00836867, 0.0013820912)
	if k.IsAVX512() {
		return k.X86("VSCALEFPS", n, y)
	}
	// 2**n may be out of range, but its two halves are not.
	whole := k.AddInt(k.ToInt(n), k.Bits(2*127))
	half := k.ShiftRight(whole, 1)
	return k.Mul(k.Mul(y, k.ShiftLeft(half, 23)), k.ShiftLeft(k.SubInt(whole, half), 23))
}

// expNegative returns e**x for x <= 0, within 3 ULP, and 0 below -87.7.
func expNegative(k *vec.Kernel, x vec.Vec) vec.Vec {
	x = k.Max(k.Const(-88), x)
	biased := k.MulAdd(x, k.Const(math.Log2E), k.Const(exponentBias))
	r := lessLn2(k, x, k.Sub(biased, k.Const(exponentBias)))
	return k.Mul(polynomial(k, r, 1, 0.9999997, 0.49999148, 0.16667654, 0.041898157, 0.008289203), k.ShiftLeft(biased, 23))
}

// exp2 returns 2**x for x from -126 to 127, within 3 ULP.
func exp2(k *vec.Kernel, x vec.Vec) vec.Vec {
	if k.IsAVX512() {
		// Scaling rounds the power down by itself, which leaves 2**f for f from 0 to 1.
		const roundDown = 9
		return k.X86("VSCALEFPS", x, polynomial(k, k.X86("VREDUCEPS", roundDown, x), 1, 0.6931513, 0.24016444, 0.055799913, 0.009017029, 0.0018671305))
	}
	biased := k.Add(x, k.Const(exponentBias))
	r := k.Sub(x, k.Sub(biased, k.Const(exponentBias)))
	return k.Mul(polynomial(k, r, 1, 0.693147, 0.24022247, 0.055507112, 0.009671294, 0.0013269407), k.ShiftLeft(biased, 23))
}

// timesSigmoid returns factor/(1+e**-x), taking the exponential on the side where it cannot overflow.
func timesSigmoid(k *vec.Kernel, factor, x vec.Vec) vec.Vec {
	e := expNegative(k, k.Or(x, k.Bits(signBit)))
	return k.Div(k.Select(k.Less(x, k.Const(0)), k.Mul(e, factor), factor), k.Add(e, k.Const(1)))
}

// binarySiLU returns x / (1 + 2**(alpha*x)).
func binarySiLU(k *vec.Kernel, x, alpha, _ vec.Vec) vec.Vec {
	t := k.Mul(x, alpha)
	if !k.IsAVX512() {
		return timesSigmoid(k, x, k.Mul(t, k.Const(-math.Ln2)))
	}
	const downQuietly = 9
	// 2**r for r from 0 to 1
	power := polynomial(k, k.X86("VREDUCEPS", downQuietly, t), 0.99999994, 0.69315308, 0.24015361, 0.055826318, 0.0089893397, 0.0018775767)
	sum := k.Add(k.X86("VSCALEFPS", t, power), k.Const(1))
	// One step of Newton's method is quicker than dividing. Where the sum is infinite, Min drops the NaN.
	guess := k.X86("VRCP14PS", sum)
	k.Deduct(guess, guess, k.Min(k.MulAdd(sum, guess, k.Const(-1)), k.Const(1)))
	return k.Mul(x, guess)
}

func sigmoid(k *vec.Kernel, x vec.Vec) vec.Vec {
	e := expNegative(k, k.Or(x, k.Bits(signBit)))
	return k.Div(k.Select(k.Less(x, k.Const(0)), e, k.Const(1)), k.Add(e, k.Const(1)))
}

// withSignOf returns y, which is not negative, with the sign of x.
func withSignOf(k *vec.Kernel, y, x vec.Vec) vec.Vec { return k.Or(y, k.And(x, k.Bits(signBit))) }

func tanh(k *vec.Kernel, x vec.Vec) vec.Vec {
	a, square := k.Abs(x), k.Mul(x, x)
	near := k.MulAdd(k.Mul(square, a), polynomial(k, square, -0.3333328, 0.13331406, -0.053736515, 0.020628167, -0.005692296), a)
	e := exp2(k, k.Mul(k.Min(k.Const(10), a), k.Const(-2*math.Log2E)))
	far := k.Div(k.Sub(k.Const(1), e), k.Add(e, k.Const(1)))
	return withSignOf(k, k.Select(k.Less(a, k.Const(0.625)), near, far), x)
}

func erf(k *vec.Kernel, x vec.Vec) vec.Vec {
	a := k.Min(k.Const(4), k.Abs(x))
	near := k.MulAdd(a, polynomial(k, k.Mul(a, a), 0.12837915, -0.376125, 0.11281877, -0.026768582, 0.004995859, -0.0006003842), a)
	// log2(erfc(a))/a for a from 0.92 to 4
	slope := polynomial(k, a, -1.6280968, -0.91716605, -0.15183572, 0.033006743, -0.004632931, 0.00030806314)
	far := k.Sub(k.Const(1), exp2(k, k.Mul(slope, a)))
	return withSignOf(k, k.Select(k.Less(a, k.Const(0.92)), near, far), x)
}

// gelu is max(x, 0) - |x|*Φ(-|x|), where Φ is the normal distribution. That takes one exponential and no division.
func gelu(k *vec.Kernel, x vec.Vec) vec.Vec {
	a := k.Abs(x)
	a = k.Select(k.Less(a, k.Const(6)), a, k.Const(0)) // beyond 6 the second term is below 1e-8
	logTail := polynomial(k, a, -1, -1.1511182, -0.45908836, -0.05286524, 0.0075953505, -0.000540543, -2.0940575e-05, 5.01155e-06)
	y := k.Max(k.Const(0), x)
	k.Deduct(y, a, exp2(k, logTail))
	return y
}

func geluTanh(k *vec.Kernel, x vec.Vec) vec.Vec {
	const slope = 2 * math.Sqrt2 / math.SqrtPi
	return timesSigmoid(k, x, k.Mul(x, polynomial(k, k.Mul(x, x), slope, slope*0.044715)))
}

// exponentAndFraction splits a positive x as (1+f) * 2**n, with 1+f from √½ to √2.
func exponentAndFraction(k *vec.Kernel, x vec.Vec) (n, f vec.Vec) {
	const subnormalShift = 23
	rootHalf := math.Float32bits(1 / math.Sqrt2)
	isTiny := k.Less(x, k.Const(0x1p-126))
	bits := k.SubInt(k.Select(isTiny, k.Mul(x, k.Const(1<<subnormalShift)), x), k.Bits(rootHalf))
	n = k.Sub(k.ToFloat(k.ShiftRightSigned(bits, 23)), k.Select(isTiny, k.Const(subnormalShift), k.Const(0)))
	return n, k.Sub(k.AddInt(k.And(bits, k.Bits(1<<23-1)), k.Bits(rootHalf)), k.Const(1))
}

func logarithm(k *vec.Kernel, x vec.Vec) vec.Vec {
	n, f := exponentAndFraction(k, x)
	y := polynomial(k, f, -0.49999988, 0.33333325, -0.2500161, 0.20002013, -0.1660843, 0.14180596, -0.132475, 0.12914729, -0.0762317)
	y = k.MulAdd(k.Mul(f, f), y, k.Mul(n, k.Const(ln2Low)))
	y = k.MulAdd(n, k.Const(ln2High), k.Add(y, f))

	y = k.Select(k.Less(x, k.Const(math.Inf(1))), y, x)
	y = k.Select(k.Less(x, k.Const(0)), k.Const(math.NaN()), y)
	return k.Select(k.Equal(x, k.Const(0)), k.Const(math.Inf(-1)), y)
}
