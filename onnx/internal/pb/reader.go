package pb

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/tensor"
)

const (
	// maxDepth bounds the nesting of a value's messages.
	maxDepth = 200
	// A subgraph takes three levels of messages, and the spare ones are for the types and tensors in the last.
	levelsOfAGraph, spareLevels = 3, 32
	// messagesOfANode is far more than a node has, with its attributes, weights and types. An
	// empty message takes two bytes in the file, and a hundred times that in memory.
	messagesOfANode, spareMessages = 16, 1 << 16
)

// progress is what all the readers of a file share.
type progress struct {
	err             error
	limits          *limits.Set // of a model; nil for a value
	nodes, messages int
}

// count refuses a model's message that passes a limit.
func (p *progress) count(name string, depth int) error {
	p.messages++
	if name == "NodeProto" {
		p.nodes++
	}
	return cmp.Or(
		limits.Check("Nodes", "the nodes in the file", max(p.nodes, (p.messages-spareMessages)/messagesOfANode), p.limits.Nodes),
		limits.Check("Nesting", "the nesting of bodies and types", (depth-spareLevels)/levelsOfAGraph, p.limits.Nesting))
}

// reader steps through the fields of one message. The first fault is kept in
// err, and ends every loop.
type reader struct {
	*progress
	name  string
	depth int
	rest  []byte

	field   protowire.Number
	wire    protowire.Type
	payload []byte // without its tag and length
}

// decode reads data as one message.
func decode[T any](data []byte, read func(reader) T) (T, error) {
	return decodeWithin(data, nil, read)
}

func decodeWithin[T any](data []byte, within *limits.Set, read func(reader) T) (T, error) {
	p := &progress{limits: within}
	value := read(reader{progress: p, wire: protowire.BytesType, payload: data})
	if p.err != nil {
		var none T
		return none, p.err
	}
	return value, nil
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s: %w", r.name, fmt.Errorf(format, args...))
	}
}

// enter starts on the fields of the message that the current field holds.
func (r *reader) enter(name string) {
	*r = reader{progress: r.progress, name: name, depth: r.depth + 1, rest: r.bytes()}
	if r.limits != nil {
		r.err = cmp.Or(r.err, r.count(name, r.depth))
	} else if r.depth > maxDepth {
		r.fail("messages nest more than %d deep", maxDepth)
	}
}

func (r *reader) next() bool {
	if len(r.rest) == 0 || r.err != nil {
		return false
	}
	var n int
	r.field, r.wire, n = protowire.ConsumeTag(r.rest)
	if n < 0 {
		r.fail("bad field tag: %w", r.parseError(n))
		return false
	}
	r.rest = r.rest[n:]
	if r.wire == protowire.BytesType {
		r.payload, n = protowire.ConsumeBytes(r.rest)
	} else {
		n = protowire.ConsumeFieldValue(r.field, r.wire, r.rest)
		if n >= 0 {
			r.payload = r.rest[:n]
		}
	}
	if n < 0 {
		r.fail("field %d is cut short or damaged: %w", r.field, r.parseError(n))
		return false
	}
	r.rest = r.rest[n:]
	return true
}

// parseError is [io.ErrUnexpectedEOF] only if the whole data ends early, and not a message within it.
func (r *reader) parseError(code int) error {
	if r.depth > 1 {
		return errors.New(protowire.ParseError(code).Error())
	}
	return protowire.ParseError(code)
}

// as returns the current field's payload if it has the given wire type.
func (r *reader) as(wire protowire.Type) []byte {
	if r.wire != wire {
		r.fail("field %d has wire type %d, want %d", r.field, r.wire, wire)
		return nil
	}
	return r.payload[:len(r.payload):len(r.payload)]
}

func (r *reader) bytes() []byte  { return r.as(protowire.BytesType) }
func (r *reader) string() string { return string(r.bytes()) }

func (r *reader) int() int64 {
	v, _ := protowire.ConsumeVarint(r.as(protowire.VarintType))
	return int64(v)
}

func (r *reader) float() float32 {
	v, _ := protowire.ConsumeFixed32(r.as(protowire.Fixed32Type))
	return math.Float32frombits(v)
}

func (r *reader) dtype() tensor.DType {
	v := r.int()
	if v < 0 || v > math.MaxUint8 {
		r.fail("%d is not a data type", v)
	}
	return tensor.DType(v)
}

// list adds the current field, packed or not, to the encoded elements of a
// repeated one. The first part is not copied, and is never written to.
func (r *reader) list(encoded []byte, element protowire.Type) []byte {
	if r.wire == protowire.BytesType {
		element = r.wire
	}
	if len(encoded) == 0 {
		return r.as(element)
	}
	return append(encoded, r.as(element)...)
}

func (r *reader) ints(list []int64) []int64 {
	for encoded := r.list(nil, protowire.VarintType); len(encoded) > 0; {
		v, n := protowire.ConsumeVarint(encoded)
		if n < 0 {
			r.fail("field %d holds a damaged integer", r.field)
			break
		}
		list, encoded = append(list, int64(v)), encoded[n:]
	}
	return list
}

func (r *reader) dims(dims []int) []int {
	for _, d := range r.ints(nil) {
		if int64(int(d)) != d {
			r.fail("dim %d is too large for this machine", d)
		}
		dims = append(dims, int(d))
	}
	return dims
}

func (r *reader) floats(list []float32) []float32 {
	encoded := r.list(nil, protowire.Fixed32Type)
	if len(encoded)%4 != 0 {
		r.fail("field %d has %d bytes, want a multiple of 4", r.field, len(encoded))
	}
	for ; len(encoded) >= 4; encoded = encoded[4:] {
		list = append(list, math.Float32frombits(binary.LittleEndian.Uint32(encoded)))
	}
	return list
}
