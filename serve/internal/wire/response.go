package wire

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/codec"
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
	p.data = codec.AppendJSONString(append(p.data, `{"model_name":`...), r.Model)
	p.data = codec.AppendJSONString(append(p.data, `,"model_version":`...), r.Version)
	if r.ID != "" {
		p.data = codec.AppendJSONString(append(p.data, `,"id":`...), r.ID)
	}
	p.data = append(p.data, `,"outputs":[`...)
	for i, o := range r.Outputs {
		if i > 0 {
			p.data = append(p.data, ',')
		}
		p.data = codec.AppendJSONString(append(p.data, `{"name":`...), o.Name)
		p.data = fmt.Appendf(p.data, `,"datatype":%q,"shape":`, datatypes[o.Tensor.DType()])
		dims := o.Tensor.Dims()
		if !p.addArray(len(dims), func(text []byte, i int) []byte { return strconv.AppendInt(text, int64(dims[i]), 10) }) {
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
	if t.DType() == tensor.String {
		return p.addTexts(t)
	}
	element := codec.JSONElements(t)
	return p.addArray(t.Len(), func(text []byte, i int) []byte {
		start := len(text)
		text = element(text, i)
		if string(text[start:]) == "-0" {
			return append(text, ".0"...) // Python reads -0 as the integer
		}
		return text
	})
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
			quoted := codec.AppendJSONString(nil, text[:n])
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

func (p *pieces) addArray(count int, element func(text []byte, i int) []byte) bool {
	p.data = append(p.data, '[')
	for i := range count {
		if i > 0 {
			p.data = append(p.data, ',')
		}
		p.data = element(p.data, i)
		if !p.spill() {
			return false
		}
	}
	p.data = append(p.data, ']')
	return true
}
