package wire

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// prefixSize is the size of the length that comes before each element of BYTES.
const prefixSize = 4

// stringSize is what a string takes in memory besides its bytes.
const stringSize = 16

// ReadTensor decodes the binary form of a tensor.
func ReadTensor(data []byte, dtype tensor.DType, dims []int) (*tensor.Tensor, error) {
	count, err := tensor.Count(dims)
	if err != nil {
		return nil, err
	}
	return readBinary(data, dtype, dims, count)
}

func reserveAndRead(data []byte, dtype tensor.DType, dims []int, count int, reserve Reserve) (*tensor.Tensor, error) {
	bytes := int64(len(data))
	if dtype == tensor.String {
		bytes += int64(min(count, len(data)/prefixSize)) * stringSize
	}
	if err := reserve(bytes); err != nil {
		return nil, err
	}
	return readBinary(data, dtype, dims, count)
}

func readBinary(data []byte, dtype tensor.DType, dims []int, count int) (*tensor.Tensor, error) {
	if dtype == tensor.String {
		return readTexts(data, dims, count)
	}
	if size := dtype.Size(); len(data)%size != 0 || len(data)/size != count {
		return nil, fmt.Errorf("the size of the binary data is %d, want %d bytes for each of the %d elements of shape %v", len(data), size, count, dims)
	}
	if dtype == tensor.Bool && count > 0 && slices.Max(data) > 1 {
		return nil, fmt.Errorf("an element is %d, want 0 or 1 for BOOL", slices.Max(data))
	}
	t := tensor.New(dtype, dims...) // a copy, since the JSON leaves the data unaligned
	copy(t.Bytes(), data)
	return t, t.Err()
}

// readRaw finds a dim of -1 from the size of the data. BYTES are one element, with no length before it.
func readRaw(data []byte, datatype string, dims []int) (*tensor.Tensor, error) {
	dtype, err := parseDatatype(datatype)
	if err != nil {
		return nil, err
	}
	count, shape, free := 1, fmt.Sprint(dims), slices.Index(dims, -1)
	if dtype != tensor.String {
		count = len(data) / dtype.Size()
	}
	if free >= 0 {
		dims[free] = 1
	}
	fixed, err := tensor.Count(dims)
	switch {
	case err != nil:
		return nil, fmt.Errorf("its shape is %s, want at most one dim that varies", shape)
	case free >= 0 && fixed > 0 && count%fixed == 0:
		dims[free] = count / fixed
	case count != fixed:
		return nil, fmt.Errorf("the body has %d elements, want those of shape %s", count, shape)
	}
	if dtype == tensor.String {
		return tensor.Of([]string{string(data)}, dims...), nil
	}
	return readBinary(data, dtype, dims, count)
}

func readTexts(data []byte, dims []int, count int) (*tensor.Tensor, error) {
	texts := make([]string, 0, min(count, len(data)/prefixSize))
	for len(texts) < count {
		if len(data) < prefixSize || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-prefixSize) {
			return nil, fmt.Errorf("the data ends in element %d, want the %d of shape %v, each after its length in 4 bytes", len(texts), count, dims)
		}
		end := prefixSize + int(binary.LittleEndian.Uint32(data))
		texts, data = append(texts, string(data[prefixSize:end])), data[end:]
	}
	if len(data) > 0 {
		return nil, fmt.Errorf("the data has %d bytes after the %d elements of shape %v", len(data), count, dims)
	}
	return tensor.Of(texts, dims...), nil
}

// binarySize returns the length of a tensor's binary form.
func binarySize(t *tensor.Tensor) int64 {
	if t.DType() != tensor.String {
		return int64(len(t.Bytes()))
	}
	texts, _ := tensor.Data[string](t)
	size := int64(len(texts)) * prefixSize
	for _, text := range texts {
		size += int64(len(text))
	}
	return size
}

// Footprint returns about the bytes of memory that a tensor takes.
func Footprint(t *tensor.Tensor) int64 {
	const descriptor = 160
	if t.DType() == tensor.String {
		return descriptor + binarySize(t) + int64(t.Len())*(stringSize-prefixSize)
	}
	return descriptor + binarySize(t)
}
