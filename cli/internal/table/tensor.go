package table

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/tensor"
)

// LayoutOf takes a value for a table: a tensor's rows lie along an open first axis, and a map's keys are one column.
func LayoutOf(port tenon.Port, value tensor.Value) (layout Layout, ok bool) {
	switch v := value.(type) {
	case tensor.Map:
		return Layout{[]int{1}, 1}, true
	case *tensor.Tensor:
		if v.Len() == 0 || port.Type.Ranked() && port.Type.Rank() != v.Rank() {
			return Layout{}, false
		}
		layout = Layout{slices.Clone(v.Dims()), v.Len()}
		if port.Type.Ranked() && v.Rank() > 0 {
			if _, fixed := port.Type.Shape[0].Int(); !fixed {
				layout.Columns /= layout.Dims[0]
				layout.Dims[0] = 1
			}
		}
		return layout, true
	}
	return Layout{}, false
}

// Hold does for an input's value what [Inputs.Expect] does for cells. A map's keys stay as they are, since two could become one.
func (o Options) Hold(input string, value tensor.Value, layout Layout, categories map[Column]*Categories) (tensor.Value, error) {
	vocabularies := vocabulariesOf(input, layout.Columns, categories)
	if !slices.ContainsFunc(vocabularies, func(v *vocabulary) bool { return v != nil }) {
		return value, nil
	}
	t, isTensor := value.(*tensor.Tensor)
	if !isTensor {
		t = value.(tensor.Map).Keys
	}
	texts, isText := slices.Clone(literal.Texts(t)), t.DType() == tensor.String
	var numbers []float64
	if !isText {
		numbers = t.Floats()
	}
	unknown, first := 0, ""
	for i, text := range texts {
		v := vocabularies[i%layout.Columns]
		if v == nil || v.exact[text] || !isText && v.numbers[bitsOf(numbers[i])] {
			continue
		}
		var found []string
		if isText && isTensor {
			found = v.match(text)
		}
		if len(found) == 1 {
			texts[i] = found[0]
			continue
		}
		if err := v.refuse(text, found, o.Unknown); err != nil {
			return nil, fmt.Errorf("input %q, element %d: %w", input, i, err)
		}
		if unknown == 0 {
			first = fmt.Sprintf("%.40q at element %d; it knows %s", text, i, briefly(v.Known, mostCategories))
		}
		unknown++
	}
	if unknown > 0 {
		o.Notes(fmt.Sprintf("input %q: values that the model does not know: %d, the first %s", input, unknown, first))
	}
	if isText && isTensor {
		return tensor.Of(texts, t.Dims()...), nil
	}
	return value, nil
}
