package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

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
	r := &arrayReader{rest: array, dims: dims, count: count, datatype: datatypes[dtype]}
	switch dtype {
	case tensor.Bool:
		return elements(r, func(s []byte) (bool, bool) { return string(s) == "true", string(s) == "true" || string(s) == "false" })
	case tensor.String:
		return elements(r, parseText)
	case tensor.Int8:
		return elements(r, parseSigned[int8])
	case tensor.Int16:
		return elements(r, parseSigned[int16])
	case tensor.Int32:
		return elements(r, parseSigned[int32])
	case tensor.Int64:
		return elements(r, parseSigned[int64])
	case tensor.Uint8:
		return elements(r, parseUnsigned[uint8])
	case tensor.Uint16:
		return elements(r, parseUnsigned[uint16])
	case tensor.Uint32:
		return elements(r, parseUnsigned[uint32])
	case tensor.Uint64:
		return elements(r, parseUnsigned[uint64])
	case tensor.Float32:
		return elements(r, func(s []byte) (float32, bool) {
			x, ok := parseFloat(s, 32)
			return float32(x), ok
		})
	}
	// The least magnitudes that round to infinity.
	overflow := map[tensor.DType]float64{tensor.Float16: 65520, tensor.BFloat16: 0x1.ffp127, tensor.Float64: math.Inf(1)}[dtype]
	wide, err := elements(r, func(s []byte) (float64, bool) {
		x, ok := parseFloat(s, 64)
		return x, ok && (math.IsInf(x, 0) || math.IsNaN(x) || math.Abs(x) < overflow)
	})
	if err != nil || dtype == tensor.Float64 {
		return wide, err
	}
	return tensor.Cast(wide, dtype)
}

type arrayReader struct {
	rest     []byte
	dims     []int
	count    int
	datatype string
}

func elements[T tensor.Elem](r *arrayReader, parse func([]byte) (T, bool)) (*tensor.Tensor, error) {
	nesting := []int{r.count}
	if len(r.dims) > 1 && bytes.HasPrefix(skipSpace(r.rest[1:]), []byte("[")) {
		nesting = r.dims
	}
	data := make([]T, 0, r.count)
	err := r.walk(nesting, func(token []byte) error {
		x, ok := parse(token)
		if !ok {
			return fmt.Errorf("element %d is %.40q, want one that fits %s", len(data), token, r.datatype)
		}
		data = append(data, x)
		return nil
	})
	return tensor.Of(data, r.dims...), err
}

// walk reads arrays that are nested as dims are, and visits their elements.
func (r *arrayReader) walk(dims []int, visit func(token []byte) error) error {
	if len(dims) == 0 {
		return visit(r.token())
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
		if err := r.walk(dims[1:], visit); err != nil {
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

func parseText(token []byte) (text string, ok bool) {
	ok = bytes.HasPrefix(token, []byte(`"`)) && utf8.Valid(token) && json.Unmarshal(token, &text) == nil
	return text, ok
}

// whole drops the ".0" that some languages write after a whole number.
func whole(token []byte) []byte { return bytes.TrimSuffix(token, []byte(".0")) }

func parseSigned[T tensor.Signed](token []byte) (T, bool) {
	n, err := strconv.ParseInt(string(whole(token)), 10, 64)
	return T(n), err == nil && int64(T(n)) == n
}

func parseUnsigned[T tensor.Unsigned](token []byte) (T, bool) {
	n, err := strconv.ParseUint(string(whole(token)), 10, 64)
	return T(n), err == nil && uint64(T(n)) == n
}

// quietNaN has no payload, as NumPy's has none and [math.NaN] has.
var quietNaN = math.Float64frombits(0x7ff8 << 48)

func parseFloat(token []byte, bits int) (float64, bool) {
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
	x, err := strconv.ParseFloat(string(token), bits)
	return x, err == nil
}
