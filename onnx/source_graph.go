package onnx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Graph is a graph that was built in Go, which reading leaves as it is. Its inputs and outputs have the names that [ModelOf] gives them.
func Graph(g *graph.Graph) Source {
	return Source{fill: func(c *Contents) error {
		c.built = &builtGraph{graph: g, unpackers: map[*tensor.Tensor]func([]byte){}}
		for _, v := range nodeInputs(g) {
			c.built.unpackers[v.Const] = nil
		}
		return nil
	}}
}

// builtGraph is a graph while it is read.
type builtGraph struct {
	graph     *graph.Graph
	unpackers map[*tensor.Tensor]func(into []byte) // has a key for each of its constants
}

func (b *builtGraph) notePacked(t *tensor.Tensor, unpack func(into []byte)) {
	if _, own := b.unpackers[t]; own {
		b.unpackers[t] = unpack
	}
}

// keep returns the graph as it is now, without holding the weights that can be unpacked.
func (b *builtGraph) keep() Source {
	kept, packed := b.graph.Clone(), map[*graph.Value]func([]byte){}
	for _, v := range nodeInputs(kept) {
		if unpack := b.unpackers[v.Const]; unpack != nil {
			packed[v], v.Const = unpack, nil
		}
	}
	return Source{fill: func(c *Contents) error {
		whole := kept.Clone()
		copies := nodeInputs(whole)
		for i, v := range nodeInputs(kept) {
			if unpack := packed[v]; unpack != nil && copies[i].Const == nil {
				copies[i].Const = tensor.New(v.DType, v.Dims()...)
				unpack(copies[i].Const.Bytes())
			}
		}
		c.built = &builtGraph{graph: whole}
		return nil
	}}
}

// nodeInputs returns what each node reads, in an order that a clone shares.
func nodeInputs(g *graph.Graph) (values []*graph.Value) {
	if g == nil {
		return nil
	}
	for _, n := range g.Nodes() {
		values = append(values, n.In...)
	}
	return slices.DeleteFunc(values, func(v *graph.Value) bool { return v == nil })
}

func (c *Contents) importGraph(options Options) (*Model, error) {
	g := c.built.graph
	whole, err := ModelOf(g)
	if err != nil {
		return nil, err
	}
	own := g.Clone()
	for i, v := range own.Inputs {
		v.Name = whole.Inputs[i].Name
	}
	overridden, err := valuesNamed(own, whole.Outputs, options.Overrides)
	if err != nil {
		return nil, err
	}
	wanted := slices.Clone(own.Outputs)
	if options.Outputs != nil {
		wanted, err = valuesNamed(own, whole.Outputs, options.Outputs)
		if err != nil {
			return nil, err
		}
	}
	for i, v := range overridden {
		v.Name = options.Overrides[i]
	}
	for i, name := range options.Outputs {
		wanted[i].Name = cmp.Or(wanted[i].Name, name)
	}
	if options.Outputs != nil || overridden != nil {
		own = cutGraph(own, wanted, overridden)
	}
	m, err := ModelOf(own)
	if err != nil {
		return nil, err
	}
	for i := range m.Outputs {
		if options.Outputs != nil {
			m.Outputs[i].Name = options.Outputs[i]
		} else {
			m.Outputs[i].Name = whole.Outputs[i].Name
		}
	}
	if options.LooseDims || options.Cautious || slices.ContainsFunc(overridden, mayDecideDims) {
		m.Graph, err = c.inferAgain(own, options)
	}
	return m, err
}

// mayDecideDims reports whether the dims of other values may have been inferred from the elements or the symbols of v.
func mayDecideDims(v *graph.Value) bool {
	return !v.Sized() || v.Values != nil || v.Const != nil && v.Const.Len() <= operator.MaxValues
}

// cutGraph uses g up, and returns a graph with the wanted outputs, in which the overridden values are inputs.
func cutGraph(g *graph.Graph, wanted, overridden []*graph.Value) *graph.Graph {
	b := graph.NewBuilder(g)
	before := len(g.Outputs)
	b.Output(wanted...)
	for i, v := range overridden {
		if !slices.Contains(g.Inputs, v) && !slices.Contains(overridden[:i], v) {
			g.Replace(v, b.Input(v.Name, withoutSymbols(v.Type())))
		}
	}
	cut := *g
	cut.Outputs = g.Outputs[before:]
	return cut.Clone()
}

// inferAgain returns a copy of g whose dims rest on no more than the options assume.
func (c *Contents) inferAgain(g *graph.Graph, options Options) (*graph.Graph, error) {
	// The dims in a body, and in its operator, are the builder's word. Only rewrites rely on them.
	if slices.ContainsFunc(g.Nodes(), func(n *graph.Node) bool { return n.Bodies != nil }) {
		c.StaleBodies = true
	}
	b := graph.NewBuilder(&graph.Graph{Cautious: g.Cautious || options.Cautious})
	for _, v := range g.Inputs {
		info := v.Type()
		if options.LooseDims {
			info = withoutSymbols(info)
		}
		b.Input(v.Name, info)
	}
	b.Output(b.Inline(g, b.Graph.Inputs...)...)
	return b.Graph, b.Err()
}

// valuesNamed finds values by their own names, or by those of g's outputs.
func valuesNamed(g *graph.Graph, outputs []Port, names []string) (found []*graph.Value, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	all := slices.Concat(g.Inputs, g.Outputs)
	for _, n := range g.Nodes() {
		all = append(append(all, n.In...), n.Out...)
	}
	named := map[string]*graph.Value{}
	for _, v := range slices.Backward(all) {
		if v != nil && v.Name != "" {
			named[v.Name] = v
		}
	}
	for i, output := range outputs {
		named[output.Name] = g.Outputs[i]
	}
	for _, name := range names {
		if named[name] == nil {
			nearest := lists.Nearest(name, slices.Collect(maps.Keys(named)))
			return nil, fmt.Errorf("no value that the outputs depend on is named %q; the nearest names are %q", name, nearest)
		}
		found = append(found, named[name])
	}
	return found, nil
}
