// Package literal converts between a tensor's elements and their text.
package literal

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// List gathers the elements of a tensor. It refuses what the dtype cannot hold, where a cast would wrap or cut it.
type List struct {
	DType tensor.DType

	floats   []float64
	integers []int64 // a uint64 keeps its bits
	texts    []string
}

// Add appends an element. True and false count as 1 and 0.
func (l *List) Add(text string) error {
	switch {
	case l.DType == tensor.String:
		l.texts = append(l.texts, text)
		return nil
	case strings.EqualFold(text, "true"):
		text = "1"
	case strings.EqualFold(text, "false"):
		text = "0"
	}
	x, err := strconv.ParseFloat(text, floatBits(l.DType))
	switch {
	case errors.Is(err, strconv.ErrSyntax) || strings.ContainsAny(text, "_xX"):
		return fmt.Errorf("got %.40q, want a number", text)
	case err != nil || l.DType == tensor.Float16 && math.Abs(x) >= 65520 && !math.IsInf(x, 0):
		return fmt.Errorf("got %.40s, which is too large for %v", text, l.DType)
	case l.DType.IsInteger() || l.DType == tensor.Bool:
		return l.addInteger(text)
	}
	l.floats = append(l.floats, x)
	return nil
}

// Last returns the number that was added last, or NaN if there is none.
func (l *List) Last() float64 {
	switch floats, integers := len(l.floats), len(l.integers); {
	case floats > 0:
		return l.floats[floats-1]
	case integers > 0 && l.DType == tensor.Uint64:
		return float64(uint64(l.integers[integers-1]))
	case integers > 0:
		return float64(l.integers[integers-1])
	}
	return math.NaN()
}

func floatBits(dtype tensor.DType) int {
	if dtype.IsFloat() && dtype != tensor.Float64 {
		return 32
	}
	return 64
}

func (l *List) addInteger(text string) error {
	bits, digits := l.DType.Bits(), text
	if l.DType == tensor.Bool {
		bits = 1
	}
	if strings.ContainsAny(text, ".eE") { // as 12.0 or 1.2e1
		if x, _, err := big.ParseFloat(text, 10, 256, big.ToNearestEven); err == nil && x.IsInt() {
			digits = x.Text('f', 0)
		}
	}
	n, err := strconv.ParseInt(digits, 10, bits)
	if !l.DType.IsSigned() {
		var u uint64
		u, err = strconv.ParseUint(strings.TrimPrefix(digits, "+"), 10, bits)
		n = int64(u)
	}
	if err != nil {
		return fmt.Errorf("got %.40s, want a whole number that fits %v", text, l.DType)
	}
	l.integers = append(l.integers, n)
	return nil
}

// Take returns the elements as a new tensor, and empties the list.
func (l *List) Take(dims ...int) (*tensor.Tensor, error) {
	t := tensor.Vector(l.floats...)
	if l.DType == tensor.String {
		t = tensor.Vector(l.texts...)
	} else if len(l.integers) > 0 {
		t = tensor.Vector(l.integers...)
	}
	l.floats, l.integers, l.texts = l.floats[:0], l.integers[:0], l.texts[:0]
	return tensor.Cast(t.Reshape(dims...), l.DType)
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
