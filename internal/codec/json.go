package codec

import (
	"encoding/json"
	"math"
	"strconv"

	"github.com/tenon/tenon/tensor"
)

// AppendJSONString adds a string's JSON to text.
func AppendJSONString(text []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // any string can be written
	return append(text, quoted...)
}

// JSONElements returns a function that adds the JSON of element i of t to text, with the fewest digits that give it back.
// JSON has no NaN, infinity or complex number, so those are strings, as in Protocol Buffers.
func JSONElements(t *tensor.Tensor) func(text []byte, i int) []byte {
	switch dtype := t.DType(); dtype {
	case tensor.String:
		return elements(t, AppendJSONString)
	case tensor.Bool:
		return elements(t, strconv.AppendBool)
	case tensor.Int8, tensor.Int4, tensor.Int2:
		return elements(t, appendSigned[int8])
	case tensor.Int16:
		return elements(t, appendSigned[int16])
	case tensor.Int32:
		return elements(t, appendSigned[int32])
	case tensor.Int64:
		return elements(t, appendSigned[int64])
	case tensor.Uint8, tensor.Uint4, tensor.Uint2:
		return elements(t, appendUnsigned[uint8])
	case tensor.Uint16:
		return elements(t, appendUnsigned[uint16])
	case tensor.Uint32:
		return elements(t, appendUnsigned[uint32])
	case tensor.Uint64:
		return elements(t, appendUnsigned[uint64])
	case tensor.Float16:
		return elements(t, func(text []byte, x tensor.F16) []byte { return appendFloat(text, float64(x.Float32()), 32) })
	case tensor.BFloat16:
		return elements(t, func(text []byte, x tensor.BF16) []byte { return appendFloat(text, float64(x.Float32()), 32) })
	case tensor.Float64:
		return elements(t, func(text []byte, x float64) []byte { return appendFloat(text, x, 64) })
	case tensor.Complex64, tensor.Complex128:
		return elements(t, func(text []byte, z complex128) []byte {
			return strconv.AppendQuote(text, strconv.FormatComplex(z, 'g', -1, dtype.Bits()))
		})
	}
	return elements(t, func(text []byte, x float32) []byte { return appendFloat(text, float64(x), 32) })
}

// elements copies only a tensor of a rare dtype, which a T must hold.
func elements[T tensor.Elem](t *tensor.Tensor, add func([]byte, T) []byte) func(text []byte, i int) []byte {
	if t.DType() != tensor.DTypeOf[T]() {
		t, _ = tensor.Cast(t, tensor.DTypeOf[T]())
	}
	data, _ := tensor.Data[T](t)
	return func(text []byte, i int) []byte { return add(text, data[i]) }
}

func appendSigned[T tensor.Signed](text []byte, n T) []byte {
	return strconv.AppendInt(text, int64(n), 10)
}

func appendUnsigned[T tensor.Unsigned](text []byte, n T) []byte {
	return strconv.AppendUint(text, uint64(n), 10)
}

func appendFloat(text []byte, x float64, bits int) []byte {
	switch {
	case math.IsNaN(x):
		return append(text, `"NaN"`...)
	case math.IsInf(x, 1):
		return append(text, `"Infinity"`...)
	case math.IsInf(x, -1):
		return append(text, `"-Infinity"`...)
	}
	return strconv.AppendFloat(text, x, 'g', -1, bits)
}
