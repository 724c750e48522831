package serve

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/serve/internal/triton"
	"github.com/tenon/tenon/serve/internal/wire"
	"github.com/tenon/tenon/tensor"
)

// The protocol has only tensors. So a sequence travels with its items along a new first axis,
// a map as its values, with its keys under another name, and an optional as its content or not at all.
const keysSuffix = ".keys"

// ports is how a model's inputs and outputs look in the protocol.
type ports struct {
	config          *triton.Config
	feedback        map[string]string
	taken, given    []tenon.Port
	inputs, outputs []wire.TensorMetadata
}

// portsOf leaves out the inputs that the server gives, and the outputs that a config does not list, if it lists any.
func portsOf(m *tenon.Model, config *triton.Config, feedback map[string]string) (*ports, error) {
	p := &ports{config: config, feedback: feedback, given: m.Outputs()}
	for _, input := range m.Inputs() {
		fed := false
		for output, to := range feedback {
			if to == input.Name && config.Sequences != nil && config.Lists(output) {
				p.given = append(p.given, tenon.Port{Name: output, Type: input.Type})
			}
			fed = fed || to == input.Name
		}
		if !fed && !config.IsControl(input.Name) {
			p.taken = append(p.taken, input)
		}
	}
	if err := config.Fit(m.Inputs(), p.given); err != nil {
		return nil, err
	}
	if len(config.Outputs) > 0 {
		p.given = slices.DeleteFunc(p.given, func(output tenon.Port) bool { return !config.Lists(output.Name) })
	}
	var inputErr, outputErr error
	p.inputs, inputErr = describe("input", p.taken)
	p.outputs, outputErr = describe("output", p.given)
	p.showReshaped(p.inputs, config.Inputs)
	p.showReshaped(p.outputs, config.OutputPorts())
	return p, errors.Join(inputErr, outputErr)
}

func (p *ports) showReshaped(described []wire.TensorMetadata, listed []triton.Port) {
	for _, port := range listed {
		at := slices.IndexFunc(described, func(t wire.TensorMetadata) bool { return t.Name == port.Name })
		if at >= 0 && port.Reshape != nil {
			described[at].Shape = p.config.Shape(port)
		}
	}
}

func describe(kind string, list []tenon.Port) ([]wire.TensorMetadata, error) {
	described := []wire.TensorMetadata{}
	for _, port := range list {
		info, leading := content(port.Type), []int{}
		if info.Kind == operator.KindSequence {
			info, leading = *info.Elem, []int{-1}
		}
		keys := info
		if info.Kind == operator.KindMap {
			info, leading = *info.Elem, append(leading, -1)
			info.Shape = tensor.Shape{}
		}
		datatype, ok := wire.Datatype(info.DType)
		if !ok || info.Kind != operator.KindTensor {
			return nil, fmt.Errorf("%s %q is %v, which the protocol cannot carry", kind, port.Name, port.Type)
		}
		described = append(described, wire.TensorMetadata{Name: port.Name, Datatype: datatype, Shape: append(leading, dimsOf(info)...), DType: info.DType})
		if keys.Kind == operator.KindMap {
			if slices.ContainsFunc(list, func(other tenon.Port) bool { return other.Name == port.Name+keysSuffix }) {
				return nil, fmt.Errorf("%s %q has the name that the keys of %q need", kind, port.Name+keysSuffix, port.Name)
			}
			datatype, _ = wire.Datatype(keys.DType)
			described = append(described, wire.TensorMetadata{Name: port.Name + keysSuffix, Datatype: datatype, Shape: []int{-1}, DType: keys.DType})
		}
	}
	return described, nil
}

func content(info operator.Info) operator.Info {
	if info.Kind == operator.KindOptional {
		return *info.Elem
	}
	return info
}

// dimsOf gives -1 for a dim that varies, and for a rank that does.
func dimsOf(info operator.Info) (dims []int) {
	if !info.Ranked() {
		return []int{-1}
	}
	for _, d := range info.Shape {
		n, fixed := d.Int()
		if !fixed {
			n = -1
		}
		dims = append(dims, n)
	}
	return dims
}

// decode reads a body, given the value of its [wire.LengthHeader].
func (p *ports) decode(body []byte, length string, reserve wire.Reserve) (*wire.Request, error) {
	if length != wire.RawLength {
		return wire.ReadRequest(body, length, reserve)
	}
	if len(p.inputs) != 1 {
		return nil, fmt.Errorf("the model has %d inputs, want 1 for a body with no JSON", len(p.inputs))
	}
	return wire.ReadRawRequest(body, p.inputs[0].Name, p.inputs[0].Datatype, p.inputs[0].Shape, reserve)
}

// read checks the outputs that a request names, and returns its inputs, which the run will check.
func (p *ports) read(request *wire.Request) (tenon.Values, error) {
	for _, wanted := range request.Outputs {
		if !slices.Contains(p.outputNames(), wanted.Name) {
			return nil, fmt.Errorf("output %.200q is asked for, want one of %q", wanted.Name, p.outputNames())
		}
	}
	in := make(tenon.Values, len(request.Inputs))
	for name, t := range request.Inputs {
		in[name] = t
	}
	for _, port := range p.taken {
		info, t := content(port.Type), request.Inputs[port.Name]
		if t == nil || info.Kind == operator.KindTensor {
			continue
		}
		var keys *tensor.Tensor
		if info.Kind == operator.KindMap || info.Elem.Kind == operator.KindMap {
			keys = request.Inputs[port.Name+keysSuffix]
			delete(in, port.Name+keysSuffix)
		}
		var err error
		in[port.Name], err = unpack(info, t, keys)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
	}
	return in, p.config.ReshapeInputs(in)
}

// footprint returns about the bytes of memory that an input takes.
func footprint(value tensor.Value) (size int64) {
	switch v := value.(type) {
	case *tensor.Tensor:
		return wire.Footprint(v)
	case tensor.Map:
		return wire.Footprint(v.Values)
	case tensor.Sequence:
		for _, item := range v.Items {
			size += footprint(item)
		}
	}
	return size
}

// maxItems bounds an input sequence, whose items take far more memory than they cost their sender.
const maxItems = 1 << 16

func unpack(info operator.Info, t, keys *tensor.Tensor) (tensor.Value, error) {
	switch info.Kind {
	case operator.KindMap:
		if keys == nil || keys.Rank() != 1 || !slices.Equal(keys.Dims(), t.Dims()) {
			return nil, fmt.Errorf("a map's values are %v, want a vector, and one of as many keys under its name and %q", t, keysSuffix)
		}
		return tensor.Map{Keys: keys, Values: t}, nil
	case operator.KindSequence:
		if t.Rank() == 0 || t.Dims()[0] > maxItems {
			return nil, fmt.Errorf("a sequence is %v, want at most %d items, along the first axis", t, maxItems)
		}
		s := tensor.Sequence{Items: make([]tensor.Value, t.Dims()[0])}
		if keys == nil {
			s.DType = t.DType()
		}
		for i := range s.Items {
			var err error
			s.Items[i], err = unpack(*info.Elem, batch.Rows(t, i, i+1).Reshape(t.Dims()[1:]...), keys)
			if err != nil {
				return nil, err
			}
		}
		return s, nil
	}
	return t, nil
}

func (p *ports) outputNames() []string {
	return lists.Map(p.outputs, func(output wire.TensorMetadata) string { return output.Name })
}

// write picks the outputs that a request names, or all.
func (p *ports) write(out tenon.Values, request *wire.Request) (outputs []wire.Output, err error) {
	if err := p.config.ReshapeOutputs(out); err != nil {
		return nil, err
	}
	wanted := request.Outputs
	if len(wanted) == 0 {
		for _, name := range p.outputNames() {
			wanted = append(wanted, wire.Wanted{Name: name, Binary: request.Binary})
		}
	}
	tensors, faults := map[string]*tensor.Tensor{}, map[string]error{}
	for _, port := range p.given {
		values, keys, err := pack(content(port.Type), out[port.Name])
		tensors[port.Name], faults[port.Name] = values, err
		if _, taken := out[port.Name+keysSuffix]; !taken {
			tensors[port.Name+keysSuffix], faults[port.Name+keysSuffix] = keys, err
		}
	}
	for _, w := range wanted {
		if t, known := tensors[w.Name]; !known {
			return nil, fmt.Errorf("the model has just been replaced by one without output %q", w.Name)
		} else if faults[w.Name] != nil {
			return nil, fmt.Errorf("output %q: %w", w.Name, faults[w.Name])
		} else if t != nil {
			outputs = append(outputs, wire.Output{Wanted: w, Tensor: t})
		}
	}
	return outputs, nil
}

// pack returns no tensor for an empty optional, and keys only for maps.
func pack(info operator.Info, value tensor.Value) (values, keys *tensor.Tensor, err error) {
	switch v := value.(type) {
	case *tensor.Tensor:
		return v, nil, nil
	case tensor.Optional:
		return pack(info, v.Value)
	case tensor.Map:
		return v.Values, v.Keys, nil
	case tensor.Sequence:
		if item := info.Elem; len(v.Items) == 0 && item.Kind == operator.KindMap {
			return tensor.New(item.Elem.DType, 0, 0), tensor.New(item.DType, 0), nil
		} else if len(v.Items) == 0 {
			return tensor.New(item.DType, 0), nil, nil
		}
		items := make([]*tensor.Tensor, len(v.Items))
		for i, item := range v.Items {
			earlier := keys
			items[i], keys, _ = pack(*info.Elem, item) // only a sequence can fail, and describe lets none nest
			if !slices.Equal(items[i].Dims(), items[0].Dims()) || earlier != nil && !earlier.Equal(keys) {
				return nil, nil, fmt.Errorf("item %d of the sequence is %v, want the dims and keys of item 0, %v, so that they make one tensor", i, item, v.Items[0])
			}
		}
		return batch.Join(items, slices.Concat([]int{len(items)}, items[0].Dims())), keys, nil
	}
	return nil, nil, nil
}
