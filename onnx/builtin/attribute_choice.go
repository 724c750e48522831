package builtin

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/tensor"
)

// choice returns the index among options of a string attribute, whose default is the first.
func choice(n *onnx.Node, name string, options ...string) int {
	text := n.Text(name, options[0])
	if i := slices.Index(options, text); i >= 0 {
		return i
	}
	n.Failf("attribute %q is %q, want one of %s", name, text, strings.Join(options, ", "))
	return 0
}

// oneList returns, as a vector, the one of the named attributes that is not empty.
// Their names tell their types, as is the custom in ai.onnx.ml.
func oneList(n *onnx.Node, names ...string) *tensor.Tensor {
	var found []*tensor.Tensor
	for _, name := range names {
		var list *tensor.Tensor
		switch {
		case strings.Contains(name, "tensor"):
			list = n.Tensor(name)
		case strings.Contains(name, "string"):
			list = tensor.Vector(n.Texts(name)...)
		case strings.Contains(name, "float"):
			list = tensor.Vector(n.Floats(name)...)
		default:
			list = tensor.Vector(n.Int64s(name)...)
		}
		if list != nil && list.Len() > 0 {
			found = append(found, list.Reshape(list.Len()))
		}
	}
	if len(found) != 1 {
		n.Failf("%d of the attributes %s have elements, want one", len(found), strings.Join(names, ", "))
		return tensor.Vector[int64](0)
	}
	return found[0]
}
