// Package literal converts between a tensor's elements and their text.
package literal

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// Add appends an element to a list, and returns it if it is a number. True and false count as 1 and 0.
func Add(list *codec.List, text string) (float64, error) {
	switch {
	case list.DType == tensor.String:
		list.AddText(text)
		return math.NaN(), nil
	case strings.EqualFold(text, "true"):
		text = "1"
	case strings.EqualFold(text, "false"):
		text = "0"
	}
	x, err := strconv.ParseFloat(text, floatBits(list.DType))
	switch {
	case errors.Is(err, strconv.ErrSyntax) || strings.ContainsAny(text, "_xX"):
		return x, fmt.Errorf("got %.40q, want a number", text)
	case err == nil && (list.DType.IsInteger() || list.DType == tensor.Bool):
		return x, addInteger(list, text)
	case err != nil || !list.AddFloat(x):
		return x, fmt.Errorf("got %.40s, which is too large for %v", text, list.DType)
	}
	return x, nil
}

func floatBits(dtype tensor.DType) int {
	if dtype.IsFloat() && dtype != tensor.Float64 {
		return 32
	}
	return 64
}

func addInteger(list *codec.List, text string) error {
	digits := text
	if strings.ContainsAny(text, ".eE") { // as 12.0 or 1.2e1
		if x, _, err := big.ParseFloat(text, 10, 256, big.ToNearestEven); err == nil && x.IsInt() {
			digits = x.Text('f', 0)
		}
	}
	if !list.AddDigits(strings.TrimPrefix(digits, "+")) {
		return fmt.Errorf("got %.40s, want a whole number that fits %v", text, list.DType)
	}
	return nil
}

// Texts formats each element of t with the fewest digits that give it back.
func Texts(t *tensor.Tensor) []string {
	switch dtype := t.DType(); {
	case dtype.IsFloat():
		return lists.Map(t.Floats(), func(x float64) string { return Float(x, dtype) })
	case dtype == tensor.Bool:
		return lists.Map(Elements[bool](t), strconv.FormatBool)
	case dtype == tensor.Complex64 || dtype == tensor.Complex128:
		return lists.Map(Elements[complex128](t), func(z complex128) string { return strconv.FormatComplex(z, 'g', -1, dtype.Bits()) })
	}
	return Elements[string](t)
}

// Float formats a number of a float dtype.
func Float(x float64, dtype tensor.DType) string {
	return strconv.FormatFloat(x, 'g', -1, floatBits(dtype))
}

// Elements returns those of t as a T, to which its dtype must cast.
func Elements[T tensor.Elem](t *tensor.Tensor) []T {
	cast, _ := tensor.Cast(t, tensor.DTypeOf[T]())
	list, _ := tensor.Data[T](cast)
	return list
}
