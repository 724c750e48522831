package generate

import (
	"slices"

	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/scheduler"
)

const logitsName = "logits"

// outline is what must be known of a graph before it is opened. It refers to none of the file's memory.
type outline struct {
	inputs    []onnx.Port
	producers map[string]onnx.OutlineNode
	variable  map[string]bool // the values that depend on an input
}

func readOutline(source onnx.Source, config scheduler.Config) (*outline, error) {
	o := &outline{producers: map[string]onnx.OutlineNode{}, variable: map[string]bool{}}
	return o, scheduler.Load(source, config, func(d *scheduler.Draft) error {
		graph, _, err := onnx.ReadOutline(d.Contents.Data)
		if err != nil {
			return err
		}
		for _, p := range graph.Inputs {
			if !slices.ContainsFunc(graph.Weights, func(w onnx.Port) bool { return w.Name == p.Name }) {
				o.inputs = append(o.inputs, p)
				o.variable[p.Name] = true
			}
		}
		for _, n := range graph.Nodes {
			variable := len(n.Bodies) > 0 || len(o.variableInputs(n)) > 0
			for _, name := range n.Outputs {
				o.producers[name] = n
				o.variable[name] = variable && name != ""
			}
		}
		return nil
	})
}

func (o *outline) has(name string) bool {
	_, found := o.producers[name]
	return found
}

func (o *outline) variableInputs(n onnx.OutlineNode) []string {
	return slices.DeleteFunc(slices.Clone(n.Inputs), func(name string) bool { return !o.variable[name] })
}

// headInput returns the hidden state from which the logits are made a token at a time, or "" if the graph does not show that.
// The head is one product with a weight, and then perhaps a bias, a scale, a soft cap or a cast.
func (o *outline) headInput() string {
	name := logitsName
	for range len(o.producers) { // a malformed graph may have a cycle
		n := o.producers[name]
		from := o.variableInputs(n)
		if len(from) != 1 {
			return ""
		}
		name = from[0]
		switch n.Operator {
		case "MatMul", "MatMulNBits", "MatMulBnb4":
			if n.Inputs[0] != name {
				return ""
			}
			return name
		case "Identity", "Cast", "Add", "Mul", "Div", "Tanh":
		default:
			return ""
		}
	}
	return ""
}
