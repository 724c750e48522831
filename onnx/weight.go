package onnx

import (
	"errors"
	"fmt"

	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/tensor"
)

// tensor returns a view of a tensor's data, wherever that lies.
func (f *file) tensor(proto *pb.Tensor) (*tensor.Tensor, error) {
	if proto == nil {
		return nil, errors.New("the tensor is missing")
	}
	if t, ok := f.tensors[proto]; ok {
		return t, nil
	}
	if err := f.locate(proto); err != nil {
		return nil, err
	}
	// These may be copied, and any number of them may share one stretch of an external file.
	if proto.DType.Bits() < 8 || proto.DType == tensor.Bool {
		if err := f.reserve(limits.Bytes(proto.DType, proto.Dims)); err != nil {
			return nil, err
		}
	}
	t, err := proto.Value()
	if err == nil {
		f.tensors[proto] = t
	}
	return t, err
}

func (f *file) reserve(bytes int64) error {
	total := f.madeBytes + bytes
	err := limits.Check("WeightBytes", "the bytes of the weights", total, f.Limits.WeightBytes)
	if err == nil {
		f.madeBytes = total
	}
	return err
}

func (f *file) sparse(proto *pb.SparseTensor) (*tensor.Tensor, error) {
	if proto == nil {
		return nil, errors.New("the sparse tensor is missing")
	}
	if err := errors.Join(f.locate(proto.Values), f.locate(proto.Indices)); err != nil {
		return nil, err
	}
	if t, ok := f.tensors[proto.Values]; ok {
		return t, nil
	}
	if err := f.Limits.Allowance().CheckTensor(proto.Values.DType, proto.Dims); err != nil {
		return nil, err
	}
	if err := f.reserve(limits.Bytes(proto.Values.DType, proto.Dims)); err != nil {
		return nil, err
	}
	t, err := proto.Dense()
	if err == nil {
		f.tensors[proto.Values] = t
	}
	return t, err
}

// locate points a tensor at its external data.
func (f *file) locate(proto *pb.Tensor) error {
	if proto == nil || proto.External == nil {
		return nil
	}
	at := proto.External
	data, ok := f.external[at.Location]
	if !ok {
		if f.External == nil {
			return fmt.Errorf("its data is in the file %q, but the model was not opened from a folder", at.Location)
		}
		var err error
		data, err = f.External(at.Location)
		if err != nil {
			return fmt.Errorf("external data: %w", err)
		}
		if err := wrongFileType(data); err != nil {
			return fmt.Errorf("external data %q: %w", at.Location, err)
		}
		f.external[at.Location] = data
	}
	offset, length := max(at.Offset, 0), at.Length
	if count, err := tensor.Count(proto.Dims); length <= 0 && err == nil {
		length = (int64(count)*int64(proto.DType.Bits()) + 7) / 8
	}
	if size := int64(len(data)); length < 0 || offset > size || length > size-offset {
		return fmt.Errorf("external data: %q has %d bytes, want %d from offset %d", at.Location, size, length, offset)
	}
	proto.Raw, proto.External = data[offset:][:length:length], nil
	return nil
}
