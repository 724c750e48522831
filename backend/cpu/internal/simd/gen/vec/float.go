package vec

import "strings"

// float adds the suffix of packed floats to an x86 mnemonic.
func (k *Kernel) float(mnemonic string) string { return mnemonic + sized(k, "PS", "PD") }

// neonFloat returns the encoding and text of a NEON instruction on n vectors of floats.
func (k *Kernel) neonFloat(encoding uint32, mnemonic string, n int) (uint32, string) {
	const doubleBit = 1 << 22
	return encoding | sized[uint32](k, 0, doubleBit), mnemonic + strings.Repeat(sized(k, ", %v.4s", ", %v.2d"), n)[1:]
}

// fromMemory lets an x86 instruction read v where it lies, if it is a constant.
func (k *Kernel) fromMemory(mnemonic string, v Vec) (string, any) {
	if v.constant == nil || k.shared != nil {
		return mnemonic, v
	}
	return mnemonic + pick(k, "", "", ".BCST"), *v.constant
}

func (k *Kernel) binaryX86(mnemonic string, a, b Vec) Vec {
	mnemonic, second := k.fromMemory(mnemonic, b)
	return k.X86(mnemonic, second, a)
}

func (k *Kernel) binaryFloat(x86 string, encoding uint32, neon string, a, b Vec) Vec {
	if k.IsNEON() {
		encoding, text := k.neonFloat(encoding, neon, 3)
		return k.NEON(encoding, text, a, b)
	}
	return k.binaryX86(k.float(x86), a, b)
}

func (k *Kernel) unaryFloat(encoding uint32, neon string, a Vec, x86 string, immediates ...any) Vec {
	if k.IsNEON() {
		encoding, text := k.neonFloat(encoding, neon, 2)
		return k.NEON(encoding, text, a)
	}
	return k.X86(x86, append(immediates, a)...)
}

// Add returns a + b. Here and below, a constant is cheapest as the last operand.
func (k *Kernel) Add(a, b Vec) Vec { return k.binaryFloat("VADD", 0x4e20d400, "fadd", a, b) }

// Sub returns a - b.
func (k *Kernel) Sub(a, b Vec) Vec { return k.binaryFloat("VSUB", 0x4ea0d400, "fsub", a, b) }

// Mul returns a * b.
func (k *Kernel) Mul(a, b Vec) Vec { return k.binaryFloat("VMUL", 0x6e20dc00, "fmul", a, b) }

// Div returns a / b.
func (k *Kernel) Div(a, b Vec) Vec { return k.binaryFloat("VDIV", 0x6e20fc00, "fdiv", a, b) }

// Max returns the larger of a and b. It keeps a NaN in b, but x86 drops one in a.
func (k *Kernel) Max(a, b Vec) Vec { return k.binaryFloat("VMAX", 0x4e20f400, "fmax", a, b) }

// Min returns the smaller of a and b. It keeps a NaN in b, but x86 drops one in a.
func (k *Kernel) Min(a, b Vec) Vec { return k.binaryFloat("VMIN", 0x4ea0f400, "fmin", a, b) }

// StrictMax is [Kernel.Max] that keeps a NaN in either.
func (k *Kernel) StrictMax(a, b Vec) Vec { return k.keepNaN(a, k.Max(a, b)) }

// StrictMin is [Kernel.Min] that keeps a NaN in either.
func (k *Kernel) StrictMin(a, b Vec) Vec { return k.keepNaN(a, k.Min(a, b)) }

func (k *Kernel) keepNaN(a, result Vec) Vec {
	if k.IsNEON() {
		return result
	}
	return k.Select(k.Equal(a, a), result, a)
}

// Clamp returns min(max(v, lo), hi), and keeps a NaN in v.
func (k *Kernel) Clamp(v, lo, hi Vec) Vec { return k.Min(hi, k.Max(lo, v)) }

// Sqrt returns the square root of a.
func (k *Kernel) Sqrt(a Vec) Vec { return k.unaryFloat(0x6ea1f800, "fsqrt", a, k.float("VSQRT")) }

// Round returns the whole number nearest to a, ties to even.
func (k *Kernel) Round(a Vec) Vec {
	const nearestQuietly = 8
	return k.unaryFloat(0x4e218800, "frintn", a, k.float(pick(k, "", "VROUND", "VRNDSCALE")), nearestQuietly)
}

// ToInt returns the int32 nearest to each float32, ties to even. It must fit.
func (k *Kernel) ToInt(a Vec) Vec { return k.unaryFloat(0x4e21a800, "fcvtns", a, "VCVTPS2DQ") }

// ToFloat returns the float32 nearest to each int32.
func (k *Kernel) ToFloat(a Vec) Vec { return k.unaryFloat(0x4e21d800, "scvtf", a, "VCVTDQ2PS") }

// Abs returns the magnitude of each float32.
func (k *Kernel) Abs(a Vec) Vec { return k.And(a, k.Bits(1<<31-1)) }

// Accumulate adds a*b to sum, in place and with one rounding.
func (k *Kernel) Accumulate(sum, a, b Vec) {
	switch {
	case b.isFactor:
		k.Word(sized[uint32](k, 0x4f801000, 0x4fc01000), sized(k, "fmla %v.4s, %v.4s, %v.s[0]", "fmla %v.2d, %v.2d, %v.d[0]"), sum, a, b)
	default:
		k.fused("VFMADD231", 0x4e20cc00, "fmla", sum, a, b)
	}
}

// Deduct subtracts a*b from sum, in place and with one rounding.
func (k *Kernel) Deduct(sum, a, b Vec) { k.fused("VFNMADD231", 0x4ea0cc00, "fmls", sum, a, b) }

func (k *Kernel) fused(x86 string, encoding uint32, neon string, sum, a, b Vec) {
	if k.IsNEON() {
		encoding, text := k.neonFloat(encoding, neon, 3)
		k.Word(encoding, text, sum, a, b)
		return
	}
	mnemonic, last := k.fromMemory(k.float(x86), b)
	k.x86(mnemonic, last, a, sum)
}

// MulAdd returns a*b + c, with one rounding.
func (k *Kernel) MulAdd(a, b, c Vec) Vec {
	if c.constant != nil && !k.IsNEON() {
		result := k.Copy(a)
		k.fused("VFMADD213", 0, "", result, b, c)
		return result
	}
	result := k.Copy(c)
	k.Accumulate(result, a, b)
	return result
}

// Less returns the lanes where a < b, which a NaN never is.
func (k *Kernel) Less(a, b Vec) Mask { return k.compareFloats(0x1e, 0x6ea0e400, "fcmgt", b, a) }

// LessOrEqual returns the lanes where a <= b.
func (k *Kernel) LessOrEqual(a, b Vec) Mask { return k.compareFloats(0x1d, 0x6e20e400, "fcmge", b, a) }

// Equal returns the lanes where a == b.
func (k *Kernel) Equal(a, b Vec) Mask { return k.compareFloats(0, 0x4e20e400, "fcmeq", a, b) }

func (k *Kernel) compareFloats(predicate int, encoding uint32, neon string, a, b Vec) Mask {
	if k.IsNEON() {
		return Mask{k.binaryFloat("", encoding, neon, a, b)}
	}
	result := k.NewMask()
	mnemonic, second := k.fromMemory(k.float("VCMP"), b)
	k.x86(mnemonic, predicate, second, a, result)
	return result
}

// Select returns yes in the mask's lanes and no in the others.
func (k *Kernel) Select(m Mask, yes, no Vec) Vec {
	switch {
	case k.IsAVX512():
		return k.X86(k.float("VBLENDM"), yes, no, m)
	case !k.IsNEON():
		return k.X86(k.float("VBLENDV"), m, yes, no)
	}
	result := k.Copy(m.Vec)
	k.Word(0x6e601c00, "bsl %v.16b, %v.16b, %v.16b", result, yes, no)
	return result
}

// Fold combines all the 32-bit lanes of v by op, such as k.Add, and returns the result in every lane.
func (k *Kernel) Fold(v Vec, op func(a, b Vec) Vec) Vec {
	if k.IsNEON() {
		v = op(v, k.NEON(0x6e004000, "ext %v.16b, %v.16b, %v.16b, #8", v, v))
		return op(v, k.NEON(0x4ea00800, "rev64 %v.4s, %v.4s", v))
	}
	const swapPairs, swapNeighbours = 0x4e, 0xb1
	if k.IsAVX512() {
		v = op(v, k.X86("VSHUFF32X4", swapPairs, v, v))
		v = op(v, k.X86("VSHUFF32X4", swapNeighbours, v, v))
	} else {
		v = op(v, k.X86("VPERM2F128", 1, v, v))
	}
	v = op(v, k.X86("VPERMILPS", swapPairs, v))
	return op(v, k.X86("VPERMILPS", swapNeighbours, v))
}
