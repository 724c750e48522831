package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/tenon/tenon/tensor"
)

// Response is the answer to an inference request.
type Response struct {
	Model, Version, ID string
	Outputs            []Output
}

// Output is a tensor in a response. Its dtype has a [Datatype].
type Output struct {
	Wanted
	Tensor *tensor.Tensor
}

// Encode returns the parts of the body: the JSON, and then each binary tensor.
func (r Response) Encode() ([][]byte, error) {
	parts := [][]byte{nil}
	text := appendText([]byte(`{"model_name":`), r.Model)
	text = appendText(append(text, `,"model_version":`...), r.Version)
	if r.ID != "" {
		text = appendText(append(text, `,"id":`...), r.ID)
	}
	text = append(text, `,"outputs":[`...)
	for i, o := range r.Outputs {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendText(append(text, `{"name":`...), o.Name)
		text = fmt.Appendf(text, `,"datatype":%q,"shape":`, datatypes[o.Tensor.DType()])
		text = appendArray(text, o.Tensor.Dims(), func(text []byte, n int) []byte { return strconv.AppendInt(text, int64(n), 10) })
		if o.Binary {
			data := binaryOf(o.Tensor)
			text, parts = fmt.Appendf(text, `,"parameters":{"binary_data_size":%d}`, len(data)), append(parts, data)
		} else {
			var err error
			if text, err = appendData(append(text, `,"data":`...), o.Tensor); err != nil {
				return nil, fmt.Errorf("output %q: %w", o.Name, err)
			}
		}
		text = append(text, '}')
	}
	parts[0] = append(text, "]}"...)
	return parts, nil
}

func appendData(text []byte, t *tensor.Tensor) ([]byte, error) {
	switch dtype := t.DType(); {
	case dtype == tensor.String:
		texts, _ := tensor.Data[string](t)
		for _, s := range texts {
			if !utf8.ValidString(s) {
				return nil, errors.New("it has bytes that are not UTF-8, which JSON cannot hold; ask for it with binary_data")
			}
		}
		return appendArray(text, texts, appendText), nil
	case dtype == tensor.Bool:
		return appendAs(text, t, strconv.AppendBool)
	case dtype == tensor.Float64:
		return appendAs(text, t, func(text []byte, x float64) []byte { return appendFloat(text, x, 64) })
	case dtype.IsFloat():
		return appendAs(text, t, func(text []byte, x float32) []byte { return appendFloat(text, float64(x), 32) })
	case dtype.IsSigned():
		return appendAs(text, t, func(text []byte, n int64) []byte { return strconv.AppendInt(text, n, 10) })
	}
	return appendAs(text, t, func(text []byte, n uint64) []byte { return strconv.AppendUint(text, n, 10) })
}

// appendAs writes the elements of t once they are widened to T.
func appendAs[T tensor.Elem](text []byte, t *tensor.Tensor, element func([]byte, T) []byte) (_ []byte, err error) {
	if dtype := tensor.DTypeOf[T](); t.DType() != dtype {
		if t, err = tensor.Cast(t, dtype); err != nil {
			return nil, err
		}
	}
	data, err := tensor.Data[T](t)
	return appendArray(text, data, element), err
}

func appendArray[T any](text []byte, data []T, element func([]byte, T) []byte) []byte {
	text = append(text, '[')
	for i, x := range data {
		if i > 0 {
			text = append(text, ',')
		}
		text = element(text, x)
	}
	return append(text, ']')
}

// appendFloat spells as strings what JSON has no number for, as Protocol Buffers do.
func appendFloat(text []byte, x float64, bits int) []byte {
	switch {
	case math.IsNaN(x):
		return append(text, `"NaN"`...)
	case math.IsInf(x, 1):
		return append(text, `"Infinity"`...)
	case math.IsInf(x, -1):
		return append(text, `"-Infinity"`...)
	case x == 0 && math.Signbit(x):
		return append(text, `-0.0`...) // Python reads -0 as the integer
	}
	return strconv.AppendFloat(text, x, 'g', -1, bits)
}

func appendText(text []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string cannot fail
	return append(text, quoted...)
}
