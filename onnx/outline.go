package onnx

import (
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Outline is a graph as its file has it, with the types that the file declares. A type that it lacks is absent.
type Outline struct {
	Inputs, Outputs []Port
	Weights         []Port        // the initializers, and the tensors of Constant nodes
	Nodes           []OutlineNode // in the file's order; a call of a function is one node
}

// OutlineNode is a node of an [Outline].
type OutlineNode struct {
	Name             string
	Domain, Operator string   // the default domain is ""
	Inputs, Outputs  []string // "" where an optional one is left out
	Bodies           []*Outline
}

// ReadOutline describes a model without importing it, so it needs neither importers nor external data.
func ReadOutline(data []byte) (*Outline, Metadata, error) {
	proto, err := pb.DecodeModel(data)
	if err != nil {
		return nil, Metadata{}, notAModel(data, err)
	}
	return outlineOf(proto.Graph), metadataOf(proto), nil
}

func outlineOf(proto *pb.Graph) *Outline {
	o, isWeight := new(Outline), map[string]bool{}
	addWeight := func(name string, dtype tensor.DType, dims []int) {
		o.Weights, isWeight[name] = append(o.Weights, Port{name, operator.Tensor(dtype, tensor.ShapeOf(dims...)...)}), true
	}
	for _, t := range proto.Initializers {
		addWeight(t.Name, t.DType, t.Dims)
	}
	for _, s := range proto.Sparse {
		addWeight(s.Values.Name, s.Values.DType, s.Dims)
	}
	declared := func(v *pb.ValueInfo) Port {
		info, err := infoOf(v.Type, map[string]bool{})
		if err != nil {
			return Port{Name: v.Name}
		}
		return Port{v.Name, info}
	}
	for _, v := range proto.Inputs {
		if !isWeight[v.Name] {
			o.Inputs = append(o.Inputs, declared(v))
		}
	}
	for _, v := range proto.Outputs {
		o.Outputs = append(o.Outputs, declared(v))
	}
	for _, n := range proto.Nodes {
		node := OutlineNode{Name: new(scope).nodeName(n), Domain: domainOf(n.Domain), Operator: n.OpType, Inputs: n.Inputs, Outputs: n.Outputs}
		for _, a := range n.Attrs {
			if a.G != nil {
				node.Bodies = append(node.Bodies, outlineOf(a.G))
			} else if a.T != nil && n.OpType == "Constant" && len(n.Outputs) == 1 {
				addWeight(n.Outputs[0], a.T.DType, a.T.Dims)
			}
		}
		o.Nodes = append(o.Nodes, node)
	}
	return o
}
