package message

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field is one field of a message in the binary format.
type Field struct {
	Number protowire.Number
	Type   protowire.Type
	Scalar uint64 // unless it has a length
	Data   []byte // its contents as they lie in the message, after the tag and any length
}

// Is reports whether the field has this number and a length, as texts and messages have.
func (f Field) Is(number protowire.Number) bool {
	return f.Number == number && f.Type == protowire.BytesType
}

// Text returns a field of the type string.
func (f Field) Text() (string, error) {
	if !utf8.Valid(f.Data) {
		return "", fmt.Errorf("the text %.40q is not UTF-8", f.Data)
	}
	return string(f.Data), nil
}

// ErrMalformed is the error of bytes that are no message.
var ErrMalformed = errors.New("the message is not in the binary format of Protocol Buffers")

// Walk visits a message's fields in order, until one gives an error.
func Walk(data []byte, visit func(Field) error) error {
	for len(data) > 0 {
		number, kind, n := protowire.ConsumeTag(data)
		if n < 0 {
			return ErrMalformed
		}
		data = data[n:]
		f := Field{Number: number, Type: kind}
		switch kind {
		case protowire.BytesType:
			f.Data, n = protowire.ConsumeBytes(data)
		case protowire.VarintType:
			f.Scalar, n = protowire.ConsumeVarint(data)
		default:
			n = protowire.ConsumeFieldValue(number, kind, data)
		}
		if n < 0 {
			return ErrMalformed
		}
		if kind != protowire.BytesType {
			f.Data = data[:n]
		}
		if err := visit(f); err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

// Unmarshal sets the struct that message points to, whose fields are texts, booleans and lists of such structs.
func Unmarshal(data []byte, message any) error {
	return unmarshal(data, reflect.ValueOf(message).Elem())
}

func unmarshal(data []byte, message reflect.Value) error {
	return Walk(data, func(f Field) error {
		for t, value := range fieldsOf(message) {
			switch {
			case value.Kind() == reflect.Bool && f.Number == t.number:
				value.SetBool(f.Scalar != 0)
			case value.Kind() == reflect.String && f.Is(t.number):
				text, err := f.Text()
				value.SetString(text)
				return err
			case value.Kind() == reflect.Slice && f.Is(t.number):
				value.Set(reflect.Append(value, reflect.Zero(value.Type().Elem())))
				return unmarshal(f.Data, value.Index(value.Len()-1))
			}
		}
		return nil
	})
}

// Marshal returns a struct in the binary format.
func Marshal(message any) []byte { return marshal(reflect.Indirect(reflect.ValueOf(message))) }

func marshal(message reflect.Value) (data []byte) {
	for t, value := range fieldsOf(message) {
		if value.Kind() == reflect.Slice {
			for i := range value.Len() {
				data = appendValue(data, t.number, value.Index(i))
			}
		} else if value.Kind() == reflect.Struct || !value.IsZero() {
			data = appendValue(data, t.number, reflect.Indirect(value))
		}
	}
	return data
}

func appendValue(data []byte, number protowire.Number, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Struct:
		return AppendBytes(data, number, marshal(v))
	case reflect.String:
		return AppendBytes(data, number, v.String())
	case reflect.Float32:
		return protowire.AppendFixed32(protowire.AppendTag(data, number, protowire.Fixed32Type), math.Float32bits(float32(v.Float())))
	case reflect.Bool:
		return AppendVarint(data, number, protowire.EncodeBool(v.Bool()))
	case reflect.Uint32, reflect.Uint64:
		return AppendVarint(data, number, v.Uint())
	}
	return AppendVarint(data, number, uint64(v.Int()))
}

// AppendVarint appends a field that is an integer.
func AppendVarint(data []byte, number protowire.Number, x uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(data, number, protowire.VarintType), x)
}

// AppendLength appends what comes before the contents of a field that has so many bytes.
func AppendLength(data []byte, number protowire.Number, size int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(data, number, protowire.BytesType), uint64(size))
}

// AppendBytes appends a field that is a text, bytes or a message.
func AppendBytes[T string | []byte](data []byte, number protowire.Number, contents T) []byte {
	return append(AppendLength(data, number, int64(len(contents))), contents...)
}
