package tabular

import (
	"context"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/table"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

// tracer finds where a table's cells go. It gives each input the numbers of its
// columns, and runs the operators that only move elements on those.
type tracer struct {
	columns []table.Column                  // by number, from 1
	numbers map[*graph.Value]*tensor.Tensor // 0 for an element that is no cell; nil if the value has none
}

func newTracer(g *graph.Graph, layouts map[string]table.Layout) *tracer {
	t := &tracer{numbers: map[*graph.Value]*tensor.Tensor{}}
	for _, v := range g.Inputs {
		layout, fed := layouts[v.Name]
		if !fed {
			continue
		}
		t.numbers[v] = tensor.New(tensor.Int64, layout.Dims...)
		elements, _ := tensor.Data[int64](t.numbers[v])
		for i := range elements {
			elements[i] = int64(len(t.columns) + i%layout.Columns + 1)
		}
		for i := range layout.Columns {
			t.columns = append(t.columns, table.Column{Input: v.Name, Index: i})
		}
	}
	return t
}

// columnsOf returns those whose cells a value holds as they are.
func (t *tracer) columnsOf(v *graph.Value) (columns []table.Column) {
	numbers := t.trace(v)
	if numbers == nil {
		return nil
	}
	for _, number := range slices.Compact(slices.Sorted(slices.Values(numbers.Ints()))) {
		if number > 0 {
			columns = append(columns, t.columns[number-1])
		}
	}
	return columns
}

func (t *tracer) trace(v *graph.Value) *tensor.Tensor {
	numbers, done := t.numbers[v]
	if !done && v.Producer != nil {
		numbers = t.follow(v.Producer, v)
		t.numbers[v] = numbers
	}
	return numbers
}

func (t *tracer) follow(n *graph.Node, out *graph.Value) *tensor.Tensor {
	switch n.Op.(type) {
	case operator.Identity, operator.Cast:
		if out.DType != tensor.Bool {
			return t.trace(n.In[0])
		}
	case operator.StringNormalizer: // a cell that matches a category but for case has become it
		return t.trace(n.In[0])
	case ml.MapEntries:
		if out == n.Out[0] {
			return t.trace(n.In[0])
		}
	case operator.Where:
		if x, _ := imputerOf(n); x != nil {
			return t.trace(x)
		}
	case operator.Concat:
		return evaluate(out, func(i int) *tensor.Tensor {
			if numbers := t.trace(n.In[i]); numbers != nil {
				return numbers
			}
			return tensor.New(tensor.Int64, oneRow(n.In[i])...)
		})
	case operator.Gather, operator.GatherElements, operator.Slice, operator.Split, operator.Transpose,
		operator.Reshape, operator.Flatten, operator.Squeeze, operator.Unsqueeze:
		return evaluate(out, func(i int) *tensor.Tensor {
			if i == 0 {
				return t.trace(n.In[0])
			}
			return constantOf(n.In[i])
		})
	}
	return nil
}

// oneRow returns a value's dims, with 1 for those that are open.
func oneRow(v *graph.Value) []int { return lists.Map(v.Shape, atOneRow) }

func atOneRow(d tensor.Dim) int {
	if n, known := d.Eval(func(string) (int, bool) { return 1, true }); known {
		return n
	}
	return 1
}

// constantOf returns a value that depends on no cell, or nil. A shape is that of one row.
func constantOf(v *graph.Value) *tensor.Tensor {
	switch {
	case v.Const != nil || v.Producer == nil:
		return v.Const
	case v.Values != nil && !slices.ContainsFunc(v.Values, tensor.Dim.IsUnknown):
		elements := lists.Convert[int64](lists.Map(v.Values, atOneRow))
		t, _ := tensor.Cast(tensor.Of(elements, oneRow(v)...), v.DType) // nil if it fails
		return t
	}
	switch v.Producer.Op.(type) {
	case operator.Cast, operator.Concat, operator.Reshape, operator.Identity:
		return evaluate(v, func(i int) *tensor.Tensor { return constantOf(v.Producer.In[i]) })
	}
	return nil
}

// evaluate runs the node that gives a value on other inputs. It returns nil if one of those is nil, or they do not suit it.
func evaluate(v *graph.Value, input func(i int) *tensor.Tensor) *tensor.Tensor {
	n := v.Producer
	b := graph.NewBuilder(new(graph.Graph))
	in := make([]*graph.Value, len(n.In))
	for i := range in {
		if n.In[i] == nil {
			continue
		}
		t := input(i)
		if t == nil {
			return nil
		}
		in[i] = b.Constant(t)
	}
	twin := b.Add(n.Op, in...)
	if b.Err() != nil {
		return nil
	}
	b.Output(twin.Out[slices.Index(n.Out, v)])
	model, err := tenon.OpenGraph(b.Graph, tenon.Threads(1))
	if err != nil {
		return nil
	}
	defer model.Close()
	out, _ := model.Run(context.Background(), nil) // with an error there is no result
	result, _ := out[model.Outputs()[0].Name].(*tensor.Tensor)
	return result
}
