package gpu

import (
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"
)

// divisor is a number by which a kernel divides. It is passed with a reciprocal, and 0 is passed as 1.
type divisor int

// encode returns a kernel's parameters as the C struct of the same name, in which every field has 32 bits.
func (p *plan) encode(params any) []byte {
	return p.appendValue(make([]byte, 0, 256), reflect.ValueOf(params))
}

func (p *plan) appendValue(data []byte, v reflect.Value) []byte {
	word := binary.NativeEndian.AppendUint32
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			data = p.appendValue(data, v.Field(i))
		}
		return data
	case reflect.Array:
		for i := range v.Len() {
			data = p.appendValue(data, v.Index(i))
		}
		return data
	case reflect.Bool:
		if v.Bool() {
			return word(data, 1)
		}
		return word(data, 0)
	case reflect.Float32:
		return word(data, math.Float32bits(float32(v.Float())))
	case reflect.Uint8, reflect.Uint32:
		return word(data, uint32(v.Uint()))
	}
	p.limit(int(v.Int()))
	if v.Type() != reflect.TypeFor[divisor]() {
		return word(data, uint32(v.Int()))
	}
	d := uint32(min(max(v.Int(), 1), maxIndex))
	magic, shift := reciprocal(d)
	return word(word(word(data, d), magic), shift)
}

// reciprocal returns what makes n/d equal (n*magic>>32 + n) >> shift, after Granlund and Montgomery.
func reciprocal(d uint32) (magic, shift uint32) {
	shift = uint32(bits.Len32(d - 1))
	return uint32((1<<shift-uint64(d))<<32/uint64(d)) + 1, shift
}
