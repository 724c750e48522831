package pb

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/tensor"
)

// Pieces is an encoding in parts, which share memory with what they came from.
type Pieces [][]byte

// Len returns the number of bytes.
func (p Pieces) Len() (n int64) {
	for _, piece := range p {
		n += int64(len(piece))
	}
	return n
}

// asField returns the field that holds p.
func (p Pieces) asField(field protowire.Number) Pieces {
	return append(Pieces{protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.BytesType), uint64(p.Len()))}, p...)
}

// Stored is a tensor in a model. One that is sparse, or a Constant's list of
// numbers, has only the dtype and dims of its dense form.
type Stored struct {
	*Tensor
	Weight string // the name that nodes read it by, if it is an initializer or a Constant's value
	Nested bool   // it is not in the main graph
}

// EditTensors returns a ModelProto in which each tensor has the Raw, Strings or
// External that change gives it. Where that gives nil, and everywhere else, the bytes stay as they are.
func EditTensors(model []byte, nesting int, change func(Stored) (*Tensor, error)) (Pieces, error) {
	edited, err := decodeWithin(model, &limits.Set{Nodes: math.MaxInt, Nesting: nesting}, editor{change: change}.model)
	if err == nil && edited == nil {
		return Pieces{model}, nil
	}
	return edited, err
}

// editor's methods each return the new encoding of a message, or nil if it has not changed.
type editor struct {
	change func(Stored) (*Tensor, error)
	nested bool
}

// editFields puts what edit returns, unless that is nil, in the place of each field of a message.
func editFields(r reader, name string, edit func(field reader) Pieces) (edited Pieces) {
	r.enter(name)
	kept := r.rest
	for start := r.rest; r.next(); start = r.rest {
		if replacement := edit(r); replacement != nil {
			edited, kept = append(append(edited, kept[:len(kept)-len(start)]), replacement...), r.rest
		}
	}
	if edited == nil {
		return nil
	}
	return append(edited, kept)
}

// editMessages is editFields for fields that hold messages, by number.
func editMessages(r reader, name string, edits map[protowire.Number]func(reader) Pieces) Pieces {
	return editFields(r, name, func(r reader) Pieces { return within(r, edits[r.field]) })
}

// within edits the message that a field holds, and returns the whole field.
func within(r reader, edit func(reader) Pieces) Pieces {
	if edit == nil {
		return nil
	}
	if edited := edit(r); edited != nil {
		return edited.asField(r.field)
	}
	return nil
}

type edits = map[protowire.Number]func(reader) Pieces

func (e editor) inner() editor { return editor{e.change, true} }

func (e editor) model(r reader) Pieces {
	inner := e.inner()
	return editMessages(r, "ModelProto", edits{
		7: e.graph,
		20: func(r reader) Pieces {
			return editMessages(r, "TrainingInfoProto", edits{1: inner.graph, 2: inner.graph})
		},
		25: func(r reader) Pieces {
			return editMessages(r, "FunctionProto", edits{7: inner.node, 11: inner.attribute})
		},
	})
}

func (e editor) graph(r reader) Pieces {
	const node, initializer, sparse = 1, 5, 15
	return editFields(r, "GraphProto", func(r reader) Pieces {
		switch r.field {
		case node:
			return within(r, e.node)
		case initializer:
			return within(r, func(r reader) Pieces { return e.tensor(r, readTensor(r).Name) })
		case sparse:
			if s := readSparse(r); s.Values != nil {
				if dense := e.dense(r, s.Values.Name, s.Values.DType, s.Dims); dense != nil {
					return Pieces{dense.encode()}.asField(initializer)
				}
			}
			return within(r, e.sparse)
		}
		return nil
	})
}

func (e editor) node(r reader) Pieces {
	var outputs []string
	var opType, domain string
	r.message("NodeProto", fields{2: &outputs, 4: &opType, 7: &domain})
	if opType == "Constant" && (domain == "" || domain == "ai.onnx") {
		return editMessages(r, "NodeProto", edits{5: func(r reader) Pieces { return e.constant(r, cmp.Or(outputs...)) }})
	}
	return editMessages(r, "NodeProto", edits{5: e.attribute})
}

// constant edits the attribute of a Constant. A value in any other form becomes a tensor if it changes.
func (e editor) constant(r reader, weight string) Pieces {
	var dense *Tensor
	switch a := readAttr(r); {
	case r.err != nil || a.Ref != "":
		return nil
	case a.Kind == AttrTensor:
		return editMessages(r, "AttributeProto", edits{attrFields[AttrTensor]: func(r reader) Pieces { return e.tensor(r, weight) }})
	case a.Kind == AttrSparse:
		dense = e.dense(r, weight, a.Sparse.Values.DType, a.Sparse.Dims)
	default:
		if dtype, dims := a.listed(); dtype != tensor.Undefined {
			dense = e.dense(r, weight, dtype, dims)
		}
	}
	if dense == nil {
		return e.attribute(r)
	}
	return Pieces{(&Attr{Name: "value", Kind: AttrTensor, T: dense}).encode()}
}

// listed describes a number, a string or a list of them as a tensor.
func (a *Attr) listed() (dtype tensor.DType, dims []int) {
	if a.Kind >= AttrFloats {
		dims = []int{len(a.Floats) + len(a.Ints) + len(a.Strings)}
	}
	return map[AttrKind]tensor.DType{
		AttrFloat: tensor.Float32, AttrInt: tensor.Int64, AttrString: tensor.String,
		AttrFloats: tensor.Float32, AttrInts: tensor.Int64, AttrStrings: tensor.String,
	}[a.Kind], dims
}

func (e editor) attribute(r reader) Pieces {
	return editMessages(r, "AttributeProto", edits{
		attrFields[AttrTensor]: e.unnamed, attrFields[AttrTensors]: e.unnamed,
		attrFields[AttrGraph]: e.inner().graph, attrFields[AttrGraphs]: e.inner().graph,
		attrFields[AttrSparse]: e.sparse, attrFields[AttrSparses]: e.sparse,
	})
}

func (e editor) sparse(r reader) Pieces {
	return editMessages(r, "SparseTensorProto", edits{1: e.unnamed, 2: e.unnamed})
}

func (e editor) unnamed(r reader) Pieces { return e.tensor(r, "") }

func (e editor) ask(r reader, t *Tensor, weight string) (changed *Tensor) {
	if r.err == nil {
		changed, r.err = e.change(Stored{t, weight, e.nested})
	}
	return changed
}

// dense returns the tensor that replaces a weight that is not stored as one, or nil.
func (e editor) dense(r reader, weight string, dtype tensor.DType, dims []int) *Tensor {
	changed := e.ask(r, &Tensor{Name: weight, DType: dtype, Dims: dims}, weight)
	if changed == nil {
		return nil
	}
	return &Tensor{Name: weight, DType: dtype, Dims: dims, Raw: changed.Raw, Strings: changed.Strings, External: changed.External}
}

// dataFields are those of a TensorProto that hold its elements, or say where they are.
var dataFields = []protowire.Number{4, 5, 6, 7, 9, 10, 11, 13, 14}

// tensor puts the new data where the old began.
func (e editor) tensor(r reader, weight string) Pieces {
	changed := e.ask(r, readTensor(r), weight)
	if changed == nil {
		return nil
	}
	data := Pieces{changed.Raw}.asField(9)
	if changed.External != nil || changed.Strings != nil {
		var m message
		m.strings(6, changed.Strings)
		changed.External.encodeTo(&m)
		data = Pieces{m}
	}
	return editFields(r, "TensorProto", func(r reader) (replacement Pieces) {
		if slices.Contains(dataFields, r.field) {
			replacement, data = data, Pieces{}
		}
		return replacement
	})
}
