package gemm

import (
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// Unit is a kernel for bfloat16 as float32 products use it. A nil Unit is FMA.
//
// Unless it rounds, it splits each operand into up to three parts that add up to it, and
// sums the six largest products of parts. That is at least as accurate as FMA.
//
// Operands are converted as they are used. Weights thus keep the one form that FMA reads too, which serves
// products of few rows and numbers that the unit would get wrong. The exception is [Packed.Interleaved].
type Unit struct {
	*Kernel
	rounds bool

	// known is set if the weights were surveyed at load, and need not be measured again.
	known   bool
	weights simd.Magnitudes
}

// Unit returns the unit for float32 products, which may round their operands to bfloat16 if rounds is set.
func (c Choice) Unit(rounds bool) *Unit {
	k := c.settled().find(bfloat16Kernels, func(k *Kernel) bool { return rounds || k.Splits }, &bfloat16Check)
	if k == nil {
		return nil
	}
	return &Unit{Kernel: k, rounds: rounds}
}

// Rounds reports whether the unit rounds operands to bfloat16.
func (u *Unit) Rounds() bool { return u != nil && u.rounds }

// Label is [Kernel.Label], which also says whether the unit splits its operands.
func (u *Unit) Label(name string) string {
	switch {
	case u == nil:
		return name
	case u.rounds:
		return u.Kernel.Label(name)
	}
	return u.Kernel.Label(name) + "-split"
}

// ManyRows stands in for a number of rows that is not known yet.
const ManyRows = 1 << 20

// For returns u if a product of m by k with k by n repays converting its operands, and otherwise nil.
// That decides how results are rounded, so the dims must not depend on the number of threads.
func (u *Unit) For(m, k, n int) *Unit {
	if u == nil || min(m, k, n) <= 0 {
		return nil
	}
	// Converting an element takes about as long as the unit saves in so many uses of it.
	uses, leastDepth := 40.0, 2*stepDepth
	if u.rounds {
		uses, leastDepth = 12, stepDepth
	}
	if u.isTwin || k >= leastDepth && uses/float64(m)+uses/float64(n) <= 1 {
		return u
	}
	return nil
}

// ForConstant is [Unit.For] for weights that will be stored as bfloat16 and given to [Packed.ConstantOn].
func (u *Unit) ForConstant(m, k, n int) *Unit {
	if u != nil && u.Dots != 0 && k%2 == 0 && m > 0 && k*n > maxCached {
		m = ManyRows // they are not converted again, and a few rows gain from fetching half the bytes
	}
	return u.For(m, k, n)
}

// UnitFor is [Unit.For] for m rows and the unit that multiplies with b.
func (b *Packed[T]) UnitFor(m int) *Unit {
	if b.interleaved {
		return b.unit
	}
	return b.unit.For(m, b.K, b.N)
}

// Interleaved reports whether the matrix is stored as its unit reads it. That
// unit then serves any number of rows, and a product is best cut up as FMA's of half the depth is.
func (b *Packed[T]) Interleaved() bool { return b.interleaved }

// RoomLen returns the length of [Product.Room] for products of up to m rows of k elements. It is 0 for FMA.
func (u *Unit) RoomLen(m, k int) int {
	if u == nil {
		return 0
	}
	if u.Dots != 0 {
		return new(dotRoom).layOut(nil, min(m, maxUnitRows), k)
	}
	return u.layOut(new(room), nil, min(m, maxUnitRows), min(ints.RoundUp(k, stepDepth), maxSlabParts))
}

// Unit returns the unit that multiplies with b.
func (b Packed[T]) Unit() *Unit { return b.unit }

// On returns b, which is float32 unless u is nil, for products on a unit.
func (b Packed[T]) On(u *Unit) Packed[T] {
	b.unit = u
	return b
}

// ConstantOn is [Packed.On] for a matrix that has been filled and will not change. It surveys the matrix once for all products.
// It may rearrange the memory, after which only the result is of use.
func (b Packed[T]) ConstantOn(u *Unit) Packed[T] {
	if u == nil {
		return b
	}
	own := Unit{Kernel: u.Kernel, rounds: u.rounds, weights: simd.NoMagnitudes()}
	b.interleaved = u.Dots != 0 && b.format == simd.BFloat16 && b.K%2 == 0
	var widened [30 * 2 * MaxPanelWidth]float32 // whole pairs of rows, at every width
	for lo := 0; lo < max(len(b.data), len(b.halves)); lo += len(widened) {
		var chunk []float32
		if b.format == 0 {
			chunk = simd.View[float32](b.data[lo:min(lo+len(widened), len(b.data))])
		} else {
			chunk = widened[:min(len(widened), len(b.halves)-lo)]
			b.format.Widen(chunk, b.halves[lo:][:len(chunk)])
		}
		own.weights.Include(chunk, 1, len(chunk), 0)
		if b.interleaved {
			simd.Interleave(simd.View[float32](b.halves[lo:]), chunk, len(chunk)/b.width, b.width, b.width)
		}
	}
	// If a few weights are extreme, measuring each strip keeps the others on the unit.
	own.known = Multipliable(&own.weights, &own.weights)
	return b.On(&own)
}

// parts returns how many parts numbers of some magnitudes are split into.
func (u *Unit) parts(m *simd.Magnitudes) int {
	if u.rounds {
		return 1
	}
	return m.Parts()
}

// Multipliable reports whether a unit gets all products of two sets of numbers right. It takes subnormal
// parts and products for 0, and the parts of an infinity or of the largest numbers would give NaN.
func Multipliable(a, b *simd.Magnitudes) bool {
	const one, least, greatest = 127, -100, 50 // exponents
	leastA, leastB := int(a.Least>>23)-one, int(b.Least>>23)-one
	return min(leastA, leastB, leastA+leastB) >= least && int(max(a.Greatest, b.Greatest)>>23)-one < greatest
}
