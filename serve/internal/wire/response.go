package wire

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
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

// PieceSize is about the most of a body that is in memory at a time.
const PieceSize = 256 << 10

// Check returns an error if an output cannot be sent as it is wanted.
func (r Response) Check() error {
	for _, o := range r.Outputs {
		if o.Binary || o.Tensor.DType() != tensor.String {
			continue
		}
		texts, _ := tensor.Data[string](o.Tensor)
		if slices.ContainsFunc(texts, func(s string) bool { return !utf8.ValidString(s) }) {
			return fmt.Errorf("output %q: it has bytes that are not UTF-8, which JSON cannot hold; ask for it with binary_data", o.Name)
		}
	}
	return nil
}

// Sizes returns a guess at the bytes of the outputs that go as JSON, and the bytes of the others, if there are any.
func (r Response) Sizes() (text, binary int64, hasBinary bool) {
	const usualNumber = 10
	for _, o := range r.Outputs {
		switch {
		case o.Binary:
			binary, hasBinary = binary+binarySize(o.Tensor), true
		case o.Tensor.DType() == tensor.String:
			text += binarySize(o.Tensor)
		default:
			text += int64(o.Tensor.Len()) * usualNumber
		}
	}
	return text, binary, hasBinary
}

// pieces gathers bytes, and yields them whenever it has a piece.
type pieces struct {
	data  []byte
	yield func([]byte) bool
}

// spill reports whether to go on.
func (p *pieces) spill() bool {
	if len(p.data) < PieceSize {
		return true
	}
	more := p.yield(p.data)
	p.data = p.data[:0]
	return more
}

// JSON yields the body's first part, in pieces that last until the next. The response must have passed [Response.Check].
func (r Response) JSON(yield func([]byte) bool) {
	p := &pieces{yield: yield}
	p.data = appendText(append(p.data, `{"model_name":`...), r.Model)
	p.data = appendText(append(p.data, `,"model_version":`...), r.Version)
	if r.ID != "" {
		p.data = appendText(append(p.data, `,"id":`...), r.ID)
	}
	p.data = append(p.data, `,"outputs":[`...)
	for i, o := range r.Outputs {
		if i > 0 {
			p.data = append(p.data, ',')
		}
		p.data = appendText(append(p.data, `{"name":`...), o.Name)
		p.data = fmt.Appendf(p.data, `,"datatype":%q,"shape":`, datatypes[o.Tensor.DType()])
		if !addArray(p, o.Tensor.Dims(), appendSigned[int]) {
			return
		}
		if o.Binary {
			p.data = fmt.Appendf(p.data, `,"parameters":{"binary_data_size":%d}`, binarySize(o.Tensor))
		} else if !p.addData(o.Tensor) {
			return
		}
		p.data = append(p.data, '}')
	}
	yield(append(p.data, "]}"...))
}

// Binary yields the rest of the body in the same way.
func (r Response) Binary(yield func([]byte) bool) {
	for _, o := range r.Outputs {
		if o.Binary && !yieldBinary(o.Tensor, yield) {
			return
		}
	}
}

func yieldBinary(t *tensor.Tensor, yield func([]byte) bool) bool {
	if t.DType() != tensor.String {
		for piece := range slices.Chunk(t.Bytes(), PieceSize) {
			if !yield(piece) {
				return false
			}
		}
		return true
	}
	p := &pieces{yield: yield}
	texts, _ := tensor.Data[string](t)
	for _, text := range texts {
		p.data = binary.LittleEndian.AppendUint32(p.data, uint32(len(text)))
		for len(text) > 0 {
			n := min(len(text), PieceSize)
			p.data, text = append(p.data, text[:n]...), text[n:]
			if !p.spill() {
				return false
			}
		}
		if !p.spill() {
			return false
		}
	}
	return yield(p.data)
}

func (p *pieces) addData(t *tensor.Tensor) bool {
	p.data = append(p.data, `,"data":`...)
	switch t.DType() {
	case tensor.String:
		return p.addTexts(t)
	case tensor.Bool:
		return addElements(p, t, strconv.AppendBool)
	case tensor.Int8:
		return addElements(p, t, appendSigned[int8])
	case tensor.Int16:
		return addElements(p, t, appendSigned[int16])
	case tensor.Int32:
		return addElements(p, t, appendSigned[int32])
	case tensor.Int64:
		return addElements(p, t, appendSigned[int64])
	case tensor.Uint8:
		return addElements(p, t, appendUnsigned[uint8])
	case tensor.Uint16:
		return addElements(p, t, appendUnsigned[uint16])
	case tensor.Uint32:
		return addElements(p, t, appendUnsigned[uint32])
	case tensor.Uint64:
		return addElements(p, t, appendUnsigned[uint64])
	case tensor.Float16:
		return addElements(p, t, func(text []byte, x tensor.F16) []byte { return appendFloat(text, float64(x.Float32()), 32) })
	case tensor.BFloat16:
		return addElements(p, t, func(text []byte, x tensor.BF16) []byte { return appendFloat(text, float64(x.Float32()), 32) })
	case tensor.Float32:
		return addElements(p, t, func(text []byte, x float32) []byte { return appendFloat(text, float64(x), 32) })
	}
	return addElements(p, t, func(text []byte, x float64) []byte { return appendFloat(text, x, 64) })
}

// addTexts takes a long string in parts, since its escapes can make it six times as long.
func (p *pieces) addTexts(t *tensor.Tensor) bool {
	texts, _ := tensor.Data[string](t)
	p.data = append(p.data, '[')
	for i, text := range texts {
		if i > 0 {
			p.data = append(p.data, ',')
		}
		p.data = append(p.data, '"')
		for len(text) > 0 {
			n := min(len(text), PieceSize/16)
			for n < len(text) && !utf8.RuneStart(text[n]) {
				n++
			}
			quoted := appendText(nil, text[:n])
			p.data, text = append(p.data, quoted[1:len(quoted)-1]...), text[n:]
			if !p.spill() {
				return false
			}
		}
		p.data = append(p.data, '"')
		if !p.spill() {
			return false
		}
	}
	p.data = append(p.data, ']')
	return true
}

func addElements[T tensor.Elem](p *pieces, t *tensor.Tensor, element func([]byte, T) []byte) bool {
	data, _ := tensor.Data[T](t) // T was chosen by its dtype
	return addArray(p, data, element)
}

func addArray[T any](p *pieces, data []T, element func([]byte, T) []byte) bool {
	p.data = append(p.data, '[')
	for i, x := range data {
		if i > 0 {
			p.data = append(p.data, ',')
		}
		p.data = element(p.data, x)
		if !p.spill() {
			return false
		}
	}
	p.data = append(p.data, ']')
	return true
}

func appendSigned[T tensor.Signed | int](text []byte, n T) []byte {
	return strconv.AppendInt(text, int64(n), 10)
}

func appendUnsigned[T tensor.Unsigned](text []byte, n T) []byte {
	return strconv.AppendUint(text, uint64(n), 10)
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
