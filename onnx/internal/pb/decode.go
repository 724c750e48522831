package pb

import (
	"fmt"
	"io"
	"slices"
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
	r.message("ModelProto", m.fields())
	return m
}

// message reads the message that the current field holds. It adds to what is there:
// protobuf merges the parts of a message whose field is repeated.
func (r reader) message(name string, into fields) {
	for r.enter(name); r.next(); {
		r.store(into)
	}
}

// store reads the current field into its place, if it has one.
func (r *reader) store(into fields) {
	if int(r.field) >= len(into) {
		return
	}
	switch place := into[r.field].(type) {
	case *string:
		*place = r.string()
	case *int64:
		*place = r.int()
	case *float32:
		*place = r.float()
	case *[]string:
		*place = r.stringRun(append(*place, r.string()))
	case *[]int64:
		*place = r.intRun(r.ints(*place))
	case *[]float32:
		*place = r.floatRun(r.floats(*place))
	case *[]int:
		*place = r.dims(*place)
	case *map[string]string:
		if *place == nil {
			*place = map[string]string{}
		}
		key, value := readEntry(*r)
		(*place)[key] = value
	case **Graph:
		if *place == nil {
			*place = new(Graph)
		}
		r.message("GraphProto", (*place).fields())
	case **Tensor:
		*place = readTensor(*r)
	case **SparseTensor:
		*place = readSparse(*r)
	case **Type:
		*place = readType(*r)
	case *[]Opset:
		*place = append(*place, Opset{})
		r.message("OperatorSetIdProto", (*place)[len(*place)-1].fields())
	case *[]*Function:
		r.message("FunctionProto", appendNew(place).fields())
	case *[]*Node:
		r.message("NodeProto", appendNew(place).fields())
	case *[]*ValueInfo:
		r.message("ValueInfoProto", appendNew(place).fields())
	case *[]*Attr:
		*place = append(*place, readAttr(*r))
	case *[]*Tensor:
		*place = append(*place, readTensor(*r))
	case *[]*SparseTensor:
		*place = append(*place, readSparse(*r))
	}
}

// appendNew appends an empty message to a list, and returns it.
func appendNew[T any](list *[]*T) *T {
	item := new(T)
	*list = append(*list, item)
	return item
}

func readEntry(r reader) (key, value string) {
	r.message("StringStringEntryProto", fields{1: &key, 2: &value})
	return key, value
}

const attrKindField = 20

// attrFields gives the field that holds each kind of attribute.
var attrFields = [...]protowire.Number{
	AttrFloat: 2, AttrInt: 3, AttrString: 4, AttrTensor: 5, AttrGraph: 6, AttrSparse: 22, AttrType: 14,
	AttrFloats: 7, AttrInts: 8, AttrStrings: 9, AttrTensors: 10, AttrGraphs: 11, AttrSparses: 23, AttrTypes: 15,
}

func readAttr(r reader) *Attr {
	a := new(Attr)
	places := a.fields()
	var present AttrKind // stands in for the type, which the first IR version lacks
	for r.enter("AttributeProto"); r.next(); {
		r.store(places)
		if r.field == attrKindField {
			kind := r.int()
			if kind < 0 || kind > int64(AttrTypes) {
				r.fail("%q has type %d, want 1 to %d", a.Name, kind, AttrTypes)
			}
			a.Kind = AttrKind(kind)
		} else if kind := slices.Index(attrFields[:], r.field); kind > 0 {
			present = AttrKind(kind)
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

func (a *Attr) lacksMessage() bool {
	return a.Kind == AttrTensor && a.T == nil || a.Kind == AttrGraph && a.G == nil ||
		a.Kind == AttrSparse && a.Sparse == nil || a.Kind == AttrType && a.Type == nil
}

// typeFields gives the field that holds each kind of type.
var typeFields = [...]protowire.Number{TypeTensor: 1, TypeSequence: 4, TypeMap: 5, TypeSparse: 8, TypeOptional: 9}

func readType(r reader) *Type {
	t := new(Type)
	for r.enter("TypeProto"); r.next(); {
		if kind := slices.Index(typeFields[:], r.field); kind > 0 {
			t.Kind = TypeKind(kind)
			t.read(r)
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
		r.store(s.fields())
	}
	if s.Values == nil {
		r.fail("there are no values")
	}
	return s
}
