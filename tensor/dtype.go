package tensor

import (
	"fmt"
	"reflect"
)

// DType is the type of a tensor's elements, numbered as in ONNX.
type DType uint8

// The dtypes. Those narrower than a byte take a whole byte each in memory, the
// signed ones sign-extended; only files pack them.
const (
	Undefined DType = iota
	Float32
	Uint8
	Int8
	Uint16
	Int16
	Int32
	Int64
	String
	Bool
	Float16
	Float64
	Uint32
	Uint64
	Complex64
	Complex128
	BFloat16
	Float8E4M3FN
	Float8E4M3FNUZ
	Float8E5M2
	Float8E5M2FNUZ
	Uint4
	Int4
	Float4E2M1
	Float8E8M0
	Uint2
	Int2
	dtypeCount
)

type class uint8

const (
	classOther class = iota
	classUnsigned
	classSigned
	classFloat
	classComplex
)

type traits struct {
	name  string
	class class
	bits  int
	zero  any // an element
	size  int
}

func describe[T Elem](name string, c class, bits int) traits {
	var zero T
	return traits{name, c, bits, zero, int(reflect.TypeFor[T]().Size())}
}

// dtypes has a row for every uint8, so that no lookup needs a bounds check.
var dtypes = [256]traits{
	Undefined:      {name: "undefined"},
	Float32:        describe[float32]("float32", classFloat, 32),
	Uint8:          describe[uint8]("uint8", classUnsigned, 8),
	Int8:           describe[int8]("int8", classSigned, 8),
	Uint16:         describe[uint16]("uint16", classUnsigned, 16),
	Int16:          describe[int16]("int16", classSigned, 16),
	Int32:          describe[int32]("int32", classSigned, 32),
	Int64:          describe[int64]("int64", classSigned, 64),
	String:         describe[string]("string", classOther, 0),
	Bool:           describe[bool]("bool", classOther, 8),
	Float16:        describe[F16]("float16", classFloat, 16),
	Float64:        describe[float64]("float64", classFloat, 64),
	Uint32:         describe[uint32]("uint32", classUnsigned, 32),
	Uint64:         describe[uint64]("uint64", classUnsigned, 64),
	Complex64:      describe[complex64]("complex64", classComplex, 64),
	Complex128:     describe[complex128]("complex128", classComplex, 128),
	BFloat16:       describe[BF16]("bfloat16", classFloat, 16),
	Float8E4M3FN:   describe[F8E4M3FN]("float8e4m3fn", classFloat, 8),
	Float8E4M3FNUZ: describe[F8E4M3FNUZ]("float8e4m3fnuz", classFloat, 8),
	Float8E5M2:     describe[F8E5M2]("float8e5m2", classFloat, 8),
	Float8E5M2FNUZ: describe[F8E5M2FNUZ]("float8e5m2fnuz", classFloat, 8),
	Uint4:          describe[U4]("uint4", classUnsigned, 4),
	Int4:           describe[I4]("int4", classSigned, 4),
	Float4E2M1:     describe[F4E2M1]("float4e2m1", classFloat, 4),
	Float8E8M0:     describe[F8E8M0]("float8e8m0", classFloat, 8),
	Uint2:          describe[U2]("uint2", classUnsigned, 2),
	Int2:           describe[I2]("int2", classSigned, 2),
}

// DTypes lists the valid dtypes in ONNX's order.
func DTypes() []DType {
	all := make([]DType, 0, dtypeCount-1)
	for d := Undefined + 1; d < dtypeCount; d++ {
		all = append(all, d)
	}
	return all
}

// ParseDType is the inverse of [DType.String].
func ParseDType(name string) (DType, error) {
	for d := Undefined + 1; d < dtypeCount; d++ {
		if dtypes[d].name == name {
			return d, nil
		}
	}
	return Undefined, fmt.Errorf("unknown dtype %q, want one of %v", name, DTypes())
}

// DTypeFor returns the dtype whose elements have Go type t, or Undefined.
func DTypeFor(t reflect.Type) DType {
	for d := Undefined + 1; d < dtypeCount; d++ {
		if reflect.TypeOf(dtypes[d].zero) == t {
			return d
		}
	}
	return Undefined
}

// String returns the dtype's name, such as "float32".
func (d DType) String() string {
	if d >= dtypeCount {
		return fmt.Sprintf("dtype(%d)", uint8(d))
	}
	return dtypes[d].name
}

// Valid reports whether d is a dtype other than Undefined.
func (d DType) Valid() bool { return d > Undefined && d < dtypeCount }

// Size returns the bytes that one element takes in memory.
func (d DType) Size() int { return dtypes[d].size }

// Bits returns the bits that one element takes in a file; it is 0 for strings.
func (d DType) Bits() int { return dtypes[d].bits }

// IsFloat reports whether d is a real floating-point dtype of any width.
func (d DType) IsFloat() bool { return dtypes[d].class == classFloat }

// IsInteger reports whether d is an integer dtype of any width. Bool is not.
func (d DType) IsInteger() bool { return d.IsSigned() || dtypes[d].class == classUnsigned }

// IsSigned reports whether d is a signed integer dtype.
func (d DType) IsSigned() bool { return dtypes[d].class == classSigned }

func (d DType) isComplex() bool { return dtypes[d].class == classComplex }

// part returns the dtype of each half of a complex dtype, and any other dtype itself.
func (d DType) part() DType {
	switch d {
	case Complex64:
		return Float32
	case Complex128:
		return Float64
	}
	return d
}

// Holds reports whether every value of other is exactly a value of d. Bool
// counts as the numbers 0 and 1.
func (d DType) Holds(other DType) bool {
	switch {
	case !d.Valid() || !other.Valid():
		return false
	case d == other:
		return true
	case d.isComplex():
		return d.part().Holds(other.part())
	case d == String || d == Bool || d == Float8E8M0 || other == String || other.isComplex():
		return false
	case other == Bool:
		return true
	case d.IsInteger():
		return other.IsInteger() && other.Bits() < d.Bits() && (d.IsSigned() || !other.IsSigned())
	case other.IsSigned():
		return other.Bits()-1 <= formats[d].mantissa+1
	case other.IsInteger():
		return other.Bits() <= formats[d].mantissa+1
	case other == Float8E8M0:
		return formats[d].bias >= e8m0Bias
	}
	return formats[d].holds(&formats[other])
}

func (d DType) isReal() bool { return d == Bool || d.IsInteger() || d.IsFloat() }
