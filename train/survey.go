package train

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
)

// survey is what a model, as imported for a loss, offers to differentiate.
type survey struct {
	// weights are the file's initializers, or the named constants of a graph or of a file that has none.
	weights map[string]*graph.Value
	// named has those and every other constant of floats that a name can choose.
	named     map[string]*graph.Value
	ambiguous map[string]bool
	// made names the weights that the loss makes, scalars too.
	made []string
}

func surveyOf(m *onnx.Model) survey {
	s := survey{weights: map[string]*graph.Value{}, named: map[string]*graph.Value{}, ambiguous: map[string]bool{}}
	for _, v := range slices.Concat(allValues(m.Graph), m.Weights) {
		if v.Name != "" && v.Const != nil && v.DType.IsFloat() {
			s.ambiguous[v.Name] = s.ambiguous[v.Name] || cmp.Or(s.named[v.Name], v) != v
			s.named[v.Name] = v
		}
	}
	for _, v := range m.Weights {
		if s.named[v.Name] == v {
			s.weights[v.Name] = v
		}
	}
	if len(s.learnable()) == 0 {
		s.weights = maps.Clone(s.named)
	}
	return s
}

// learnable returns the names that a pattern may match.
func (s survey) learnable() (names []string) {
	for name, v := range s.weights {
		if v.Rank() > 0 && !isSetting(v) {
			names = append(names, name)
		}
	}
	return append(names, s.made...)
}

func isSetting(v *graph.Value) bool {
	return slices.ContainsFunc(v.Readers(), func(n *graph.Node) bool { return takesAsSetting(n, v) })
}

// meanOutput is the place of a BatchNorm's running mean among its outputs. The variance follows.
const meanOutput = 1

// takesAsSetting reports whether v is to n a running statistic, a bound or a size, which nobody means to learn.
func takesAsSetting(n *graph.Node, v *graph.Value) bool {
	at := slices.Index(n.In, v)
	switch n.Op.(type) {
	case operator.BatchNorm:
		return at >= operator.BatchNormMean
	case operator.Clip, operator.Pad, operator.Pow:
		return at > 0
	case operator.Identity:
		return isSetting(n.Out[0])
	}
	params, _, _ := n.Op.Signature().Parse()
	return params.At(at).Shaping
}

// statistics returns the running means and variances that a step of training moves.
func (s survey) statistics() (names []string) {
	for name, v := range s.named {
		if nextStatistic(v) != nil {
			names = append(names, name)
		}
	}
	return names
}

// nextStatistic returns what v becomes, if it is a running mean or variance of one BatchNorm in training, and else nil.
func nextStatistic(v *graph.Value) *graph.Value {
	if n := v.SoleReader(); n != nil {
		if op, ok := n.Op.(operator.BatchNorm); ok && op.Training && slices.Index(n.In, v) >= operator.BatchNormMean {
			return n.Out[slices.Index(n.In, v)-operator.BatchNormMean+meanOutput]
		}
	}
	return nil
}
