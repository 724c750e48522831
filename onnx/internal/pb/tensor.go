package pb

import (
	"encoding/binary"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon/tensor"
)

// Tensor is a TensorProto.
type Tensor struct {
	Name     string
	DType    tensor.DType
	Dims     []int
	Raw      []byte // aliases the decoded bytes
	Strings  []string
	External *External // nil if the data is in the message

	floats  []byte // float_data or double_data, still encoded
	varints []byte // int32_data, int64_data or uint64_data, still encoded
}

// External places a tensor's data in another file. Offset and Length are -1 if absent.
type External struct {
	Location       string
	Offset, Length int64
}

// Value returns the tensor's elements. Where the file holds them as memory
// does, the result is a view of the decoded bytes and may be unaligned. For
// external data, set Raw first.
func (t *Tensor) Value() (*tensor.Tensor, error) {
	value, err := t.value()
	if err != nil {
		return nil, fmt.Errorf("tensor %q (%v%v): %w", t.Name, t.DType, t.Dims, err)
	}
	return value, nil
}

// extent checks the dtype and dims without allocating the elements.
func (t *Tensor) extent() *tensor.Tensor { return tensor.Wrap(t.DType, nil, t.Dims) }

func (t *Tensor) value() (*tensor.Tensor, error) {
	extent := t.extent()
	if err := extent.Err(); err != nil {
		return nil, err
	}
	n := extent.Len()
	if t.DType == tensor.String {
		if len(t.Strings) != n {
			return nil, fmt.Errorf("got %d strings, want %d", len(t.Strings), n)
		}
		return tensor.Vector(t.Strings...).Reshape(t.Dims...), nil
	}
	size := fileSize(t.DType, n)
	data, err := t.fileForm(size)
	switch {
	case err != nil:
		return nil, err
	case len(data) != size:
		return nil, fmt.Errorf("got %d bytes of data, want %d", len(data), size)
	case t.DType.Bits() < 8:
		value := tensor.New(t.DType, t.Dims...)
		unpack(value.Bytes(), data, t.DType)
		return value, nil
	case t.DType == tensor.Bool && len(data) > 0 && slices.Max(data) > 1:
		value := tensor.New(t.DType, t.Dims...)
		for i, truths := 0, value.Bytes(); i < n; i++ {
			truths[i] = min(data[i], 1)
		}
		return value, nil
	}
	return tensor.FromBytes(t.DType, data, t.Dims...)
}

// fileSize returns the bytes that n elements take in raw_data.
func fileSize(dtype tensor.DType, n int) int {
	if perByte := 8 / dtype.Bits(); perByte > 1 {
		return n/perByte + min(n%perByte, 1)
	}
	return n * dtype.Size()
}

// Bytes returns the elements as raw_data would hold them. Strings have no such
// form, and neither has a list of integers that does not fit the dims.
func (t *Tensor) Bytes() []byte {
	if t.DType.Bits() == 0 {
		return nil
	}
	data, _ := t.fileForm(fileSize(t.DType, t.extent().Len()))
	return data
}

// fileForm returns the elements as raw_data would hold them, from whichever field does.
func (t *Tensor) fileForm(size int) ([]byte, error) {
	if len(t.Raw) > 0 || size == 0 && len(t.floats)+len(t.varints) == 0 {
		return t.Raw, nil
	}
	if t.External != nil {
		return nil, fmt.Errorf("its data is in another file, %q", t.External.Location)
	}
	switch t.DType {
	case tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128:
		return t.floats, nil
	}
	width, count := t.DType.Size(), 0
	for _, b := range t.varints {
		count += int(^b >> 7) // only the last byte of a varint has its top bit clear
	}
	if count*width != size {
		return nil, fmt.Errorf("got %d values, want %d", count, size/width)
	}
	data := tensor.New(tensor.Uint8, size).Bytes()
	for rest, at := t.varints, 0; len(rest) > 0; at += width {
		v, n := protowire.ConsumeVarint(rest)
		if n < 0 {
			return nil, fmt.Errorf("value %d is damaged", at/width)
		}
		if t.DType == tensor.Bool {
			v = min(v, 1)
		}
		var little [8]byte
		binary.LittleEndian.PutUint64(little[:], v)
		copy(data[at:at+width], little[:])
		rest = rest[n:]
	}
	return data, nil
}

// unpack gives each element narrower than a byte a byte of its own.
func unpack(dst, packed []byte, dtype tensor.DType) {
	bits, signed := dtype.Bits(), dtype.IsSigned()
	spare := 8 - bits
	if bits == 4 && len(dst) > 1 { // two at a time, since 4-bit weights come in hundreds of millions
		var nibbles [16]byte
		for i := range byte(16) {
			unpack(nibbles[i:][:1], []byte{i}, dtype)
		}
		for ; len(dst) > 1; dst, packed = dst[2:], packed[1:] {
			dst[0], dst[1] = nibbles[packed[0]&15], nibbles[packed[0]>>4]
		}
	}
	for i := range dst {
		top := packed[i*bits>>3] >> (i * bits & 7) << spare
		if signed {
			dst[i] = byte(int8(top) >> spare)
		} else {
			dst[i] = top >> spare
		}
	}
}

func pack(packed, src []byte, bits int) {
	for ; bits == 4 && len(src) > 1; packed, src = packed[1:], src[2:] {
		packed[0] = src[0]&15 | src[1]<<4
	}
	for i, x := range src {
		packed[i*bits>>3] |= x & (1<<bits - 1) << (i * bits & 7)
	}
}

// NewTensor returns the message for a value, sharing its memory where it can.
func NewTensor(name string, value *tensor.Tensor) *Tensor {
	t := &Tensor{Name: name, DType: value.DType(), Dims: value.Dims(), Raw: value.Bytes()}
	if t.DType == tensor.String {
		t.Strings, _ = tensor.Data[string](value)
	} else if bits := t.DType.Bits(); bits > 0 && bits < 8 {
		t.Raw = make([]byte, fileSize(t.DType, value.Len()))
		pack(t.Raw, value.Bytes(), bits)
	}
	return t
}
