package tensor

import "math"

// format describes a binary floating-point layout by its codes, the bit
// patterns without their sign. A code of 0 means that there is no such value.
type format struct {
	mantissa, bias    int
	sign              uint64
	largest, inf, nan uint64
}

var formats = [dtypeCount]format{
	Float64:        {52, 1023, 1 << 63, 0x7fefffffffffffff, 0x7ff << 52, 0xfff << 51},
	Float32:        {23, 127, 1 << 31, 0x7f7fffff, 0x7f800000, 0x7fc00000},
	Float16:        {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00},
	BFloat16:       {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0},
	Float8E4M3FN:   {3, 7, 0x80, 0x7e, 0, 0x7f},
	Float8E4M3FNUZ: {3, 8, 0x80, 0x7f, 0, 0x80},
	Float8E5M2:     {2, 15, 0x80, 0x7b, 0x7c, 0x7e},
	Float8E5M2FNUZ: {2, 16, 0x80, 0x7f, 0, 0x80},
	Float4E2M1:     {1, 1, 0x8, 0x7, 0, 0},
}

const (
	e8m0Bias    = 127
	e8m0Largest = 0xfe
	e8m0NaN     = 0xff
)

// byteFloats gives the value of every bit pattern of the floats that take one byte.
var byteFloats = func() (tables [dtypeCount]*[256]float32) {
	for _, d := range []DType{Float8E4M3FN, Float8E4M3FNUZ, Float8E5M2, Float8E5M2FNUZ, Float4E2M1} {
		tables[d] = new([256]float32)
		for bits := range tables[d] {
			tables[d][bits] = float32(formats[d].decode(uint64(bits)))
		}
	}
	powers := &[256]float32{e8m0NaN: float32(math.NaN())}
	for bits := range e8m0NaN {
		powers[bits] = float32(math.Ldexp(1, bits-e8m0Bias))
	}
	tables[Float8E8M0] = powers
	return tables
}()

// unsignedZero reports whether the format spends the pattern of -0 on NaN.
func (f *format) unsignedZero() bool { return f.nan == f.sign }

func (f *format) holds(g *format) bool {
	return f.mantissa >= g.mantissa && f.decode(f.largest) >= g.decode(g.largest) && f.decode(1) <= g.decode(1) &&
		(f.inf != 0 || g.inf == 0) && (!f.unsignedZero() || g.unsignedZero())
}

func (f *format) decode(bits uint64) float64 {
	code := bits & (f.sign - 1)
	exponent, fraction := int(code>>f.mantissa), code&(1<<f.mantissa-1)
	var x float64
	switch {
	case f.unsignedZero() && bits == f.nan:
		return math.NaN()
	case f.inf != 0 && code == f.inf:
		x = math.Inf(1)
	case code > f.largest:
		x = math.NaN()
	case exponent == 0:
		x = math.Ldexp(float64(fraction), 1-f.bias-f.mantissa)
	default:
		x = math.Ldexp(float64(fraction|1<<f.mantissa), exponent-f.bias-f.mantissa)
	}
	if bits&f.sign != 0 {
		return -x
	}
	return x
}

// encode rounds x once, to nearest with ties to even, into a format narrower than float64.
func (f *format) encode(x float64, saturate bool) uint64 {
	var sign uint64
	if math.Signbit(x) {
		sign = f.sign
	}
	if math.IsNaN(x) {
		if f.nan == 0 {
			return sign ^ f.sign // a zero, as in ONNX's conformance suite
		}
		return sign | f.nan
	}
	code := f.round(math.Float64bits(math.Abs(x)))
	switch {
	case code == 0 && f.unsignedZero():
		return 0
	case code <= f.largest:
		return sign | code
	case saturate || f.nan == 0:
		return sign | f.largest
	case f.inf != 0:
		return sign | f.inf
	}
	return sign | f.nan
}

// round returns the code nearest to a positive float64, as if the exponent had no upper limit.
func (f *format) round(bits uint64) uint64 {
	exponent := int(bits>>52) - 1023 + f.bias
	significand := bits&(1<<52-1) | 1<<52
	drop := 52 - f.mantissa
	if exponent < 1 {
		drop, exponent = drop+1-exponent, 1
	}
	if drop > 54 {
		return 0
	}
	rounded := (significand + 1<<(drop-1) - 1 + significand>>drop&1) >> drop
	return uint64(exponent-1)<<f.mantissa + rounded // the leading 1 carries into the exponent
}

// encodeE8M0 ignores the sign of x, for which ONNX leaves the result open.
func encodeE8M0(x float64, mode CastMode) uint8 {
	x = math.Abs(x)
	tooSmall, tooLarge := x < 0x1p-127, x > 0x1p127
	switch {
	case math.IsNaN(x), mode.NoSaturate && (tooSmall || tooLarge):
		return e8m0NaN
	case tooSmall:
		return 0
	case tooLarge:
		return e8m0Largest
	}
	fraction, exponent := math.Frexp(x)
	if mode.Round == RoundUp && fraction > 0.5 || mode.Round == RoundNearest && fraction >= 0.75 {
		exponent++
	}
	return uint8(exponent - 1 + e8m0Bias)
}
