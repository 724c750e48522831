// Package safetensors reads floats from the files in which sentence-transformers keeps a small module's weights.
package safetensors

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var dtypes = map[string]tensor.DType{"F64": tensor.Float64, "F32": tensor.Float32, "F16": tensor.Float16, "BF16": tensor.BFloat16}

// Floats returns the elements of a tensor, which must have these dims.
func Floats(file []byte, name string, dims ...int) ([]float32, error) {
	const start = 8 // the header's length comes first
	if len(file) < start || binary.LittleEndian.Uint64(file) > uint64(len(file)-start) {
		return nil, errors.New("this is no safetensors file, or it is cut short")
	}
	end := start + binary.LittleEndian.Uint64(file)
	var header map[string]json.RawMessage
	if err := json.Unmarshal(file[start:end], &header); err != nil {
		return nil, fmt.Errorf("the header: %w", err)
	}
	if header[name] == nil {
		return nil, fmt.Errorf("there is no tensor %q", name)
	}
	values, err := decode(header[name], file[end:], dims)
	if err != nil {
		return nil, fmt.Errorf("tensor %q: %w", name, err)
	}
	return values, nil
}

func decode(description, data []byte, dims []int) ([]float32, error) {
	var entry struct {
		DType   string    `json:"dtype"`
		Shape   []int     `json:"shape"`
		Offsets [2]uint64 `json:"data_offsets"`
	}
	if err := json.Unmarshal(description, &entry); err != nil {
		return nil, err
	}
	dtype, known := dtypes[entry.DType]
	from, to := entry.Offsets[0], entry.Offsets[1]
	switch {
	case !known:
		return nil, fmt.Errorf("the dtype is %q, want F64, F32, F16 or BF16", entry.DType)
	case !slices.Equal(entry.Shape, dims):
		return nil, fmt.Errorf("the dims are %v, want %v", entry.Shape, dims)
	case from > to || to > uint64(len(data)):
		return nil, fmt.Errorf("it lies from byte %d to %d, but the data has %d", from, to, len(data))
	}
	stored, err := tensor.FromBytes(dtype, slices.Clone(data[from:to]), dims...) // the copy is aligned
	if err != nil {
		return nil, err
	}
	floats, err := tensor.Cast(stored, tensor.Float32)
	if err != nil {
		return nil, err
	}
	return tensor.Data[float32](floats)
}
