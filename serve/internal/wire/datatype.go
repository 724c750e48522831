// Package wire reads and writes the inferences of the Open Inference Protocol: as JSON, with Triton's binary tensor
// extension, and as gRPC's messages.
package wire

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/tensor"
)

// LengthHeader gives the length of the JSON in a body that also has binary tensors.
const LengthHeader = "Inference-Header-Content-Length"

var datatypes = map[tensor.DType]string{
	tensor.Bool: "BOOL", tensor.String: "BYTES",
	tensor.Uint8: "UINT8", tensor.Uint16: "UINT16", tensor.Uint32: "UINT32", tensor.Uint64: "UINT64",
	tensor.Int8: "INT8", tensor.Int16: "INT16", tensor.Int32: "INT32", tensor.Int64: "INT64",
	tensor.Float16: "FP16", tensor.BFloat16: "BF16", tensor.Float32: "FP32", tensor.Float64: "FP64",
}

// TensorMetadata describes an input or output. In its shape, -1 is a dim that varies.
type TensorMetadata struct {
	Name     string `pb:"name,1"`
	Datatype string `pb:"datatype,2"`
	Shape    []int  `pb:"shape,3"`
	DType    tensor.DType
}

// Datatype returns the protocol's name for a dtype, if it has one.
func Datatype(dtype tensor.DType) (string, bool) {
	name, ok := datatypes[dtype]
	return name, ok
}

func parseDatatype(name string) (tensor.DType, error) {
	for dtype, known := range datatypes {
		if name == known {
			return dtype, nil
		}
	}
	return 0, fmt.Errorf("the datatype is %.40q, want one of %s", name, strings.Join(slices.Sorted(maps.Values(datatypes)), ", "))
}
