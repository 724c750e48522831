package quantize

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// kind says what a node does with its weight.
type kind uint8

const (
	product kind = iota
	convolution
	table
	other // no integer kernel serves it
)

// minTable is the fewest elements of an embedding table. A smaller one is more likely to hold sizes or positions.
const minTable = 1 << 16

// layer is a node's float32 weight.
type layer struct {
	name      string
	kind      kind
	weight    *weight
	inBody    bool
	depthwise bool
	input     channelMeans // once it is calibrated
}

// use is where a graph, or a body within it, reads a weight.
type use struct {
	graph *graph.Graph
	node  *graph.Node
	input int
	kind  kind
}

// weightInputs returns the inputs of n that would be weights if they were constants.
func weightInputs(n *graph.Node) ([]int, kind) {
	switch op := n.Op.(type) {
	case operator.MatMul:
		if n.In[1].Rank() == 2 && !op.TransposeA && op.Scale == 0 {
			return []int{1}, product
		}
	case operator.Conv:
		return []int{operator.LayerWeight}, convolution
	case operator.Gather:
		if n.In[0].Rank() == 2 && op.Axis == 0 && n.In[0].Len() >= minTable {
			return []int{0}, table
		}
	case operator.ConvTranspose:
		return []int{operator.LayerWeight}, other
	case operator.RNN, operator.GRU, operator.LSTM:
		return []int{operator.RecurrentWeight, operator.RecurrentStateWeight}, other
	}
	return nil, other
}

// usesOf lists the weights of g in an order that its clones share.
func usesOf(g *graph.Graph) (uses []use) {
	for _, n := range g.Nodes() {
		inputs, kind := weightInputs(n)
		for _, i := range inputs {
			if w := n.In[i]; w.Const != nil && w.DType == tensor.Float32 && w.Len() > 0 && n.Out[0].DType == tensor.Float32 {
				uses = append(uses, use{g, n, i, kind})
			}
		}
		for _, body := range n.Bodies {
			uses = append(uses, usesOf(body)...)
		}
	}
	return uses
}

// quantizer holds a float32 graph, and what is known of its layers.
type quantizer struct {
	Options
	graph     *graph.Graph
	layers    []*layer          // as usesOf orders them
	folded    []*graph.Value    // the weights that were computed from others
	codings   map[string]coding // of the calibrated values, by name
	reference [][]tensor.Value  // what each of the original's outputs was
}

func newQuantizer(ctx context.Context, m *onnx.Model, options Options) (*quantizer, error) {
	if m == nil || m.Graph == nil || len(m.Inputs) != len(m.Graph.Inputs) || len(m.Outputs) != len(m.Graph.Outputs) {
		return nil, errors.New("the model's ports are not its graph's, want one from onnx.Import or onnx.ModelOf")
	}
	if err := m.Graph.Err(); err != nil {
		return nil, err
	}
	q := &quantizer{Options: options, graph: m.Graph.Clone()}
	q.Open = append([]tenon.Option{tenon.OpenContext(ctx)}, q.Open...)
	for i, v := range q.graph.Inputs {
		v.Name = m.Inputs[i].Name
	}
	nameValues(q.graph)
	var err error
	q.reference, err = q.run(ctx, q.graph)
	if err != nil {
		return nil, err
	}
	if err := q.prepare(ctx, q.graph); err != nil {
		return nil, err
	}
	nameValues(q.graph)
	type key struct {
		tensor *tensor.Tensor
		axis   int
		kind   kind
	}
	weights := map[key]*weight{}
	for _, u := range usesOf(q.graph) {
		v := u.node.In[u.input]
		k := key{tensor: v.Const, kind: u.kind}
		if op, ok := u.node.Op.(operator.MatMul); ok && !op.TransposeB {
			k.axis = 1
		}
		if weights[k] == nil {
			weights[k] = newWeight(cmp.Or(v.Name, u.node.Name+".weight"), v.Const, k.axis)
		}
		conv, _ := u.node.Op.(operator.Conv)
		q.layers = append(q.layers, &layer{
			name: u.node.Name, kind: u.kind, weight: weights[k], inBody: u.graph != q.graph,
			depthwise: conv.Group > 1 && v.Dims()[1] == 1,
		})
	}
	return q, nil
}

// nameValues gives each value of the main graph that is no constant a name of its own, by which Eval finds it.
func nameValues(g *graph.Graph) {
	taken := map[string]*graph.Value{}
	for _, v := range g.Inputs {
		taken[v.Name] = v
	}
	nodes := g.Nodes()
	for _, n := range nodes {
		for _, v := range n.In {
			if v != nil && v.Const != nil {
				taken[v.Name] = v
			}
		}
	}
	for _, n := range nodes {
		for _, v := range n.Out {
			wanted := cmp.Or(v.Name, n.Name, operator.Name(n.Op))
			v.Name = wanted
			for i := 1; taken[v.Name] != nil; i++ {
				v.Name = fmt.Sprint(wanted, "_", i)
			}
			taken[v.Name] = v
		}
	}
}
