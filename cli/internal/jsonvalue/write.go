package jsonvalue

import (
	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/tensor"
)

// Append adds a value's JSON to text.
func Append(text []byte, value tensor.Value) []byte {
	switch v := value.(type) {
	case *tensor.Tensor:
		return appendNested(text, v.Dims(), 0, codec.JSONElements(v))
	case tensor.Optional:
		return Append(text, v.Value)
	case tensor.Sequence:
		return appendList(text, "[]", len(v.Items), func(text []byte, i int) []byte { return Append(text, v.Items[i]) })
	case tensor.Map:
		keys, values := literal.Texts(v.Keys), codec.JSONElements(v.Values)
		return appendList(text, "{}", len(keys), func(text []byte, i int) []byte { return values(append(text, Quote(keys[i])+":"...), i) })
	}
	return append(text, "null"...)
}

// AppendObject adds an object to text.
func AppendObject(text []byte, members []Member) []byte {
	return appendList(text, "{}", len(members), func(text []byte, i int) []byte {
		return append(append(text, Quote(members[i].Name)+":"...), members[i].Value...)
	})
}

// Quote returns a string's JSON.
func Quote(s string) string { return string(codec.AppendJSONString(nil, s)) }

// appendNested adds one of the arrays of these dims that lie side by side in a tensor.
func appendNested(text []byte, dims []int, index int, element func(text []byte, i int) []byte) []byte {
	if len(dims) == 0 {
		return element(text, index)
	}
	return appendList(text, "[]", dims[0], func(text []byte, i int) []byte { return appendNested(text, dims[1:], index*dims[0]+i, element) })
}

func appendList(text []byte, brackets string, n int, item func(text []byte, i int) []byte) []byte {
	text = append(text, brackets[0])
	for i := range n {
		if i > 0 {
			text = append(text, ',')
		}
		text = item(text, i)
	}
	return append(text, brackets[1])
}
