package simulator

import (
	"math"

	"github.com/x448/float16"
)

// scalar is a type such as s32. A register's bits above its type's may be anything.
type scalar struct {
	class byte // b, u, s or f
	bits  uint64
}

func typeOf(name string) scalar {
	if name == "pred" {
		return scalar{'b', 1}
	}
	return scalar{name[0], number(name[1:])}
}

func (s scalar) extend(x uint64) uint64 {
	unused := (64 - s.bits) & 63
	if s.class == 's' {
		return uint64(int64(x<<unused) >> unused)
	}
	return x << unused >> unused
}

func (s scalar) less(a, b uint64) bool {
	if s.class == 's' {
		return int64(a) < int64(b)
	}
	return a < b
}

// float returns the value of any type.
func (s scalar) float(x uint64) float64 {
	switch {
	case s.class == 's':
		return float64(int64(s.extend(x)))
	case s.class != 'f':
		return float64(s.extend(x))
	case s.bits == 32:
		return float64(math.Float32frombits(uint32(x)))
	case s.bits == 16:
		return float64(float16.Frombits(uint16(x)).Float32())
	}
	return math.Float64frombits(x)
}

// round returns the bits of a value. An integer type saturates, and only f32 heeds the mode.
func (s scalar) round(x float64, mode string) uint64 {
	switch {
	case s.class != 'f':
		return s.saturate(x)
	case s.bits == 16:
		return uint64(float16.Fromfloat32(float32(x)).Bits())
	case s.bits == 64:
		return math.Float64bits(x)
	}
	y := float32(x)
	switch near := float64(y); {
	case mode == "":
	case mode == "rm" && near > x:
		y = math.Nextafter32(y, float32(math.Inf(-1)))
	case mode == "rp" && near < x:
		y = math.Nextafter32(y, float32(math.Inf(1)))
	case mode == "rz" && math.Abs(near) > math.Abs(x):
		y = math.Nextafter32(y, 0)
	}
	return uint64(math.Float32bits(y))
}

func (s scalar) saturate(x float64) uint64 {
	most := uint64(1)<<s.bits - 1
	if s.class == 's' {
		most >>= 1
	}
	switch {
	case math.IsNaN(x) && s.bits == 64:
		return 1 << 63
	case math.IsNaN(x), s.class != 's' && x < 0:
		return 0
	case x >= float64(most):
		return most
	case x < -float64(most):
		return ^most
	case x < 0:
		return uint64(int64(x))
	}
	return uint64(x)
}
