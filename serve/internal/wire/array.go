package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/tensor"
)

// readJSON decodes an array that is flat, or nested as dims are.
func readJSON(array []byte, dtype tensor.DType, dims []int, count int, reserve Reserve) (*tensor.Tensor, error) {
	if count > len(array)/2 {
		return nil, fmt.Errorf("the data is too short for the %d elements of shape %v", count, dims)
	}
	size := int64(count) * int64(dtype.Size())
	switch dtype {
	case tensor.String:
		size = int64(count)*stringSize + int64(len(array))
	case tensor.Float16, tensor.BFloat16:
		size += int64(count) * int64(tensor.Float64.Size())
	}
	if err := reserve(size); err != nil {
		return nil, err
	}
	nesting := []int{count}
	if len(dims) > 1 && bytes.HasPrefix(skipSpace(array[1:]), []byte("[")) {
		nesting = dims
	}
	r := arrayReader{rest: array, dims: dims, count: count, list: codec.NewList(dtype, count)}
	if err := r.walk(nesting); err != nil {
		return nil, err
	}
	return r.list.Take(dims...)
}

type arrayReader struct {
	rest        []byte
	dims        []int
	count, read int
	list        *codec.List
}

// walk reads arrays that are nested as dims are, into the list.
func (r *arrayReader) walk(dims []int) error {
	if len(dims) == 0 {
		if token := r.token(); !addToken(r.list, token) {
			return fmt.Errorf("element %d is %.40q, want one that fits %s", r.read, token, datatypes[r.list.DType])
		}
		r.read++
		return nil
	}
	if err := r.expect('['); err != nil {
		return err
	}
	for i := range dims[0] {
		if i > 0 {
			if err := r.expect(','); err != nil {
				return err
			}
		}
		if err := r.walk(dims[1:]); err != nil {
			return err
		}
	}
	return r.expect(']')
}

func (r *arrayReader) expect(c byte) error {
	r.rest = skipSpace(r.rest)
	if len(r.rest) == 0 || r.rest[0] != c {
		return fmt.Errorf("the data has %.12q in the place of %q, want the %d elements of shape %v, flat or nested as it is", r.rest, c, r.count, r.dims)
	}
	r.rest = r.rest[1:]
	return nil
}

func (r *arrayReader) token() []byte {
	text, n := skipSpace(r.rest), 0
	if len(text) > 0 && text[0] == '"' {
		n = stringLength(text)
	}
	for n < len(text) && text[n] > ' ' && text[n] != ',' && text[n] != ']' {
		n++
	}
	r.rest = text[n:]
	return text[:n]
}

// addToken reports whether an element is written as the protocol asks, and fits.
func addToken(list *codec.List, token []byte) bool {
	switch dtype := list.DType; {
	case dtype.IsFloat():
		x, ok := parseFloat(token, dtype)
		return ok && list.AddFloat(x)
	case dtype == tensor.String:
		text, ok := parseText(token)
		list.AddText(text)
		return ok
	case dtype == tensor.Bool:
		return string(token) == "true" && list.AddInteger(1) || string(token) == "false" && list.AddInteger(0)
	}
	return list.AddDigits(string(whole(token)))
}

func parseText(token []byte) (text string, ok bool) {
	ok = bytes.HasPrefix(token, []byte(`"`)) && utf8.Valid(token) && json.Unmarshal(token, &text) == nil
	return text, ok
}

// whole drops the ".0" that some languages write after a whole number.
func whole(token []byte) []byte { return bytes.TrimSuffix(token, []byte(".0")) }

// quietNaN has no payload, as NumPy's has none and [math.NaN] has.
var quietNaN = math.Float64frombits(0x7ff8 << 48)

func parseFloat(token []byte, dtype tensor.DType) (float64, bool) {
	switch string(token) {
	case `NaN`, `"NaN"`:
		return quietNaN, true
	case `Infinity`, `"Infinity"`:
		return math.Inf(1), true
	case `-Infinity`, `"-Infinity"`:
		return math.Inf(-1), true
	}
	for _, c := range token {
		if c > '9' && c != 'e' && c != 'E' { // strconv also reads words and hexadecimal
			return 0, false
		}
	}
	bits := 64
	if dtype == tensor.Float32 {
		bits = 32
	}
	x, err := strconv.ParseFloat(string(token), bits)
	return x, err == nil
}
