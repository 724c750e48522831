package export

import (
	"reflect"

	"github.com/tenon/tenon/internal/attribute"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// tagged returns the attributes that an operator's struct tags name, without those that have their default.
func tagged(op operator.Operator) (attrs []*pb.Attr) {
	usual := reflect.New(reflect.TypeOf(op)).Elem()
	defaults := map[string]any{}
	for field := range attribute.Fields(usual) {
		_ = field.SetDefault() // the importers' tests hold the tags of package operator
		defaults[field.Name] = field.Value.Interface()
	}
	for field := range attribute.Fields(reflect.ValueOf(op)) {
		value, kind := field.Value.Interface(), field.Value.Kind()
		empty := (kind == reflect.Slice || kind == reflect.String) && field.Value.Len() == 0
		if field.Name != "" && (field.Required || !empty && !reflect.DeepEqual(value, defaults[field.Name])) {
			attrs = append(attrs, attr(field.Name, value))
		}
	}
	return attrs
}

// attr returns an attribute whose kind follows from its value's type.
func attr(name string, value any) *pb.Attr {
	a := &pb.Attr{Name: name}
	switch v := value.(type) {
	case float32:
		a.Kind, a.F = pb.AttrFloat, v
	case string:
		a.Kind, a.S = pb.AttrString, v
	case []float32:
		a.Kind, a.Floats = pb.AttrFloats, v
	case []string:
		a.Kind, a.Strings = pb.AttrStrings, v
	case *tensor.Tensor:
		a.Kind, a.T = pb.AttrTensor, pb.NewTensor("", v.Reshape(v.Len()))
	case operator.Info:
		a.Kind, a.Type = pb.AttrType, typeOf(v)
	case []int, []int64, []bool:
		a.Kind = pb.AttrInts
		for _, item := range reflect.ValueOf(v).Seq2() {
			a.Ints = append(a.Ints, integer(item))
		}
	default:
		a.Kind, a.I = pb.AttrInt, integer(reflect.ValueOf(v))
	}
	return a
}

// integer returns an integer, a dtype or a bool as ONNX numbers it.
func integer(v reflect.Value) int64 {
	if v.Kind() != reflect.Bool {
		return v.Convert(reflect.TypeFor[int64]()).Int()
	}
	if v.Bool() {
		return 1
	}
	return 0
}
