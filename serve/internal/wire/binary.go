package wire

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// prefixSize is the size of the length that comes before each element of BYTES.
const prefixSize = 4

func readBinary(data []byte, dtype tensor.DType, dims []int, count int) (*tensor.Tensor, error) {
	if dtype == tensor.String {
		return readTexts(data, dims, count)
	}
	if size := dtype.Size(); len(data)%size != 0 || len(data)/size != count {
		return nil, fmt.Errorf("binary_data_size is %d, want %d bytes for each of the %d elements of shape %v", len(data), size, count, dims)
	}
	if dtype == tensor.Bool && count > 0 && slices.Max(data) > 1 {
		return nil, fmt.Errorf("an element is %d, want 0 or 1 for BOOL", slices.Max(data))
	}
	t := tensor.New(dtype, dims...) // a copy, since the JSON leaves the data unaligned
	copy(t.Bytes(), data)
	return t, t.Err()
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

// binaryOf returns a tensor's binary form, which may be its own memory.
func binaryOf(t *tensor.Tensor) []byte {
	if t.DType() != tensor.String {
		return t.Bytes()
	}
	var data []byte
	texts, _ := tensor.Data[string](t)
	for _, text := range texts {
		data = append(binary.LittleEndian.AppendUint32(data, uint32(len(text))), text...)
	}
	return data
}
