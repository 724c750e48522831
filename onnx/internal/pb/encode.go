package pb

import (
	"maps"
	"math"
	"reflect"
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
	m.bytes(field, fields{1: &key, 2: &value}.encode())
}

func putInts[T int | int64](m *message, field protowire.Number, list []T) {
	for _, v := range list {
		m.int(field, int64(v))
	}
}

func (f fields) encode() (m message) {
	for field, place := range f {
		m.value(protowire.Number(field), place)
	}
	return m
}

// value writes what one place of a table of [fields] holds.
func (m *message) value(field protowire.Number, place any) {
	switch place := place.(type) {
	case nil:
	case *string:
		m.string(field, *place)
	case *int64:
		m.int(field, *place)
	case *float32:
		m.float(field, *place)
	case *[]string:
		m.strings(field, *place)
	case *[]int64:
		putInts(m, field, *place)
	case *[]int:
		putInts(m, field, *place)
	case *[]float32:
		for _, v := range *place {
			m.float(field, v)
		}
	case *map[string]string:
		for _, key := range slices.Sorted(maps.Keys(*place)) {
			m.entry(field, key, (*place)[key])
		}
	default:
		m.nested(field, reflect.ValueOf(place).Elem())
	}
}

// nested writes a message, or each of a list, unless it is nil or zero.
func (m *message) nested(field protowire.Number, v reflect.Value) {
	var encoded Pieces
	add := func(item reflect.Value) {
		if !item.IsZero() {
			encoded = append(encoded, encode(reflect.Indirect(item).Addr().Interface()))
		}
	}
	if v.Kind() == reflect.Slice {
		for i := range v.Len() {
			add(v.Index(i))
		}
	} else {
		add(v)
	}
	// Growing step by step would copy a graph's weights five times. The slack is for tags, and the fields that follow.
	size := int(encoded.Len())
	*m = slices.Grow(*m, size+size/16)
	for _, e := range encoded {
		m.bytes(field, e)
	}
}

// encode returns a message, which has a method to write it, or else is written by its table.
func encode(pointer any) message {
	if own, ok := pointer.(interface{ encode() message }); ok {
		return own.encode()
	}
	return pointer.(interface{ fields() fields }).fields().encode()
}

// Encode returns the model's ModelProto.
func (m *Model) Encode() []byte { return m.fields().encode() }

func (a *Attr) encode() (m message) {
	m.string(1, a.Name)
	m.int(attrKindField, int64(a.Kind))
	switch field, places := attrFields[a.Kind], a.fields(); {
	case a.Ref != "":
		m.string(21, a.Ref)
	case a.Kind == AttrString:
		m.bytes(field, []byte(a.S)) // even if it is empty
	case int(field) < len(places):
		m.value(field, places[field])
	}
	return m
}

func (t *Type) encode() (m message) {
	var inner message
	switch t.Kind {
	case TypeNone:
		return nil
	case TypeSequence, TypeOptional:
		inner.value(1, &t.Elem)
	case TypeMap:
		inner.int(1, int64(t.DType))
		inner.value(2, &t.Elem)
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
