// Package pb reads and writes the messages of onnx.proto and onnx-data.proto as
// plain structs. Decoding copies every string but no tensor data.
package pb

import "github.com/tenon/tenon/tensor"

// Model is a ModelProto.
type Model struct {
	IRVersion                                  int64
	Opsets                                     []Opset
	ProducerName, ProducerVersion, Domain, Doc string
	Version                                    int64
	Graph                                      *Graph
	Metadata                                   map[string]string
	Functions                                  []*Function
}

// Opset is an OperatorSetIdProto.
type Opset struct {
	Domain  string
	Version int64
}

// Graph is a GraphProto without its value_info, which is only a hint.
type Graph struct {
	Name            string
	Nodes           []*Node
	Initializers    []*Tensor
	Sparse          []*SparseTensor
	Inputs, Outputs []*ValueInfo
}

// ValueInfo is a ValueInfoProto. Type is nil if the file gives none.
type ValueInfo struct {
	Name string
	Type *Type
}

// TypeKind says which kind of value a [Type] describes.
type TypeKind uint8

// The kinds of type.
const (
	TypeNone TypeKind = iota
	TypeTensor
	TypeSequence
	TypeMap
	TypeOptional
	TypeSparse
)

// Type is a TypeProto.
type Type struct {
	Kind   TypeKind
	DType  tensor.DType // of a tensor's elements, or of a map's keys
	Ranked bool
	Dims   []Dim
	Elem   *Type // of a container; nil if the file gives none
}

// Dim is a number, a name or neither.
type Dim struct {
	Value    int64
	Param    string
	HasValue bool
}

// Node is a NodeProto.
type Node struct {
	Name, OpType, Domain, Overload string
	Inputs, Outputs                []string
	Attrs                          []*Attr
}

// AttrKind says which field of an [Attr] holds its value.
type AttrKind uint8

// The kinds of attribute, numbered as in onnx.proto.
const (
	AttrFloat AttrKind = iota + 1
	AttrInt
	AttrString
	AttrTensor
	AttrGraph
	AttrFloats
	AttrInts
	AttrStrings
	AttrTensors
	AttrGraphs
	AttrSparse
	AttrSparses
	AttrType
	AttrTypes
)

// Attr is an AttributeProto. Lists of tensors, graphs and types, which no
// operator takes, keep only their kind.
type Attr struct {
	Name, Ref string
	Kind      AttrKind
	F         float32
	I         int64
	S         string
	T         *Tensor
	G         *Graph
	Sparse    *SparseTensor
	Type      *Type
	Floats    []float32
	Ints      []int64
	Strings   []string
}

// Function is a FunctionProto.
type Function struct {
	Name, Domain, Overload     string
	Inputs, Outputs, AttrNames []string
	Defaults                   []*Attr
	Nodes                      []*Node
	Opsets                     []Opset
}
