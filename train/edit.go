package train

import (
	"fmt"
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

// setWeights gives those of the values that are named constants copies of other contents.
func setWeights(values []*graph.Value, weights map[string]*tensor.Tensor) (err error) {
	for _, v := range values {
		w := weights[v.Name]
		if w == nil || v.Const == nil {
			continue
		}
		if !slices.Equal(w.Dims(), v.Dims()) {
			return fmt.Errorf("weight %q has become %v, want the dims %v as before", v.Name, v.Info, w.Dims())
		}
		v.Const, err = tensor.Cast(w.Clone(), v.DType)
		if err != nil {
			return err
		}
	}
	return nil
}

// ownConstants replaces the constants of a graph and its bodies by copies.
func ownConstants(g *graph.Graph) {
	for _, v := range allValues(g) {
		if v.Const != nil {
			v.Const = v.Const.Clone()
		}
	}
	for _, n := range g.Nodes() {
		for _, body := range n.Bodies {
			ownConstants(body)
		}
	}
}

// leaveTraining takes out each Dropout, and puts each BatchNorm on its running statistics.
func leaveTraining(g *graph.Graph) error {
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
	return b.Err()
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
