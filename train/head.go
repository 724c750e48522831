package train

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
)

// extension is what a loss's Build has added to a graph.
type extension struct {
	loss    *graph.Value
	weights []*graph.Value // its named constants of floats
	inputs  []*graph.Value
	marked  []*graph.Value // as outputs
}

// extend calls Build on the values that the loss is of, and leaves the loss and what is marked among the graph's outputs.
func (l Loss) extend(b *graph.Builder, of []*graph.Value) (extension, error) {
	g, e := b.Graph, extension{loss: of[0]}
	if l.Build == nil {
		return e, nil
	}
	inputs, outputs, old := len(g.Inputs), len(g.Outputs), map[*graph.Value]bool{}
	for _, v := range allValues(g) {
		old[v] = true
	}
	e.loss = l.Build(b, slices.Clone(of))
	switch {
	case b.Err() != nil:
		return e, fmt.Errorf("the loss: %w", b.Err())
	case e.loss == nil:
		return e, errors.New("the loss's Build gave nil, want one float")
	}
	e.inputs, e.marked = slices.Clone(g.Inputs[inputs:]), slices.Clone(g.Outputs[outputs:])
	b.Output(e.loss)
	for _, v := range allValues(g) {
		if !old[v] && v.Name != "" && v.Const != nil && v.DType.IsFloat() {
			e.weights = append(e.weights, v)
		}
	}
	return e, nil
}

// results returns the outputs of a new head: those that Build marked, or else the last values that come from both
// the model's values and the new weights, before any input of the loss's own joins them.
func (e extension) results(g *graph.Graph, of []*graph.Value) (results []*graph.Value, err error) {
	if len(e.marked) > 0 {
		return e.marked, nil
	}
	fromModel, fromWeights, fromInputs := reachedFrom(g, of), reachedFrom(g, e.weights), reachedFrom(g, e.inputs)
	for _, v := range allValues(g) {
		if !fromModel[v] || !fromWeights[v] || fromInputs[v] {
			continue
		}
		if v == e.loss {
			return nil, errors.New("the new head has no result but the loss; mark one in the loss's Build, with Output")
		}
		if v.DType.IsFloat() && slices.ContainsFunc(v.Readers(), func(n *graph.Node) bool { return fromInputs[n.Out[0]] }) {
			results = append(results, v)
		}
	}
	return results, nil
}

// reachedFrom returns the values that depend on some sources, and those themselves.
func reachedFrom(g *graph.Graph, sources []*graph.Value) map[*graph.Value]bool {
	reached := map[*graph.Value]bool{}
	for _, v := range sources {
		reached[v] = true
	}
	for _, n := range g.Nodes() {
		if slices.ContainsFunc(n.In, func(v *graph.Value) bool { return reached[v] }) {
			for _, v := range n.Out {
				reached[v] = true
			}
		}
	}
	return reached
}

// withHead returns the model to serve, with the results of the loss's new head after its own outputs, or nil if there are none.
// Its constants may lie in the draft's bytes.
func (t *Trainer) withHead(d draft) (*onnx.Model, error) {
	if !t.hasHead {
		return nil, nil
	}
	plain, err := d.Import(nil, nil)
	if err != nil {
		return nil, err
	}
	names := onnx.Names(plain.Outputs)
	m, err := t.readBoth(d, plain, names)
	if err != nil {
		return nil, err
	}
	g, own, of := m.Graph, slices.Clone(m.Graph.Outputs[:len(names)]), slices.Clone(m.Graph.Outputs[len(names):])
	if err := setWeights(allValues(g), t.modelWeights()); err != nil {
		return nil, err
	}
	b := &graph.Builder{Graph: g, Name: "head"}
	added, err := t.config.Loss.extend(b, of)
	if err == nil {
		err = errors.Join(setWeights(added.weights, t.firstValues), setWeights(added.weights, t.current()))
	}
	if err != nil {
		return nil, err
	}
	results, err := added.results(g, of)
	if len(results) == 0 {
		return nil, err
	}
	var outputs []*graph.Value
	for i, v := range results {
		name := v.Name
		if name == "" {
			name = numbered("head", i, len(results))
		}
		if at := slices.Index(names, name); at >= 0 { // the head takes the place of that output
			own, names = slices.Delete(own, at, at+1), slices.Delete(names, at, at+1)
		}
		outputs = append(outputs, renamed(b, v, name))
	}
	for i, v := range own {
		own[i] = renamed(b, v, names[i])
	}
	setOutputs(b, append(own, outputs...)...)
	g.Inputs = slices.DeleteFunc(g.Inputs, func(v *graph.Value) bool { return !v.Used() && slices.Contains(added.inputs, v) })
	if err := leaveTraining(g); err != nil {
		return nil, err
	}
	served, err := onnx.ModelOf(g)
	if err == nil {
		served.Metadata = m.Metadata
	}
	return served, err
}

// readBoth returns the model with its own outputs, followed by the values that the loss is of.
func (t *Trainer) readBoth(d draft, plain *onnx.Model, outputs []string) (*onnx.Model, error) {
	if t.source.graph == nil {
		return d.Import(slices.Concat(outputs, t.config.Loss.Of), nil)
	}
	// A graph's outputs may have no names to ask for them by.
	all := allValues(plain.Graph)
	for _, name := range t.config.Loss.Of {
		at := slices.IndexFunc(all, func(v *graph.Value) bool { return v.Name == name })
		if at < 0 {
			return nil, fmt.Errorf("the graph no longer has a value named %q", name)
		}
		graph.NewBuilder(plain.Graph).Output(all[at])
	}
	return plain, nil
}

func numbered(name string, i, count int) string {
	if count == 1 {
		return name
	}
	return fmt.Sprint(name, "_", i)
}

// renamed returns a value that equals v and has a name.
func renamed(b *graph.Builder, v *graph.Value, name string) *graph.Value {
	if v.Name != name {
		v = b.Apply(operator.Identity{}, v)
		v.Name = name
	}
	return v
}
