package onnx

import (
	"reflect"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/attribute"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Form is how a graph's node is written as an ONNX node, which takes its inputs and outputs.
type Form struct {
	// Opset is the version of the operator's domain, unless that is the default one. It starts as 1.
	Opset int

	domain, name string
	attrs        []*pb.Attr
	outputs      int      // how many are written; 0 is all
	like         bool     // the operator takes a tensor where Tenon's takes its dims
	training     bool     // the operator takes a last input that turns it on
	bodies       []string // the attributes that hold them
	inputs       int      // that come before the captured values
}

// formOf returns the form that the first entry to take n gives it, or nil.
func formOf(n *graph.Node, entries []Importer) *Form {
	f := new(Form)
	for _, entry := range entries {
		*f = Form{Opset: 1, domain: domainOf(entry.Domain), name: entry.Name}
		if entry.Export != nil && entry.Export(n, f) {
			return f
		}
	}
	return nil
}

// Encode undoes [Node.Decode]: it sets the attributes that op's tags name, other than those that have their default.
// It reports whether ONNX can hold them all.
func (f *Form) Encode(op operator.Operator) bool {
	defaults := map[string]any{}
	for field := range attribute.Fields(reflect.New(reflect.TypeOf(op)).Elem()) {
		if field.SetDefault() != nil {
			return false
		}
		defaults[field.Name] = field.Value.Interface()
	}
	ok := true
	for field := range attribute.Fields(reflect.ValueOf(op)) {
		value, kind := field.Value.Interface(), field.Value.Kind()
		// The built-in operators read an empty string or list as the default.
		empty := f.domain == "" && (kind == reflect.Slice || kind == reflect.String) && field.Value.Len() == 0
		switch {
		case field.Name == "" || !field.Required && (empty || reflect.DeepEqual(value, defaults[field.Name])):
		case field.Words != nil:
			ok = ok && f.choose(field.Name, value, field.Words...)
		default:
			ok = ok && f.Set(field.Name, value)
		}
	}
	if f.domain == "" && slices.ContainsFunc(f.attrs, func(a *pb.Attr) bool { return a.Name == "auto_pad" && a.S != "NOTSET" }) {
		f.drop("pads")
	}
	return ok
}

// Set gives an attribute a value, and reports whether ONNX has its type: see [Node.Decode].
func (f *Form) Set(name string, value any) bool {
	f.drop(name)
	a := attr(name, value)
	if a != nil {
		f.attrs = append(f.attrs, a)
	}
	return a != nil
}

func (f *Form) drop(name string) {
	f.attrs = slices.DeleteFunc(f.attrs, func(a *pb.Attr) bool { return a.Name == name })
}

// choose sets an attribute to the word that an integer or a bool numbers, and reports whether there is one.
func (f *Form) choose(name string, kind any, words ...string) bool {
	i := int(integer(reflect.ValueOf(kind)))
	return i >= 0 && i < len(words) && f.Set(name, words[i])
}

// attr returns an attribute whose kind follows from its value's type, or nil.
func attr(name string, value any) *pb.Attr {
	a := &pb.Attr{Name: name}
	switch v := value.(type) {
	case float32:
		a.Kind, a.F = pb.AttrFloat, v
	case []float32:
		a.Kind, a.Floats = pb.AttrFloats, v
	case []string:
		a.Kind, a.Strings = pb.AttrStrings, v
	case *tensor.Tensor:
		if v == nil {
			return nil
		}
		a.Kind, a.T = pb.AttrTensor, pb.NewTensor("", v)
	case operator.Info:
		a.Kind, a.Type = pb.AttrType, typeOf(v)
	case []int, []int64, []bool:
		a.Kind = pb.AttrInts
		for _, item := range reflect.ValueOf(v).Seq2() {
			a.Ints = append(a.Ints, integer(item))
		}
	case bool, int, int64, tensor.DType:
		a.Kind, a.I = pb.AttrInt, integer(reflect.ValueOf(v))
	default:
		text := reflect.ValueOf(v)
		if text.Kind() != reflect.String {
			return nil
		}
		a.Kind, a.S = pb.AttrString, text.String()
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
