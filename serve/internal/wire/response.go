package wire

import (
	"encoding/binary"
	"fmt"
	"iter"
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

// Body is a response that is made as it is sent, in pieces that each last until the next.
type Body struct {
	JSON       iter.Seq[[]byte]
	Binary     iter.Seq[[]byte] // follows the JSON, unless it is nil
	TextSize   int64            // a guess
	BinarySize int64
}

// Body returns the response for HTTP. It must have passed [Response.Check].
func (r Response) Body() Body {
	const usualNumber = 10
	b := Body{JSON: inPieces(r.addJSON)}
	for _, o := range r.Outputs {
		switch {
		case o.Binary:
			b.Binary = inPieces(r.addBinary)
			b.BinarySize += binarySize(o.Tensor)
		case o.Tensor.DType() == tensor.String:
			b.TextSize += binarySize(o.Tensor)
		default:
			b.TextSize += int64(o.Tensor.Len()) * usualNumber
		}
	}
	return b
}

// pieces gathers bytes, and yields them whenever it has a piece.
type pieces struct {
	data    []byte
	yield   func([]byte) bool
	stopped bool // no more is wanted
}

func inPieces(fill func(*pieces)) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		p := &pieces{yield: yield}
		fill(p)
		p.flush()
	}
}

func (p *pieces) send(piece []byte) {
	if len(piece) > 0 && !p.stopped {
		p.stopped = !p.yield(piece)
	}
}

func (p *pieces) flush() {
	p.send(p.data)
	p.data = p.data[:0]
}

// spill flushes a whole piece, and reports whether to go on.
func (p *pieces) spill() bool {
	if len(p.data) >= PieceSize {
		p.flush()
	}
	return !p.stopped
}

func (r Response) addJSON(p *pieces) {
	p.data = codec.AppendJSONString(append(p.data, `{"model_name":`...), r.Model)
	p.data = codec.AppendJSONString(append(p.data, `,"model_version":`...), r.Version)
	if r.ID != "" {
		p.data = codec.AppendJSONString(append(p.data, `,"id":`...), r.ID)
	}
	p.addArray("outputs", len(r.Outputs), func(i int) { p.addOutput(r.Outputs[i]) })
	p.data = append(p.data, '}')
}

func (p *pieces) addOutput(o Output) {
	t := o.Tensor
	p.data = codec.AppendJSONString(append(p.data, `{"name":`...), o.Name)
	p.data = fmt.Appendf(p.data, `,"datatype":%q`, datatypes[t.DType()])
	p.addArray("shape", t.Rank(), func(i int) { p.data = strconv.AppendInt(p.data, int64(t.Dims()[i]), 10) })
	switch {
	case o.Binary:
		p.data = fmt.Appendf(p.data, `,"parameters":{"binary_data_size":%d}`, binarySize(t))
	case t.DType() == tensor.String:
		texts, _ := tensor.Data[string](t)
		p.addArray("data", len(texts), func(i int) { p.addText(texts[i]) })
	default:
		element := codec.JSONElements(t)
		p.addArray("data", t.Len(), func(i int) {
			start := len(p.data)
			p.data = element(p.data, i)
			if string(p.data[start:]) == "-0" {
				p.data = append(p.data, ".0"...) // Python reads -0 as the integer
			}
		})
	}
	p.data = append(p.data, '}')
}

// addArray adds a further member to an object.
func (p *pieces) addArray(name string, count int, addItem func(i int)) {
	p.data = append(p.data, `,"`+name+`":[`...)
	for i := 0; i < count && p.spill(); i++ {
		if i > 0 {
			p.data = append(p.data, ',')
		}
		addItem(i)
	}
	p.data = append(p.data, ']')
}

// addText takes a long string in parts, since its escapes can make it six times as long.
func (p *pieces) addText(text string) {
	p.data = append(p.data, '"')
	for len(text) > 0 && p.spill() {
		n := min(len(text), PieceSize/16)
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n++
		}
		quoted := codec.AppendJSONString(nil, text[:n])
		p.data, text = append(p.data, quoted[1:len(quoted)-1]...), text[n:]
	}
	p.data = append(p.data, '"')
}

func (r Response) addBinary(p *pieces) {
	for _, o := range r.Outputs {
		if o.Binary {
			p.addRaw(o.Tensor)
		}
	}
}

// addRaw adds a tensor's binary form. Numbers are sent from where they lie.
func (p *pieces) addRaw(t *tensor.Tensor) {
	if t.DType() != tensor.String {
		p.flush()
		for piece := range slices.Chunk(t.Bytes(), PieceSize) {
			p.send(piece)
		}
		return
	}
	texts, _ := tensor.Data[string](t)
	for i := 0; i < len(texts) && p.spill(); i++ {
		p.data = binary.LittleEndian.AppendUint32(p.data, uint32(len(texts[i])))
		for text := texts[i]; len(text) > 0 && p.spill(); {
			n := min(len(text), PieceSize)
			p.data, text = append(p.data, text[:n]...), text[n:]
		}
	}
}
