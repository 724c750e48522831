package rewrite_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

func TestFormula(t *testing.T) {
	x := rewrite.Var()
	// x*2 - x is x.
	formula := rewrite.Op[operator.Sub](rewrite.Op[operator.Mul](x, rewrite.Near(2)), x)
	rule := rewrite.Formula("cancel", rewrite.Fuse, formula, func(_ *rewrite.Editor, m *rewrite.Match) *graph.Value { return m.Of(x) })
	for _, c := range []struct {
		name                  string
		factor                *tensor.Tensor
		swap, other, exported bool
		want                  string
	}{
		{name: "it matches as written", factor: tensor.Scalar[float32](2), want: "Neg"},
		{name: "commutative inputs match in either order", factor: tensor.Scalar[float32](2), swap: true, want: "Neg"},
		{name: "another constant does not match", factor: tensor.Scalar[float32](2.01), want: "Mul Sub Neg"},
		{name: "a variable is one value throughout", factor: tensor.Scalar[float32](2), other: true, want: "Mul Sub Neg"},
		{name: "an inner value that is an output stays", factor: tensor.Scalar[float32](2), exported: true, want: "Mul Sub Neg"},
		{name: "a constant that adds axes stays", factor: tensor.Of([]float32{2}, 1, 1), want: "Mul Sub Neg"},
	} {
		b := graph.NewBuilder(new(graph.Graph))
		vector := operator.Tensor(tensor.Float32, tensor.Fixed(3))
		in := b.Input("x", vector)
		operands := []*graph.Value{in, b.Constant(c.factor)}
		if c.swap {
			operands[0], operands[1] = operands[1], operands[0]
		}
		if c.other {
			in = b.Input("y", vector)
		}
		product := b.Apply(operator.Mul{}, operands...)
		b.Output(b.Apply(operator.Neg{}, b.Apply(operator.Sub{}, product, in)))
		if c.exported {
			b.Output(product)
		}
		rewrite.New([]rewrite.Rule{rule}, nil).Run(b.Graph)
		var got []string
		for _, n := range b.Graph.Nodes() {
			got = append(got, operator.Name(n.Op))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}

func TestARuleThatDeclinesLeavesNoReaderAndSaysWhy(t *testing.T) {
	b := graph.NewBuilder(new(graph.Graph))
	b.Name = "n"
	x := b.Input("x", operator.Tensor(tensor.Float32))
	b.Output(b.Apply(operator.Neg{}, x))
	r := rewrite.New([]rewrite.Rule{rewrite.On("shy", rewrite.Fuse, func(e *rewrite.Editor, n *graph.Node, _ operator.Neg) {
		e.Apply(operator.Abs{}, n.In[0])
		e.Decline("not today")
	})}, nil)
	r.Run(b.Graph)
	if reason := r.Report.Declined[`shy at node "n" (Neg)`]; len(x.Readers()) != 1 || reason != "not today" {
		t.Errorf("x has %d readers, and the report is %v", len(x.Readers()), r.Report)
	}
}

func TestOnlyASharedValueMayBeNeededOutsideItsFormula(t *testing.T) {
	b := graph.NewBuilder(new(graph.Graph))
	inner := b.Apply(operator.Neg{}, b.Input("x", operator.Tensor(tensor.Float32)))
	outer := b.Apply(operator.Abs{}, inner)
	b.Output(inner, outer)
	negation := func() *rewrite.Pattern { return rewrite.Op[operator.Neg](rewrite.Var()) }
	if rewrite.Op[operator.Abs](negation()).Match(outer) != nil {
		t.Error("a formula matched although its inner value is an output")
	}
	if rewrite.Op[operator.Abs](negation().Shared()).Match(outer) == nil {
		t.Error("a formula did not match although its inner value is shared")
	}
}
