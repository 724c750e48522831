package pb

import (
	"reflect"

	"github.com/tenon/tenon/tensor"
)

// NewAttr returns an attribute whose kind follows from its value's type, or nil.
func NewAttr(name string, value any) *Attr {
	a := &Attr{Name: name}
	switch v := value.(type) {
	case float32:
		a.Kind, a.F = AttrFloat, v
	case []float32:
		a.Kind, a.Floats = AttrFloats, v
	case []string:
		a.Kind, a.Strings = AttrStrings, v
	case *tensor.Tensor:
		if v == nil {
			return nil
		}
		a.Kind, a.T = AttrTensor, NewTensor("", v)
	case *Type:
		a.Kind, a.Type = AttrType, v
	case *Graph:
		a.Kind, a.G = AttrGraph, v
	case []int, []int64, []bool:
		a.Kind = AttrInts
		for _, item := range reflect.ValueOf(v).Seq2() {
			a.Ints = append(a.Ints, Integer(item))
		}
	case bool, int, int64, tensor.DType:
		a.Kind, a.I = AttrInt, Integer(reflect.ValueOf(v))
	default:
		text := reflect.ValueOf(v)
		if text.Kind() != reflect.String {
			return nil
		}
		a.Kind, a.S = AttrString, text.String()
	}
	return a
}

// Integer returns an integer, a dtype or a bool as ONNX numbers it.
func Integer(v reflect.Value) int64 {
	if v.Kind() != reflect.Bool {
		return v.Convert(reflect.TypeFor[int64]()).Int()
	}
	if v.Bool() {
		return 1
	}
	return 0
}
