package pb

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon/tensor"
)

// The kinds of item in a SequenceProto or an OptionalProto. Both keep an item
// of each kind in the field numbered itemField plus the kind.
const (
	itemTensor = iota + 1
	itemSparse
	itemSequence
	itemMap
	itemOptional

	itemField = 2
)

// DecodeTensor reads a TensorProto. Like the other values, it shares no memory with data.
func DecodeTensor(data []byte) (*tensor.Tensor, error) { return decode(data, readTensorValue) }

// DecodeNamedTensor is [DecodeTensor] that also returns the tensor's name.
func DecodeNamedTensor(data []byte) (name string, t *tensor.Tensor, err error) {
	t, err = decode(data, func(r reader) *tensor.Tensor {
		proto := readTensor(r)
		name = proto.Name
		return r.own(proto.Value)
	})
	return name, t, err
}

// DecodeSequence reads a SequenceProto.
func DecodeSequence(data []byte) (tensor.Sequence, error) { return decode(data, readSequence) }

// DecodeMap reads a MapProto whose values are scalars.
func DecodeMap(data []byte) (tensor.Map, error) { return decode(data, readMap) }

// DecodeOptional reads an OptionalProto.
func DecodeOptional(data []byte) (tensor.Optional, error) { return decode(data, readOptional) }

func readTensorValue(r reader) *tensor.Tensor {
	return r.own(readTensor(r).Value)
}

// own returns an aligned copy of a value, unless there has been a fault.
func (r *reader) own(value func() (*tensor.Tensor, error)) *tensor.Tensor {
	if r.err != nil {
		return nil
	}
	t, err := value()
	r.err = err
	return t.Clone()
}

func readItems(r reader, name string) (items []tensor.Value) {
	for r.enter(name); r.next(); {
		switch r.field - itemField {
		case -1:
			r.bytes() // the name: a TensorProto, given by mistake, has its dims here
		case itemTensor:
			items = append(items, readTensorValue(r))
		case itemSparse:
			items = append(items, r.own(readSparse(r).Dense))
		case itemSequence:
			items = append(items, readSequence(r))
		case itemMap:
			items = append(items, readMap(r))
		case itemOptional:
			items = append(items, readOptional(r))
		}
	}
	return items
}

func readSequence(r reader) tensor.Sequence {
	s := tensor.Sequence{Items: readItems(r, "SequenceProto")}
	if len(s.Items) > 0 {
		if first, ok := s.Items[0].(*tensor.Tensor); ok && first != nil {
			s.DType = first.DType()
		}
	}
	return s
}

func readOptional(r reader) tensor.Optional {
	items := readItems(r, "OptionalProto")
	if len(items) == 0 {
		return tensor.Optional{}
	}
	return tensor.Optional{Value: items[len(items)-1]}
}

func readMap(r reader) tensor.Map {
	var keys Tensor
	var values tensor.Sequence
	for r.enter("MapProto"); r.next(); {
		switch r.field {
		case 2:
			keys.DType = r.dtype()
		case 3:
			keys.varints = r.list(keys.varints, protowire.VarintType)
		case 4:
			keys.Strings = append(keys.Strings, r.string())
		case 5:
			values = readSequence(r)
		}
	}
	if keys.DType != tensor.String && !keys.DType.IsInteger() {
		r.fail("the keys are %v, want strings or integers", keys.DType)
	}
	keys.Name, keys.Dims = "keys", []int{len(values.Items)}
	return tensor.Map{Keys: r.own(keys.Value), Values: r.own(func() (*tensor.Tensor, error) { return join(values) })}
}

// join makes a vector of a sequence of scalars. With none, the file does not say their dtype.
func join(scalars tensor.Sequence) (*tensor.Tensor, error) {
	if len(scalars.Items) == 0 {
		return tensor.New(tensor.Float32, 0), nil
	}
	vector := tensor.New(scalars.DType, len(scalars.Items))
	for i, item := range scalars.Items {
		scalar, ok := item.(*tensor.Tensor)
		if !ok || scalar.DType() != scalars.DType || scalar.Len() != 1 {
			return nil, fmt.Errorf("map value %d is %v, want scalars of one dtype", i, item)
		}
		element(vector, i).CopyFrom(scalar)
	}
	return vector, nil
}

// element returns a view of one element of a tensor.
func element(t *tensor.Tensor, i int) *tensor.Tensor {
	if texts, err := tensor.Data[string](t); err == nil {
		return tensor.Of(texts[i : i+1])
	}
	size := t.DType().Size()
	scalar, _ := tensor.FromBytes(t.DType(), t.Bytes()[i*size:][:size])
	return scalar
}

// EncodeValue returns the TensorProto, SequenceProto, MapProto or OptionalProto for a value.
func EncodeValue(name string, value tensor.Value) ([]byte, error) {
	switch v := value.(type) {
	case *tensor.Tensor:
		if err := v.Err(); err != nil {
			return nil, err
		}
		return NewTensor(name, v).encode(), nil
	case tensor.Sequence:
		return encodeItems(name, itemTensor, v.Items...)
	case tensor.Optional:
		if v.Value == nil {
			return encodeItems(name, 0)
		}
		return encodeItems(name, 0, v.Value)
	case tensor.Map:
		return encodeMap(name, v)
	}
	return nil, fmt.Errorf("cannot encode %T, want a tensor, sequence, map or optional", value)
}

func kindOf(value tensor.Value) protowire.Number {
	switch value.(type) {
	case tensor.Sequence:
		return itemSequence
	case tensor.Map:
		return itemMap
	case tensor.Optional:
		return itemOptional
	}
	return itemTensor
}

// encodeItems writes a sequence or an optional, which is of the given kind if it is empty.
func encodeItems(name string, kind protowire.Number, items ...tensor.Value) (m message, err error) {
	if len(items) > 0 {
		kind = kindOf(items[0])
	}
	m.string(1, name)
	m.int(2, int64(kind))
	for i, item := range items {
		data, err := EncodeValue("", item)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
		if kindOf(item) != kind {
			return nil, fmt.Errorf("item %d is %v, but item 0 is %v", i, item, items[0])
		}
		m.bytes(itemField+kind, data)
	}
	return m, nil
}

func encodeMap(name string, v tensor.Map) (m message, err error) {
	if err := errors.Join(v.Keys.Err(), v.Values.Err()); err != nil {
		return nil, err
	}
	if v.Keys.Len() != v.Values.Len() {
		return nil, fmt.Errorf("the map has %d keys but %d values", v.Keys.Len(), v.Values.Len())
	}
	m.string(1, name)
	m.int(2, int64(v.Keys.DType()))
	if texts, err := tensor.Data[string](v.Keys); err == nil {
		m.strings(4, texts)
	} else if wide, err := tensor.Cast(v.Keys, tensor.Int64); err == nil && v.Keys.DType().IsInteger() {
		keys, _ := tensor.Data[int64](wide)
		putInts(&m, 3, keys)
	} else {
		return nil, fmt.Errorf("the map's keys are %v, want strings or integers", v.Keys.DType())
	}
	scalars := make([]tensor.Value, v.Values.Len())
	for i := range scalars {
		scalars[i] = element(v.Values, i)
	}
	values, err := encodeItems("", itemTensor, scalars...)
	m.bytes(5, values)
	return m, err
}
