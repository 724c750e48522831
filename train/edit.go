package train

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// allValues returns g's inputs, constants and results, each once.
func allValues(g *graph.Graph) []*graph.Value {
	all := slices.Concat(g.Inputs, g.Outputs)
	for _, n := range g.Nodes() {
		all = append(append(all, n.In...), n.Out...)
	}
	seen := map[*graph.Value]bool{nil: true}
	return slices.DeleteFunc(all, func(v *graph.Value) bool {
		again := seen[v]
		seen[v] = true
		return again
	})
}

// toServe returns a copy of a graph in which some named constants have other contents, and nothing is in training.
func toServe(g *graph.Graph, weights map[string]*tensor.Tensor) (*graph.Graph, error) {
	g = g.Clone()
	for _, v := range allValues(g) {
		if w := weights[v.Name]; w != nil && v.Const != nil {
			var err error
			if v.Const, err = tensor.Cast(w.Clone(), v.DType); err != nil {
				return nil, err
			}
		}
	}
	b := graph.NewBuilder(g)
	for _, n := range g.Nodes() {
		switch op := n.Op.(type) {
		case operator.Dropout:
			g.Replace(n.Out[1], b.Apply(operator.Expand{}, b.Scalar(tensor.Bool, 1), b.Dims(n.In[0])))
			g.Replace(n.Out[0], b.Apply(operator.Identity{}, n.In[0]))
		case operator.BatchNorm:
			op.Training = false
			n.Op = op
		}
	}
	b.Prune()
	return g, b.Err()
}

// setOutputs gives a graph other outputs, and removes what only the old ones needed.
func setOutputs(b *graph.Builder, values ...*graph.Value) {
	b.Output(values...) // these places keep them while the old ones go
	for i := range b.Graph.Outputs {
		if i < len(values) {
			b.Graph.SetOutput(i, values[i])
		} else {
			b.Graph.SetOutput(i, b.IntVector())
		}
	}
	b.Graph.Outputs = b.Graph.Outputs[:len(values)]
}
