package jsonvalue

import (
	"encoding/json"
	"strconv"

	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/tensor"
)

// Append adds a value's JSON to text. JSON has no NaN, infinity or complex number, so those are strings.
func Append(text []byte, value tensor.Value) []byte {
	switch v := value.(type) {
	case *tensor.Tensor:
		elements := elementsOf(v)
		return appendNested(text, v.Dims(), &elements)
	case tensor.Optional:
		return Append(text, v.Value)
	case tensor.Sequence:
		return appendList(text, "[]", len(v.Items), func(text []byte, i int) []byte { return Append(text, v.Items[i]) })
	case tensor.Map:
		keys, values := literal.Texts(v.Keys), elementsOf(v.Values)
		return appendList(text, "{}", len(keys), func(text []byte, i int) []byte { return append(text, Quote(keys[i])+":"+values[i]...) })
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
func Quote(s string) string {
	text, _ := json.Marshal(s) // any string can be written
	return string(text)
}

// elementsOf returns the JSON of each element.
func elementsOf(t *tensor.Tensor) []string {
	texts := literal.Texts(t)
	for i, text := range texts {
		switch {
		case t.DType() == tensor.String:
			texts[i] = Quote(text)
		case text == "+Inf":
			texts[i] = `"Infinity"`
		case text == "-Inf":
			texts[i] = `"-Infinity"`
		case text == "NaN" || text[0] == '(':
			texts[i] = strconv.Quote(text)
		}
	}
	return texts
}

func appendNested(text []byte, dims []int, elements *[]string) []byte {
	if len(dims) == 0 {
		text, *elements = append(text, (*elements)[0]...), (*elements)[1:]
		return text
	}
	return appendList(text, "[]", dims[0], func(text []byte, _ int) []byte { return appendNested(text, dims[1:], elements) })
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
