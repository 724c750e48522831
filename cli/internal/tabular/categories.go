package tabular

import (
	"slices"
	"strconv"

	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/cli/internal/table"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/ml"
)

// categoriesOf gives the columns that reach an encoder the values that it knows, and those that are replaced or dropped on the way.
func categoriesOf(g *graph.Graph, layouts map[string]table.Layout) map[table.Column]*table.Categories {
	found := map[table.Column]*table.Categories{}
	t := newTracer(g, layouts)
	nodes := g.Nodes()
	for _, n := range nodes {
		if c := encoderOf(n); c != nil {
			for _, column := range t.columnsOf(n.In[0]) {
				found[column] = union(found[column], c)
			}
		}
	}
	for _, n := range nodes {
		if len(found) == 0 {
			break
		}
		x, spared := sparedBy(n)
		if len(spared) == 0 {
			continue
		}
		for _, column := range t.columnsOf(x) {
			if found[column] != nil {
				found[column] = union(found[column], &table.Categories{Known: spared, Others: table.Tolerated})
			}
		}
	}
	return found
}

// sparedBy returns the elements of x that a node keeps from any encoder.
func sparedBy(n *graph.Node) (x *graph.Value, spared []string) {
	switch op := n.Op.(type) {
	case operator.Where:
		return imputerOf(n)
	case operator.StringNormalizer:
		return n.In[0], op.StopWords
	}
	return nil, nil
}

func union(a, b *table.Categories) *table.Categories {
	if a == nil {
		return b
	}
	return &table.Categories{Known: distinct(slices.Concat(a.Known, b.Known)), Others: min(a.Others, b.Others)}
}

// distinct keeps the order, which is the model's own.
func distinct(texts []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(texts, func(text string) bool {
		again := seen[text]
		seen[text] = true
		return again
	})
}

// encoderOf returns what a node knows of its first input, or nil if it is no encoder.
func encoderOf(n *graph.Node) *table.Categories {
	const mostListed = 1 << 16
	switch op := n.Op.(type) {
	case ml.Lookup:
		c := &table.Categories{Known: distinct(literal.Texts(op.Keys)), Others: table.Tolerated}
		if op.Strict {
			c.Others = table.Fails
		}
		if reader := n.Out[0].SoleReader(); reader != nil && is[operator.Gather](reader) { // a LabelEncoder's values
			if op.Keys.Len() < 2 {
				return nil // it only tests for one value
			}
			if !choseDefault(reader.In[0]) {
				c.Others = table.Misread
			}
		}
		return c
	case operator.OneHot:
		depth, known := n.In[1].Ints()
		if !known || len(depth) != 1 || depth[0] > mostListed {
			return nil
		}
		c := &table.Categories{Others: table.Tolerated}
		for i := range depth[0] {
			c.Known = append(c.Known, strconv.Itoa(i))
		}
		return c
	}
	return nil
}

// choseDefault reports whether a LabelEncoder's last value, which unknown keys get, is not the one that ONNX gives any.
func choseDefault(values *graph.Value) bool {
	t := constantOf(values)
	if t == nil || t.Len() == 0 {
		return false
	}
	texts := literal.Texts(t)
	return !slices.Contains([]string{"-1", "-0", "_Unused"}, texts[len(texts)-1])
}

// imputerOf returns the value in which a Where replaces some elements, and those. It gives nil for any other Where.
func imputerOf(where *graph.Node) (x *graph.Value, replaced []string) {
	x = where.In[2]
	test := uncast(where.In[0]).Producer
	if test != nil && is[operator.Gather](test) {
		test = test.In[1].Producer
	}
	if test == nil || len(test.In) == 0 || uncast(test.In[0]) != uncast(x) {
		return nil, nil
	}
	switch op := test.Op.(type) {
	case operator.IsNaN:
		return x, []string{"NaN"}
	case ml.Lookup:
		return x, literal.Texts(op.Keys)
	case operator.Equal:
		if t := constantOf(test.In[1]); t != nil {
			return x, literal.Texts(t)
		}
	}
	return nil, nil
}

func uncast(v *graph.Value) *graph.Value {
	for v.Producer != nil && is[operator.Cast](v.Producer) {
		v = v.Producer.In[0]
	}
	return v
}

func is[Op operator.Operator](n *graph.Node) bool {
	_, ok := n.Op.(Op)
	return ok
}
