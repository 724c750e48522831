package results

import (
	"fmt"
	"math"
	"strings"

	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// A summary shows this many elements of a tensor or map, and items of a sequence.
const shownElements, shownItems = 10, 3

func glimpse(value tensor.Value) (lines []string) {
	switch v := value.(type) {
	case *tensor.Tensor:
		if v.Len() > 0 {
			lines = append(lines, elide(firstElements(v), v.Len()))
		}
		if v.Len() > shownElements && (v.DType().IsFloat() || v.DType().IsInteger()) {
			lines = append(lines, statistics(v.Floats()))
		}
	case tensor.Optional:
		return glimpse(v.Value)
	case tensor.Map:
		pairs := firstElements(v.Keys)
		for i, text := range firstElements(v.Values) {
			pairs[i] += ":" + text
		}
		return []string{"{" + elide(pairs, v.Keys.Len()) + "}"}
	case tensor.Sequence:
		for i, item := range v.Items[:min(len(v.Items), shownItems)] {
			lines = append(lines, fmt.Sprintf("%d: %v  %s", i, item, strings.Join(glimpse(item), "; ")))
		}
		if len(v.Items) > shownItems {
			lines = append(lines, "...")
		}
	}
	return lines
}

func elide(first []string, count int) string {
	if count > len(first) {
		first = append(first, "...")
	}
	return strings.Join(first, " ")
}

func firstElements(t *tensor.Tensor) []string {
	if t.Len() == 0 {
		return nil
	}
	head := tensor.Wrap(t.DType(), t.Pointer(), []int{min(t.Len(), shownElements)})
	switch dtype := t.DType(); {
	case dtype == tensor.String:
		return formatAll[string](head, "%.60q")
	case dtype == tensor.Bool:
		return formatAll[bool](head, "%v")
	case dtype.IsInteger():
		return formatAll[string](head, "%s")
	case dtype.IsFloat():
		return formatAll[float64](head, "%.6g")
	}
	return formatAll[complex128](head, "%.6g")
}

// formatAll formats each element as a T, to which the dtype must cast.
func formatAll[T tensor.Elem](t *tensor.Tensor, format string) []string {
	return lists.Map(literal.Elements[T](t), func(x T) string { return fmt.Sprintf(format, x) })
}

func statistics(elements []float64) string {
	low, high, sum, at, count := math.Inf(1), math.Inf(-1), 0.0, 0, 0
	for i, x := range elements {
		if x > high {
			high, at = x, i
		}
		if !math.IsNaN(x) {
			low, sum, count = min(low, x), sum+x, count+1
		}
	}
	if count == 0 {
		return "all NaN"
	}
	text := fmt.Sprintf("min %.6g, mean %.6g, max %.6g at index %d", low, sum/float64(count), high, at)
	if count < len(elements) {
		text += fmt.Sprintf(", %d NaN", len(elements)-count)
	}
	return text
}
