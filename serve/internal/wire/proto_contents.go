package wire

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/serve/internal/message"
	"github.com/tenon/tenon/tensor"
)

// typedField is a list in InferTensorContents.
type typedField struct {
	name    string
	number  protowire.Number
	element protowire.Type
}

var (
	intContents  = typedField{"int_contents", 2, protowire.VarintType}
	uintContents = typedField{"uint_contents", 4, protowire.VarintType}

	typedFields = map[tensor.DType]typedField{
		tensor.Bool: {"bool_contents", 1, protowire.VarintType},
		tensor.Int8: intContents, tensor.Int16: intContents, tensor.Int32: intContents,
		tensor.Int64: {"int64_contents", 3, protowire.VarintType},
		tensor.Uint8: uintContents, tensor.Uint16: uintContents, tensor.Uint32: uintContents,
		tensor.Uint64:  {"uint64_contents", 5, protowire.VarintType},
		tensor.Float32: {"fp32_contents", 6, protowire.Fixed32Type},
		tensor.Float64: {"fp64_contents", 7, protowire.Fixed64Type},
		tensor.String:  {"bytes_contents", 8, protowire.BytesType},
	}
)

// contents is the parts of an InferTensorContents that holds one datatype.
type contents struct {
	typedField
	parts [][]byte
	dtype tensor.DType
}

// each visits the runs of elements. A list may be packed or not, and its elements have the same bytes either way.
func (c contents) each(visit func(run []byte) error) error {
	for _, part := range c.parts {
		err := message.Walk(part, func(f message.Field) error {
			if f.Number != c.number || f.Type != c.element && f.Type != protowire.BytesType {
				return fmt.Errorf("its contents have field %d, want only %s for %s", f.Number, c.name, datatypes[c.dtype])
			}
			return visit(f.Data)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// measure returns the number of elements, and the memory that they will take.
func (c contents) measure() (count int, size int64, err error) {
	err = c.each(func(run []byte) error {
		switch c.element {
		case protowire.BytesType:
			count++
			size += stringSize + int64(len(run))
		case protowire.VarintType:
			for _, b := range run {
				count += int(^b >> 7) // the last byte of each has no high bit
			}
		default:
			count += len(run) / c.dtype.Size()
			if len(run)%c.dtype.Size() != 0 {
				return message.ErrMalformed
			}
		}
		return nil
	})
	if c.dtype != tensor.String {
		size = int64(count) * int64(c.dtype.Size())
	}
	return count, size, err
}

func readContents(parts [][]byte, dtype tensor.DType, dims []int, count int, reserve Reserve) (*tensor.Tensor, error) {
	field, typed := typedFields[dtype]
	if !typed && (count > 0 || parts != nil) {
		return nil, fmt.Errorf("%s has no typed contents, want raw_input_contents", datatypes[dtype])
	}
	c := contents{field, parts, dtype}
	found, size, err := c.measure()
	if err != nil {
		return nil, err
	}
	if found != count {
		return nil, fmt.Errorf("%s has %d elements, want the %d of shape %v, or raw_input_contents", c.name, found, count, dims)
	}
	if err := reserve(size); err != nil {
		return nil, err
	}
	list := codec.NewList(dtype, count)
	if err := c.fill(list); err != nil {
		return nil, err
	}
	return list.Take(dims...)
}

// fill relies on a negative number being sent as 64 bits, whatever its type.
func (c contents) fill(list *codec.List) error {
	at := 0
	addInteger := func(x uint64) error {
		if c.dtype == tensor.Bool {
			x = min(x, 1)
		}
		if !list.AddInteger(x) {
			return fmt.Errorf("element %d is %d, want one that fits %s", at, int64(x), datatypes[c.dtype])
		}
		at++
		return nil
	}
	return c.each(func(run []byte) error {
		switch c.element {
		case protowire.VarintType:
			return eachVarint(run, addInteger)
		case protowire.BytesType:
			list.AddText(string(run))
		default:
			list.AddBytes(run)
		}
		return nil
	})
}

func eachVarint(run []byte, visit func(uint64) error) error {
	for len(run) > 0 {
		x, n := protowire.ConsumeVarint(run)
		if n < 0 {
			return message.ErrMalformed
		}
		if err := visit(x); err != nil {
			return err
		}
		run = run[n:]
	}
	return nil
}
