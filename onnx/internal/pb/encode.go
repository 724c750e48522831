package pb

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is the encoded fields of one message.
type message []byte

func (m *message) int(field protowire.Number, v int64) {
	*m = protowire.AppendVarint(protowire.AppendTag(*m, field, protowire.VarintType), uint64(v))
}

func (m *message) float(field protowire.Number, v float32) {
	*m = protowire.AppendFixed32(protowire.AppendTag(*m, field, protowire.Fixed32Type), math.Float32bits(v))
}

func (m *message) bytes(field protowire.Number, v []byte) {
	*m = protowire.AppendBytes(protowire.AppendTag(*m, field, protowire.BytesType), v)
}

// string writes an optional string, unless it is empty.
func (m *message) string(field protowire.Number, v string) {
	if v != "" {
		m.bytes(field, []byte(v))
	}
}

func (m *message) strings(field protowire.Number, list []string) {
	for _, v := range list {
		m.bytes(field, []byte(v))
	}
}

func (m *message) entry(field protowire.Number, key, value string) {
	var e message
	e.string(1, key)
	e.string(2, value)
	m.bytes(field, e)
}

func putInts[T int | int64](m *message, field protowire.Number, list []T) {
	for _, v := range list {
		m.int(field, int64(v))
	}
}

// put writes each of the messages that is not nil or zero.
func put[T interface {
	comparable
	encode() message
}](m *message, field protowire.Number, list ...T) {
	var absent T
	var encoded []message
	size := 0
	for _, v := range list {
		if v != absent {
			encoded = append(encoded, v.encode())
			size += len(encoded[len(encoded)-1])
		}
	}
	// Growing step by step would copy a graph's weights five times. The slack is for tags, and the fields that follow.
	*m = slices.Grow(*m, size+size/16)
	for _, e := range encoded {
		m.bytes(field, e)
	}
}

// Encode returns the model's ModelProto.
func (model *Model) Encode() []byte {
	var m message
	m.int(1, model.IRVersion)
	m.string(2, model.ProducerName)
	m.string(3, model.ProducerVersion)
	m.string(4, model.Domain)
	m.int(5, model.Version)
	m.string(6, model.Doc)
	put(&m, 7, model.Graph)
	put(&m, 8, model.Opsets...)
	for _, key := range slices.Sorted(maps.Keys(model.Metadata)) {
		m.entry(14, key, model.Metadata[key])
	}
	put(&m, 25, model.Functions...)
	return m
}

func (o Opset) encode() (m message) {
	m.string(1, o.Domain)
	m.int(2, o.Version)
	return m
}

func (f *Function) encode() (m message) {
	m.string(1, f.Name)
	m.strings(4, f.Inputs)
	m.strings(5, f.Outputs)
	m.strings(6, f.AttrNames)
	put(&m, 7, f.Nodes...)
	put(&m, 9, f.Opsets...)
	m.string(10, f.Domain)
	put(&m, 11, f.Defaults...)
	m.string(13, f.Overload)
	return m
}

func (g *Graph) encode() (m message) {
	put(&m, 1, g.Nodes...)
	m.string(2, g.Name)
	put(&m, 5, g.Initializers...)
	put(&m, 11, g.Inputs...)
	put(&m, 12, g.Outputs...)
	put(&m, 15, g.Sparse...)
	return m
}

func (n *Node) encode() (m message) {
	m.strings(1, n.Inputs)
	m.strings(2, n.Outputs)
	m.string(3, n.Name)
	m.string(4, n.OpType)
	put(&m, 5, n.Attrs...)
	m.string(7, n.Domain)
	m.string(8, n.Overload)
	return m
}

func (a *Attr) encode() (m message) {
	m.string(1, a.Name)
	m.int(20, int64(a.Kind))
	if a.Ref != "" {
		m.string(21, a.Ref)
		return m
	}
	switch field := attrFields[a.Kind]; a.Kind {
	case AttrFloat:
		m.float(field, a.F)
	case AttrInt:
		m.int(field, a.I)
	case AttrString:
		m.bytes(field, []byte(a.S))
	case AttrTensor:
		put(&m, field, a.T)
	case AttrGraph:
		put(&m, field, a.G)
	case AttrSparse:
		put(&m, field, a.Sparse)
	case AttrType:
		put(&m, field, a.Type)
	case AttrFloats:
		for _, v := range a.Floats {
			m.float(field, v)
		}
	case AttrInts:
		putInts(&m, field, a.Ints)
	case AttrStrings:
		m.strings(field, a.Strings)
	}
	return m
}

func (v *ValueInfo) encode() (m message) {
	m.string(1, v.Name)
	put(&m, 2, v.Type)
	return m
}

func (t *Type) encode() (m message) {
	var inner message
	switch t.Kind {
	case TypeNone:
		return nil
	case TypeSequence, TypeOptional:
		put(&inner, 1, t.Elem)
	case TypeMap:
		inner.int(1, int64(t.DType))
		put(&inner, 2, t.Elem)
	default:
		inner.int(1, int64(t.DType))
		if t.Ranked {
			inner.bytes(2, encodeShape(t.Dims))
		}
	}
	m.bytes(typeFields[t.Kind], inner)
	return m
}

func encodeShape(dims []Dim) (m message) {
	for _, d := range dims {
		var dim message
		if d.HasValue {
			dim.int(1, d.Value)
		}
		dim.string(2, d.Param)
		m.bytes(1, dim)
	}
	return m
}

func (t *Tensor) encode() (m message) {
	putInts(&m, 1, t.Dims)
	m.int(2, int64(t.DType))
	m.strings(6, t.Strings)
	m.string(8, t.Name)
	if t.External != nil {
		t.External.encodeTo(&m)
	} else if t.DType.Bits() > 0 {
		m.bytes(9, t.Bytes())
	}
	return m
}

// encodeTo adds the fields that place a TensorProto's data, unless e is nil.
func (e *External) encodeTo(m *message) {
	if e == nil {
		return
	}
	m.entry(13, "location", e.Location)
	if e.Offset >= 0 {
		m.entry(13, "offset", strconv.FormatInt(e.Offset, 10))
	}
	if e.Length >= 0 {
		m.entry(13, "length", strconv.FormatInt(e.Length, 10))
	}
	m.int(14, 1)
}

func (s *SparseTensor) encode() (m message) {
	put(&m, 1, s.Values)
	put(&m, 2, s.Indices)
	putInts(&m, 3, s.Dims)
	return m
}
