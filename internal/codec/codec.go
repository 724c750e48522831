// Package codec reads and writes a model's inputs and outputs as files, gathers their elements, and writes those as JSON.
package codec

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tenon/tenon/internal/npy"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Read reads a .npy file, or the ONNX message that holds a value of the given
// type: a protobuf file does not say which message it is.
func Read(path string, want operator.Info) (tensor.Value, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	value, err := Decode(data, want)
	if err != nil {
		return nil, fmt.Errorf("reading %s as %v: %w", path, want, err)
	}
	return value, nil
}

// Decode is [Read] for a file's contents.
func Decode(data []byte, want operator.Info) (tensor.Value, error) {
	switch {
	case bytes.HasPrefix(data, []byte(npy.Magic)):
		t, err := npy.Decode(data)
		if err != nil {
			return nil, err
		}
		return Conform(t, want)
	case want.Kind == operator.KindSequence:
		s, err := onnx.UnmarshalSequence(data)
		return typed(s, want), err
	case want.Kind == operator.KindMap:
		return onnx.UnmarshalMap(data)
	case want.Kind == operator.KindOptional:
		o, err := onnx.UnmarshalOptional(data)
		if s, ok := o.Value.(tensor.Sequence); ok && want.Elem != nil {
			o.Value = typed(s, *want.Elem)
		}
		return o, err
	}
	return onnx.UnmarshalTensor(data)
}

// typed gives an empty sequence the dtype that its file cannot show.
func typed(s tensor.Sequence, want operator.Info) tensor.Sequence {
	if len(s.Items) == 0 && want.Elem != nil && want.Elem.Kind == operator.KindTensor {
		s.DType = want.Elem.DType
	}
	return s
}

// Write writes a named value as NumPy's array if path ends in .npy, and otherwise as ONNX's message.
func Write(path, name string, value tensor.Value) error {
	data, err := Encode(filepath.Ext(path), name, value)
	if err != nil {
		return fmt.Errorf("writing %q to %s: %w", name, path, err)
	}
	return os.WriteFile(path, data, 0o666)
}

// Encode returns what [Write] would put in a file with that extension.
func Encode(extension, name string, value tensor.Value) ([]byte, error) {
	if extension != ".npy" {
		return onnx.MarshalValue(name, value)
	}
	t, ok := value.(*tensor.Tensor)
	if !ok {
		return nil, fmt.Errorf("got a %v, but a .npy file holds one tensor", value)
	}
	return npy.Encode(t)
}
