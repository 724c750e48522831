package pb

import (
	"fmt"
	"io"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon/limits"
)

// DecodeModel reads a ModelProto, which must have a graph. Tensor data aliases data.
func DecodeModel(data []byte) (*Model, error) {
	defaults, _ := limits.Set{}.WithDefaults() // zeros are valid
	return DecodeModelWithin(data, defaults)
}

// DecodeModelWithin is [DecodeModel] within a complete set of limits.
func DecodeModelWithin(data []byte, within limits.Set) (*Model, error) {
	m, err := decodeWithin(data, &within, readModel)
	if err == nil && m.Graph == nil {
		return nil, fmt.Errorf("%w before the graph", io.ErrUnexpectedEOF)
	}
	return m, err
}

func readModel(r reader) *Model {
	m := new(Model)
	for r.enter("ModelProto"); r.next(); {
		switch r.field {
		case 1:
			m.IRVersion = r.int()
		case 2:
			m.ProducerName = r.string()
		case 3:
			m.ProducerVersion = r.string()
		case 4:
			m.Domain = r.string()
		case 5:
			m.Version = r.int()
		case 6:
			m.Doc = r.string()
		case 7:
			m.Graph = readGraph(r, m.Graph)
		case 8:
			m.Opsets = append(m.Opsets, readOpset(r))
		case 14:
			if m.Metadata == nil {
				m.Metadata = map[string]string{}
			}
			key, value := readEntry(r)
			m.Metadata[key] = value
		case 25:
			m.Functions = append(m.Functions, readFunction(r))
		}
	}
	return m
}

func readOpset(r reader) (o Opset) {
	for r.enter("OperatorSetIdProto"); r.next(); {
		switch r.field {
		case 1:
			o.Domain = r.string()
		case 2:
			o.Version = r.int()
		}
	}
	return o
}

func readEntry(r reader) (key, value string) {
	for r.enter("StringStringEntryProto"); r.next(); {
		switch r.field {
		case 1:
			key = r.string()
		case 2:
			value = r.string()
		}
	}
	return key, value
}

func readFunction(r reader) *Function {
	f := new(Function)
	for r.enter("FunctionProto"); r.next(); {
		switch r.field {
		case 1:
			f.Name = r.string()
		case 4:
			f.Inputs = append(f.Inputs, r.string())
		case 5:
			f.Outputs = append(f.Outputs, r.string())
		case 6:
			f.AttrNames = append(f.AttrNames, r.string())
		case 7:
			f.Nodes = append(f.Nodes, readNode(r))
		case 9:
			f.Opsets = append(f.Opsets, readOpset(r))
		case 10:
			f.Domain = r.string()
		case 11:
			f.Defaults = append(f.Defaults, readAttr(r))
		case 13:
			f.Overload = r.string()
		}
	}
	return f
}

// readGraph adds to g, which may be nil: protobuf merges the parts of a message whose field is repeated.
func readGraph(r reader, g *Graph) *Graph {
	if g == nil {
		g = new(Graph)
	}
	for r.enter("GraphProto"); r.next(); {
		switch r.field {
		case 1:
			g.Nodes = append(g.Nodes, readNode(r))
		case 2:
			g.Name = r.string()
		case 5:
			g.Initializers = append(g.Initializers, readTensor(r))
		case 11:
			g.Inputs = append(g.Inputs, readValueInfo(r))
		case 12:
			g.Outputs = append(g.Outputs, readValueInfo(r))
		case 15:
			g.Sparse = append(g.Sparse, readSparse(r))
		}
	}
	return g
}

func readNode(r reader) *Node {
	n := new(Node)
	for r.enter("NodeProto"); r.next(); {
		switch r.field {
		case 1:
			n.Inputs = append(n.Inputs, r.string())
		case 2:
			n.Outputs = append(n.Outputs, r.string())
		case 3:
			n.Name = r.string()
		case 4:
			n.OpType = r.string()
		case 5:
			n.Attrs = append(n.Attrs, readAttr(r))
		case 7:
			n.Domain = r.string()
		case 8:
			n.Overload = r.string()
		}
	}
	return n
}

// attrFields gives the field that holds each kind of attribute.
var attrFields = [...]protowire.Number{
	AttrFloat: 2, AttrInt: 3, AttrString: 4, AttrTensor: 5, AttrGraph: 6, AttrSparse: 22, AttrType: 14,
	AttrFloats: 7, AttrInts: 8, AttrStrings: 9, AttrTensors: 10, AttrGraphs: 11, AttrSparses: 23, AttrTypes: 15,
}

func readAttr(r reader) *Attr {
	a := new(Attr)
	var present AttrKind // stands in for the type, which the first IR version lacks
	for r.enter("AttributeProto"); r.next(); {
		switch r.field {
		case 1:
			a.Name = r.string()
		case 21:
			a.Ref = r.string()
		case 20:
			kind := r.int()
			if kind < 0 || kind > int64(AttrTypes) {
				r.fail("%q has type %d, want 1 to %d", a.Name, kind, AttrTypes)
			}
			a.Kind = AttrKind(kind)
		default:
			for kind, field := range attrFields {
				if field == r.field {
					present = AttrKind(kind)
					a.read(present, &r)
				}
			}
		}
	}
	if a.Kind == 0 {
		a.Kind = present
	}
	if a.Ref == "" && a.lacksMessage() {
		r.fail("%q has type %d but no such value", a.Name, a.Kind)
	}
	return a
}

func (a *Attr) read(kind AttrKind, r *reader) {
	switch kind {
	case AttrFloat:
		a.F = r.float()
	case AttrInt:
		a.I = r.int()
	case AttrString:
		a.S = r.string()
	case AttrTensor:
		a.T = readTensor(*r)
	case AttrGraph:
		a.G = readGraph(*r, a.G)
	case AttrSparse:
		a.Sparse = readSparse(*r)
	case AttrType:
		a.Type = readType(*r)
	case AttrFloats:
		a.Floats = r.floatRun(r.floats(a.Floats))
	case AttrInts:
		a.Ints = r.intRun(r.ints(a.Ints))
	case AttrStrings:
		a.Strings = r.stringRun(append(a.Strings, r.string()))
	}
}

func (a *Attr) lacksMessage() bool {
	return a.Kind == AttrTensor && a.T == nil || a.Kind == AttrGraph && a.G == nil ||
		a.Kind == AttrSparse && a.Sparse == nil || a.Kind == AttrType && a.Type == nil
}

func readValueInfo(r reader) *ValueInfo {
	v := new(ValueInfo)
	for r.enter("ValueInfoProto"); r.next(); {
		switch r.field {
		case 1:
			v.Name = r.string()
		case 2:
			v.Type = readType(r)
		}
	}
	return v
}

// typeFields gives the field that holds each kind of type.
var typeFields = [...]protowire.Number{TypeTensor: 1, TypeSequence: 4, TypeMap: 5, TypeSparse: 8, TypeOptional: 9}

func readType(r reader) *Type {
	t := new(Type)
	for r.enter("TypeProto"); r.next(); {
		for kind, field := range typeFields {
			if field == r.field {
				t.Kind = TypeKind(kind)
				t.read(r)
			}
		}
	}
	return t
}

func (t *Type) read(r reader) {
	wraps := t.Kind == TypeSequence || t.Kind == TypeOptional
	for r.enter("TypeProto"); r.next(); {
		switch {
		case r.field == 1 && wraps, r.field == 2 && t.Kind == TypeMap:
			t.Elem = readType(r)
		case r.field == 1:
			t.DType = r.dtype()
		case r.field == 2 && !wraps:
			t.Ranked, t.Dims = true, readShape(r)
		}
	}
}

func readShape(r reader) (dims []Dim) {
	for r.enter("TensorShapeProto"); r.next(); {
		if r.field == 1 {
			dims = append(dims, readDim(r))
		}
	}
	return dims
}

func readDim(r reader) (d Dim) {
	for r.enter("Dimension"); r.next(); {
		switch r.field {
		case 1:
			d = Dim{Value: r.int(), HasValue: true}
		case 2:
			d = Dim{Param: r.string()}
		}
	}
	return d
}

func readTensor(r reader) *Tensor {
	t := new(Tensor)
	place, external := External{Offset: -1, Length: -1}, false
	for r.enter("TensorProto"); r.next(); {
		switch r.field {
		case 1:
			t.Dims = r.dims(t.Dims)
		case 2:
			t.DType = r.dtype()
		case 3:
			r.fail("a tensor stored in segments is not supported")
		case 4:
			t.floats = r.list(t.floats, protowire.Fixed32Type)
		case 10:
			t.floats = r.list(t.floats, protowire.Fixed64Type)
		case 5, 7, 11:
			t.varints = r.list(t.varints, protowire.VarintType)
		case 6:
			t.Strings = append(t.Strings, r.string())
		case 8:
			t.Name = r.string()
		case 9:
			t.Raw = r.bytes()
		case 13:
			place.read(r)
		case 14:
			external = r.int() == 1
		}
	}
	if external {
		t.External = new(place)
	}
	return t
}

func (e *External) read(r reader) {
	key, value := readEntry(r)
	count := func() int64 {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < 0 {
			r.fail("external data has %s %.40q, want a count of bytes", key, value)
		}
		return n
	}
	switch key {
	case "location":
		e.Location = value
	case "offset":
		e.Offset = count()
	case "length":
		e.Length = count()
	}
}

func readSparse(r reader) *SparseTensor {
	s := new(SparseTensor)
	for r.enter("SparseTensorProto"); r.next(); {
		switch r.field {
		case 1:
			s.Values = readTensor(r)
		case 2:
			s.Indices = readTensor(r)
		case 3:
			s.Dims = r.dims(s.Dims)
		}
	}
	if s.Values == nil {
		r.fail("there are no values")
	}
	return s
}
