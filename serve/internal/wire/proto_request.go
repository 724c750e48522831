package wire

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon/serve/internal/message"
	"github.com/tenon/tenon/tensor"
)

// The fields of ModelInferRequest and ModelInferResponse.
const (
	modelField, versionField, idField, parametersField = 1, 2, 3, 4
	inputsField, wantedField, rawInputsField           = 5, 6, 7
	outputsField, rawOutputsField                      = 5, 6
)

// The fields of their tensors.
const (
	nameField, datatypeField, shapeField, tensorParametersField, contentsField = 1, 2, 3, 4, 5
	wantedParametersField                                                      = 2
)

// entryBytes is what a tensor counts toward [maxOutline], apart from its name and shape.
const entryBytes = 64

// ProtoRequest is a ModelInferRequest whose tensors are yet to be decoded.
type ProtoRequest struct {
	Model, Version, ID string
	Sequence           Sequence
	// TypedBytes is the size of the contents that are not raw, which take longer to decode.
	TypedBytes int64

	inputs  []protoInput
	raw     [][]byte
	outputs []Wanted
	outline int
}

type protoInput struct {
	name, datatype string
	shape          []int
	contents       [][]byte // InferTensorContents, which may come in parts
}

// ParseProto reads all of a ModelInferRequest but its data, to which the result points. With an error, it returns what it has read.
func ParseProto(data []byte) (*ProtoRequest, error) {
	p := new(ProtoRequest)
	err := message.Walk(data, func(f message.Field) (err error) {
		switch {
		case f.Is(modelField):
			p.Model, err = p.text(f)
		case f.Is(versionField):
			p.Version, err = p.text(f)
		case f.Is(idField):
			p.ID, err = p.text(f)
		case f.Is(parametersField):
			err = p.readParameter(f.Data)
		case f.Is(inputsField):
			err = p.readInput(f.Data)
		case f.Is(wantedField):
			err = p.readWanted(f.Data)
		case f.Is(rawInputsField):
			p.raw = append(p.raw, f.Data)
			err = p.count(entryBytes)
		}
		return err
	})
	if err != nil {
		return p, err
	}
	return p, p.Sequence.check()
}

// count bounds what is allocated for the parts that take little room in a message.
func (p *ProtoRequest) count(bytes int) error {
	p.outline += bytes
	if p.outline > maxOutline {
		return fmt.Errorf("the names, shapes and parameters are past the limit of %d bytes, at %d for each tensor", maxOutline, entryBytes)
	}
	return nil
}

func (p *ProtoRequest) text(f message.Field) (string, error) {
	if err := p.count(len(f.Data)); err != nil {
		return "", err
	}
	return f.Text()
}

// The kinds of an InferParameter, which are the numbers of its fields.
const boolParameter, intParameter, textParameter, uintParameter = 1, 2, 3, 5

// parameter returns an entry of a map of InferParameter.
func parameter(entry []byte) (key []byte, value message.Field, err error) {
	const keyField, valueField = 1, 2
	err = message.Walk(entry, func(f message.Field) error {
		if f.Is(keyField) {
			key = f.Data
		}
		if !f.Is(valueField) {
			return nil
		}
		return message.Walk(f.Data, func(choice message.Field) error {
			value = choice
			return nil
		})
	})
	return key, value, err
}

func (p *ProtoRequest) readParameter(entry []byte) error {
	key, value, err := parameter(entry)
	if err != nil {
		return err
	}
	switch string(key) {
	case "sequence_id":
		return p.readSequenceID(value)
	case "sequence_start":
		p.Sequence.Start = value.Scalar != 0
	case "sequence_end":
		p.Sequence.End = value.Scalar != 0
	default:
		return nil
	}
	if value.Number != boolParameter {
		return fmt.Errorf("the parameter %s is no bool_param", key)
	}
	return nil
}

func (p *ProtoRequest) readSequenceID(value message.Field) error {
	isText, isNumber := value.Is(textParameter), value.Number == uintParameter || value.Number == intParameter && int64(value.Scalar) >= 0
	switch {
	case !isText && !isNumber, len(value.Data) > maxID:
		return fmt.Errorf("sequence_id is neither a whole number from 0 to 2^64-1, nor a string of up to %d bytes", maxID)
	case isText && len(value.Data) > 0:
		p.Sequence.ID = string(value.Data)
	case isNumber && value.Scalar != 0:
		p.Sequence.ID = value.Scalar
	default:
		p.Sequence.ID = nil
	}
	return nil
}

// checkTensorParameter refuses those that it would be wrong to ignore.
func checkTensorParameter(entry []byte) error {
	key, value, err := parameter(entry)
	if string(key) == "shared_memory_region" || string(key) == "classification" && value.Scalar != 0 {
		return errExtension
	}
	return err
}

func (p *ProtoRequest) readInput(data []byte) error {
	var in protoInput
	err := message.Walk(data, func(f message.Field) (err error) {
		switch {
		case f.Is(nameField):
			in.name, err = p.text(f)
		case f.Is(datatypeField):
			in.datatype, err = p.text(f)
		case f.Number == shapeField && (f.Type == protowire.BytesType || f.Type == protowire.VarintType):
			err = eachVarint(f.Data, in.addDim)
		case f.Is(tensorParametersField):
			err = checkTensorParameter(f.Data)
		case f.Is(contentsField) && len(f.Data) > 0:
			in.contents = append(in.contents, f.Data)
			p.TypedBytes += int64(len(f.Data))
			err = p.count(entryBytes)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("input %.200q: %w", in.name, err)
	}
	p.inputs = append(p.inputs, in)
	return p.count(entryBytes + 8*len(in.shape))
}

func (in *protoInput) addDim(d uint64) error {
	if len(in.shape) == maxRank || uint64(int(d)) != d {
		return fmt.Errorf("its shape has more than %d dims, or one that is too large", maxRank)
	}
	in.shape = append(in.shape, int(d))
	return nil
}

func (p *ProtoRequest) readWanted(data []byte) error {
	wanted := Wanted{Binary: true}
	err := message.Walk(data, func(f message.Field) (err error) {
		if f.Is(nameField) {
			wanted.Name, err = p.text(f)
		} else if f.Is(wantedParametersField) {
			err = checkTensorParameter(f.Data)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("output %.200q: %w", wanted.Name, err)
	}
	p.outputs = append(p.outputs, wanted)
	return p.count(entryBytes)
}

// Decode returns the request with its tensors, and lets go of the message. All outputs are wanted as binary.
func (p *ProtoRequest) Decode(reserve Reserve) (*Request, error) {
	inputs, raw := p.inputs, p.raw
	p.inputs, p.raw = nil, nil
	switch {
	case raw != nil && p.TypedBytes > 0:
		return nil, errors.New("the request has both raw_input_contents and an input with contents, want one kind")
	case raw != nil && len(raw) != len(inputs):
		return nil, fmt.Errorf("the request has %d of raw_input_contents, want one for each of its %d inputs", len(raw), len(inputs))
	}
	r := &Request{ID: p.ID, Inputs: make(map[string]*tensor.Tensor, len(inputs)), Outputs: p.outputs, Binary: true, Sequence: p.Sequence}
	for i, in := range inputs {
		if r.Inputs[in.name] != nil {
			return nil, fmt.Errorf("input %.200q is given twice", in.name)
		}
		dtype, count, err := in.layout()
		if err == nil && raw != nil {
			r.Inputs[in.name], err = reserveAndRead(raw[i], dtype, in.shape, count, reserve)
		} else if err == nil {
			r.Inputs[in.name], err = readContents(in.contents, dtype, in.shape, count, reserve)
		}
		if err != nil {
			return nil, fmt.Errorf("input %.200q: %w", in.name, err)
		}
	}
	return r, r.checkOutputs()
}

func (in *protoInput) layout() (dtype tensor.DType, count int, err error) {
	dtype, err = parseDatatype(in.datatype)
	if err != nil {
		return 0, 0, err
	}
	count, err = tensor.Count(in.shape)
	return dtype, count, err
}
