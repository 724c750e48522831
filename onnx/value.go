package onnx

import (
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/tensor"
)

// UnmarshalTensor reads a TensorProto, such as an input_0.pb of ONNX's test
// data. The result shares no memory with data.
func UnmarshalTensor(data []byte) (*tensor.Tensor, error) { return pb.DecodeTensor(data) }

// UnmarshalNamedTensor is [UnmarshalTensor] that also returns the name in the message.
func UnmarshalNamedTensor(data []byte) (string, *tensor.Tensor, error) {
	return pb.DecodeNamedTensor(data)
}

// UnmarshalSequence reads a SequenceProto. An empty one has no dtype.
func UnmarshalSequence(data []byte) (tensor.Sequence, error) { return pb.DecodeSequence(data) }

// UnmarshalMap reads a MapProto whose values are scalars.
func UnmarshalMap(data []byte) (tensor.Map, error) { return pb.DecodeMap(data) }

// UnmarshalOptional reads an OptionalProto.
func UnmarshalOptional(data []byte) (tensor.Optional, error) { return pb.DecodeOptional(data) }

// MarshalValue returns the TensorProto, SequenceProto, MapProto or OptionalProto for a value.
func MarshalValue(name string, value tensor.Value) ([]byte, error) {
	return pb.EncodeValue(name, value)
}
