package onnx

import (
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/attribute"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var attrKindNames = map[pb.AttrKind]string{
	pb.AttrFloat: "a float", pb.AttrInt: "an integer", pb.AttrString: "a string", pb.AttrTensor: "a tensor",
	pb.AttrGraph: "a graph", pb.AttrFloats: "a list of floats", pb.AttrInts: "a list of integers",
	pb.AttrStrings: "a list of strings", pb.AttrSparse: "a sparse tensor", pb.AttrType: "a type",
}

// Has reports whether the node has an attribute. It does not count as reading it.
func (n *Node) Has(name string) bool { return n.attrIndex(name) >= 0 }

// Ignore counts attributes as read, since they have no bearing on the result.
func (n *Node) Ignore(names ...string) {
	for _, name := range names {
		if i := n.attrIndex(name); i >= 0 {
			n.read[i] = true
		}
	}
}

func (n *Node) attrIndex(name string) int {
	return slices.IndexFunc(n.attrs, func(a *pb.Attr) bool { return a.Name == name })
}

func (n *Node) attr(name string, kind pb.AttrKind) *pb.Attr {
	i := n.attrIndex(name)
	if i < 0 {
		return nil
	}
	n.read[i] = true
	a := n.attrs[i]
	if a.Kind != kind {
		got, ok := attrKindNames[a.Kind]
		if !ok {
			got = "of another type"
		}
		n.Failf("attribute %q is %s, want %s", name, got, attrKindNames[kind])
		return nil
	}
	return a
}

// Int returns an integer attribute, or fallback if it is absent.
func (n *Node) Int(name string, fallback int) int {
	if a := n.attr(name, pb.AttrInt); a != nil {
		return clampInt(a.I)
	}
	return fallback
}

func clampInt(v int64) int { return int(min(max(v, math.MinInt), math.MaxInt)) }

// Bool returns whether an integer attribute is other than 0, or fallback if it is absent.
func (n *Node) Bool(name string, fallback bool) bool {
	if a := n.attr(name, pb.AttrInt); a != nil {
		return a.I != 0
	}
	return fallback
}

// Float returns a float attribute, or fallback if it is absent.
func (n *Node) Float(name string, fallback float32) float32 {
	if a := n.attr(name, pb.AttrFloat); a != nil {
		return a.F
	}
	return fallback
}

// Text returns a string attribute, or fallback if it is absent.
func (n *Node) Text(name, fallback string) string {
	if a := n.attr(name, pb.AttrString); a != nil {
		return a.S
	}
	return fallback
}

// DType returns an attribute that numbers a dtype, or fallback if it is absent or 0.
func (n *Node) DType(name string, fallback tensor.DType) tensor.DType {
	number := n.Int(name, 0)
	if number == 0 {
		return fallback
	}
	if number < 0 || number > math.MaxUint8 || !tensor.DType(number).Valid() {
		n.Failf("attribute %q is %d, and a dtype of that number is not supported", name, number)
		return tensor.Float32
	}
	return tensor.DType(number)
}

// Int64s returns a list attribute, whose elements must not be changed, or nil if it is absent.
func (n *Node) Int64s(name string) []int64 {
	if a := n.attr(name, pb.AttrInts); a != nil {
		return present(a.Ints)
	}
	return nil
}

// Ints returns a list attribute, or nil if it is absent.
func (n *Node) Ints(name string) []int {
	a := n.attr(name, pb.AttrInts)
	if a == nil {
		return nil
	}
	return lists.Map(a.Ints, clampInt)
}

// Floats returns a list attribute, whose elements must not be changed, or nil if it is absent.
func (n *Node) Floats(name string) []float32 {
	if a := n.attr(name, pb.AttrFloats); a != nil {
		return present(a.Floats)
	}
	return nil
}

// Texts returns a list attribute, whose elements must not be changed, or nil if it is absent.
func (n *Node) Texts(name string) []string {
	if a := n.attr(name, pb.AttrStrings); a != nil {
		return present(a.Strings)
	}
	return nil
}

// present returns a list that is not nil, without copying it: those of trees are large.
func present[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return slices.Clip(list)
}

// Tensor returns a copy of a tensor attribute, or nil if it is absent.
func (n *Node) Tensor(name string) *tensor.Tensor {
	if t := n.tensorView(name); t != nil {
		return t.Clone()
	}
	return nil
}

func (n *Node) tensorView(name string) *tensor.Tensor {
	a := n.attr(name, pb.AttrTensor)
	if a == nil {
		return nil
	}
	t, err := n.scope.file.tensor(a.T)
	if err != nil {
		n.Failf("attribute %q: %w", name, err)
	}
	return t
}

// Type returns a type attribute, which is absent if the attribute is.
func (n *Node) Type(name string) operator.Info {
	a := n.attr(name, pb.AttrType)
	if a == nil {
		return operator.Info{}
	}
	info, err := infoOf(a.Type, nil)
	if err != nil {
		n.Failf("attribute %q: %w", name, err)
	}
	return info
}

// Decode fills the tagged fields of the struct that op points to, and of the structs that it embeds:
//
//	Axis int    `onnx:"axis,default=-1"`
//	Mode string `onnx:"mode,default=constant"`
//	Size int    `onnx:"size,required"`
//	Kind uint8  `onnx:"kind,oneof=sum|max"`
//
// A field is a bool, an int, an int64, a float32, a string, a slice of one of the last four,
// a [tensor.DType] or a *[tensor.Tensor]. With no attribute and no default it is left as it is.
// With oneof, the attribute is one of those words, and the field is an integer or a bool that numbers them.
func (n *Node) Decode(op any) {
	for field := range attribute.Fields(reflect.ValueOf(op).Elem()) {
		switch {
		case field.Name == "":
		case n.Has(field.Name) && field.Words != nil:
			n.decodeWord(field)
		case n.Has(field.Name):
			n.decodeField(field.Value, field.Name)
		case field.Required:
			n.Failf("attribute %q is missing", field.Name)
		default:
			if err := field.SetDefault(); err != nil {
				n.Failf("the default of attribute %q: %w", field.Name, err)
			}
		}
	}
}

func (n *Node) decodeWord(field attribute.Field) {
	word := n.Text(field.Name, "")
	if !slices.Contains(field.Words, word) || field.Set(word) != nil {
		n.Failf("attribute %q is %q, want one of %s", field.Name, word, strings.Join(field.Words, ", "))
	}
}

func (n *Node) decodeField(field reflect.Value, name string) {
	var value any
	switch field.Interface().(type) {
	case bool:
		value = n.Bool(name, false)
	case int, int64:
		value = n.Int(name, 0)
	case float32:
		value = n.Float(name, 0)
	case tensor.DType:
		value = n.DType(name, tensor.Undefined)
	case []int:
		value = n.Ints(name)
	case []int64:
		value = n.Int64s(name)
	case []float32:
		value = n.Floats(name)
	case []string:
		value = n.Texts(name)
	case *tensor.Tensor:
		value = n.Tensor(name)
	default:
		if field.Kind() != reflect.String {
			n.Failf("attribute %q is for a field of type %v, which cannot be decoded", name, field.Type())
			return
		}
		value = n.Text(name, "")
	}
	field.Set(reflect.ValueOf(value).Convert(field.Type()))
}
