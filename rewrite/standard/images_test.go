package standard_test

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestImageLayersAbsorbTheirNeighbours(t *testing.T) {
	ints, random := tensor.Vector[int64], testkit.Random
	add, mul, relu, reshape := operator.Add{}, operator.Mul{}, operator.Relu{}, operator.Reshape{}
	conv := func(x any) term {
		first := term{operator.Transpose{Perm: []int{0, 3, 1, 2}}, x}
		return term{operator.Transpose{Perm: []int{0, 2, 3, 1}}, term{operator.Conv{Group: 1}, first, random(1, 8, 6, 3, 3)}}
	}
	groups := func(dims ...int64) term {
		norm := term{operator.GroupNorm{Epsilon: 1e-5}, term{reshape, "x", ints(dims...)}, random(1, int(dims[1])), random(2, int(dims[1]))}
		return term{reshape, norm, ints(2, 6, 6, 6)}
	}
	for _, c := range []struct {
		name     string
		formula  term
		absorbed bool // one step is left, besides views
	}{
		{"channels last", term{relu, term{add, random(2, 8), term{mul, conv(term{operator.Pad{}, "x", ints(0, 0, 1, 0, 0, 2, 1, 0)}), random(3, 8)}}}, true},
		{"a factor for each column", term{mul, conv("x"), random(3, 4, 1)}, false},
		{"padded channels", term{operator.Transpose{Perm: []int{0, 3, 1, 2}}, conv(term{operator.Pad{}, "x", ints(0, 0, 0, 1, 0, 0, 0, -1)})}, false},
		{"groups", term{relu, term{add, term{mul, groups(2, 3, -1), random(3, 6, 1, 1)}, random(4, 6, 1, 1)}}, true},
		{"groups that split a channel", term{mul, groups(2, 4, -1), random(3, 6, 1, 1)}, false},
		{"groups across the batch", term{mul, groups(1, 3, -1), random(3, 6, 1, 1)}, false},
		{"a factor for each column of groups", term{mul, groups(2, 3, -1), random(3, 6)}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := random(5, 2, 6, 6, 6)
			steps := testkit.SameRewritten(t, func(b *graph.Builder) { b.Output(c.formula.build(b, b.Input("0", testkit.TypeOf(in)))) }, in)
			steps = slices.DeleteFunc(steps, func(s string) bool { return s == "Reshape" })
			if (len(steps) == 1) != c.absorbed {
				t.Errorf("got %v, want one step: %v", steps, c.absorbed)
			}
		})
	}
}
