package onnx

import (
	"reflect"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/attribute"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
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
	if info, ok := value.(operator.Info); ok {
		value = typeOf(info)
	}
	a := pb.NewAttr(name, value)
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
	i := int(pb.Integer(reflect.ValueOf(kind)))
	return i >= 0 && i < len(words) && f.Set(name, words[i])
}
