package codec

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/tenon/tenon/tensor"
)

// List gathers the elements of a tensor, whatever they are read from.
// It refuses what the dtype cannot hold, where a cast would wrap or cut it.
type List struct {
	DType tensor.DType

	stored   tensor.DType // the dtype itself, or Float64 if only a cast makes that
	spare    int          // the bits of 64 that an integer must not need
	overflow float64      // the least magnitude that rounds to infinity
	data     []byte
	texts    []string
}

// NewList returns an empty list with room for so many elements.
func NewList(dtype tensor.DType, room int) *List {
	l := &List{DType: dtype, stored: dtype, spare: 64 - dtype.Bits(), overflow: math.Inf(1)}
	switch dtype {
	case tensor.String:
		l.texts = make([]string, 0, room)
		return l
	case tensor.Bool:
		l.spare = 63
	case tensor.Float16:
		l.overflow = 65520
	case tensor.BFloat16:
		l.overflow = 0x1.ffp127
	}
	if !dtype.IsInteger() && dtype != tensor.Bool && dtype != tensor.Float32 {
		l.stored = tensor.Float64
	}
	l.data = make([]byte, 0, room*l.stored.Size()+8) // AddInteger writes 64 bits, and keeps the low ones
	return l
}

// AddText appends a string.
func (l *List) AddText(text string) { l.texts = append(l.texts, text) }

// AddBytes appends integers, float32s or float64s, as they lie in memory.
func (l *List) AddBytes(data []byte) { l.data = append(l.data, data...) }

// AddInteger appends an integer or a bool, and reports whether it fits. A signed one is given as the bits of an int64.
func (l *List) AddInteger(bits uint64) bool {
	l.data = binary.LittleEndian.AppendUint64(l.data, bits)[:len(l.data)+l.stored.Size()]
	if l.DType.IsSigned() {
		return int64(bits)<<l.spare>>l.spare == int64(bits)
	}
	return bits<<l.spare>>l.spare == bits
}

// AddDigits is [List.AddInteger] for a decimal number.
func (l *List) AddDigits(digits string) bool {
	if l.DType.IsSigned() {
		n, err := strconv.ParseInt(digits, 10, 64)
		return err == nil && l.AddInteger(uint64(n))
	}
	n, err := strconv.ParseUint(digits, 10, 64)
	return err == nil && l.AddInteger(n)
}

// AddFloat appends a float, and reports whether it fits. One for Float32 must have been rounded to that.
func (l *List) AddFloat(x float64) bool {
	if l.stored == tensor.Float32 {
		l.data = binary.LittleEndian.AppendUint32(l.data, math.Float32bits(float32(x)))
		return true
	}
	l.data = binary.LittleEndian.AppendUint64(l.data, math.Float64bits(x))
	return math.Abs(x) < l.overflow || math.IsInf(x, 0) || math.IsNaN(x)
}

// Take returns the elements as a tensor, and empties the list.
func (l *List) Take(dims ...int) (*tensor.Tensor, error) {
	data, texts := l.data, l.texts
	l.data, l.texts = nil, nil
	if l.DType == tensor.String {
		t := tensor.Of(texts, dims...)
		return t, t.Err()
	}
	t, err := tensor.FromBytes(l.stored, data, dims...)
	if err != nil || l.stored == l.DType {
		return t, err
	}
	return tensor.Cast(t, l.DType)
}
