package forest_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

// stump gives 1 if the test holds, and otherwise 2.
func stump(test ml.Test, threshold float64, change func(*ml.TreeEnsemble)) ml.TreeEnsemble {
	op := ml.TreeEnsemble{
		Roots: []int32{0}, Features: 1, Targets: 1,
		Nodes: []ml.Node{{Test: test, Threshold: threshold, True: 1, False: 2}, {Test: ml.Leaf}, {Test: ml.Leaf}},
		Votes: []ml.Vote{{Node: 1, Weight: 1}, {Node: 2, Weight: 2}},
	}
	if change != nil {
		change(&op)
	}
	return op
}

func TestStumps(t *testing.T) {
	column := func(values ...float32) []tensor.Value {
		return testkit.Values(testkit.F32(len(values), 1).Of(values...))
	}
	nan := float32(math.NaN())
	testkit.Run(t, []testkit.Case{
		{Name: "a float32 is compared with the exact threshold", Op: stump(ml.LessOrEqual, 0.1, nil), In: column(0.1, 0.099999994), Want: column(2, 1)},
		{Name: "both zeros are equal", Op: stump(ml.Less, 0, nil), In: column(float32(math.Copysign(0, -1)), -1e-45), Want: column(2, 1)},
		{Name: "NaN follows the flag, not the comparison", Op: stump(ml.NotEqual, 3, nil), In: column(nan, 3, 4), Want: column(2, 2, 1)},
		{Name: "a target with no vote is 0", Op: stump(ml.Less, 0, func(op *ml.TreeEnsemble) { op.Aggregate, op.Votes = ml.Min, op.Votes[:1] }),
			In: column(-1, 1), Want: column(1, 0)},
		{Name: "a cycle", Op: stump(ml.Less, 0, func(op *ml.TreeEnsemble) { op.Nodes[0].False = 0 }), In: column(1), Err: "cycle"},
		{Name: "a missing child", Op: stump(ml.Less, 0, func(op *ml.TreeEnsemble) { op.Nodes[0].True = 3 }), In: column(1), Err: "leads to nodes 3 and 2"},
		{Name: "a missing root", Op: stump(ml.Less, 0, func(op *ml.TreeEnsemble) { op.Roots[0] = -1 }), In: column(1), Err: "starts at node -1"},
		{Name: "a missing target", Op: stump(ml.Less, 0, func(op *ml.TreeEnsemble) { op.Votes[0].Target = 1 }), In: column(1), Err: "target 1"},
		{Name: "a missing feature", Op: stump(ml.Less, 0, func(op *ml.TreeEnsemble) { op.Nodes[0].Feature = 1 }), In: column(1), Err: "feature 1"},
		{Name: "narrow rows", Op: stump(ml.Less, 0, func(op *ml.TreeEnsemble) { op.Features = 2 }), In: column(1), Err: "the trees read 2"},
	})
}

// grower makes random trees, whose thresholds the features often equal.
type grower struct {
	*rand.Rand
	ml.TreeEnsemble
	tests []ml.Test
}

func (g *grower) number() float64 {
	if special := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), 0.1}; g.IntN(10) == 0 {
		return special[g.IntN(len(special))]
	}
	return float64(g.IntN(700)-350) / 4
}

func (g *grower) grow(leaves int) int32 {
	at := int32(len(g.Nodes))
	g.Nodes = append(g.Nodes, ml.Node{Test: ml.Leaf})
	if leaves == 1 {
		for _, target := range g.Perm(g.Targets)[:1+g.IntN(g.Targets)] {
			g.Votes = append(g.Votes, ml.Vote{Node: at, Target: int32(target), Weight: float64(g.IntN(99) - 49)})
		}
		return at
	}
	n := ml.Node{Test: g.tests[g.IntN(len(g.tests))], Feature: g.Int32N(int32(g.Features)), Threshold: g.number(), NaNIsTrue: g.IntN(2) == 0}
	for i := g.IntN(4); n.Test == ml.Member && i > 0; i-- {
		g.Members[at] = append(g.Members[at], g.number())
	}
	left := 1 + g.IntN(leaves-1)
	n.True, n.False = g.grow(left), g.grow(leaves-left)
	g.Nodes[at] = n
	return at
}

func leafOf(op *ml.TreeEnsemble, at int32, row []float64) int32 {
	for n := op.Nodes[at]; n.Test != ml.Leaf; n = op.Nodes[at] {
		x, t := row[n.Feature], n.Threshold
		holds := [...]bool{x <= t, x < t, x >= t, x > t, x == t, x != t, slices.Contains(op.Members[at], x)}[n.Test]
		at = n.False
		if holds && !math.IsNaN(x) || n.NaNIsTrue && math.IsNaN(x) {
			at = n.True
		}
	}
	return at
}

func plainScores(op *ml.TreeEnsemble, x []float64, width int) (y []float64) {
	byLeaf := map[int32][]ml.Vote{}
	for _, v := range op.Votes {
		byLeaf[v.Node] = append(byLeaf[v.Node], v)
	}
	for row := range slices.Chunk(x, width) {
		cast := make([][]float64, op.Targets)
		for _, root := range op.Roots {
			for _, v := range byLeaf[leafOf(op, root, row)] {
				cast[v.Target] = append(cast[v.Target], v.Weight)
			}
		}
		for _, weights := range cast {
			sum := 0.0
			for _, w := range weights {
				sum += w
			}
			y = append(y, [...]float64{sum, sum / float64(len(op.Roots)), slices.Min(weights), slices.Max(weights)}[op.Aggregate])
		}
	}
	return y
}

func TestEqualsPlainTraversal(t *testing.T) {
	ordered := []ml.Test{ml.LessOrEqual, ml.Less, ml.GreaterOrEqual, ml.Greater}
	all := append([]ml.Test{ml.Equal, ml.NotEqual, ml.Member}, ordered...)
	simdtest.Levels(t, func(t *testing.T) {
		for seed, c := range []struct {
			rows, leaves, targets int
			tests                 []ml.Test
			aggregate             ml.Aggregate
			dtype                 tensor.DType
		}{
			{1, 40, 1, all, ml.Sum, tensor.Float32},
			{300, 64, 1, ordered, ml.Sum, tensor.Float32},
			{256, 256, 3, ordered, ml.Average, tensor.Float32},
			{250, 12, 2, all, ml.Sum, tensor.Float32},
			{250, 60, 1, []ml.Test{ml.Equal, ml.LessOrEqual, ml.Greater, ml.Less}, ml.Sum, tensor.Float32},
			{130, 400, 2, all, ml.Sum, tensor.Float32},
			{130, 9, 2, all, ml.Min, tensor.Float32},
			{70, 9, 3, all, ml.Max, tensor.Float64},
		} {
			t.Run(fmt.Sprint(c), func(t *testing.T) {
				const width = 3
				g := grower{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), tests: c.tests}
				g.TreeEnsemble = ml.TreeEnsemble{Features: width - 1, Targets: c.targets, Aggregate: c.aggregate, Members: map[int32][]float64{}}
				g.Roots = []int32{g.grow(1), g.grow(c.leaves)}
				for range 99 {
					g.Roots = append(g.Roots, g.grow(1+g.IntN(c.leaves)))
				}
				numbers := make([]float64, c.rows*width)
				for i := range numbers {
					numbers[i] = g.number()
				}
				x, _ := tensor.Cast(tensor.Of(numbers, c.rows, width), c.dtype)
				want, _ := tensor.Cast(tensor.Of(plainScores(&g.TreeEnsemble, x.Floats(), width), c.rows, c.targets), c.dtype)
				if diff := testkit.Diff(testkit.Eval(t, g.TreeEnsemble, x)[0], want, 1e-6); diff != "" {
					t.Error(diff)
				}
			})
		}
	})
}

func BenchmarkBoostedTrees(b *testing.B) {
	g := grower{Rand: rand.New(rand.NewPCG(1, 0)), tests: []ml.Test{ml.LessOrEqual}, TreeEnsemble: ml.TreeEnsemble{Features: 40, Targets: 1}}
	for range 300 {
		g.Roots = append(g.Roots, g.grow(63))
	}
	for _, rows := range []int{1, 7, 16, 256} {
		b.Run(fmt.Sprint(rows, " rows"), func(b *testing.B) {
			numbers := make([]float32, rows*g.Features)
			for i := range numbers {
				numbers[i] = float32(g.number())
			}
			in, out := map[string]tensor.Value{"0": tensor.Of(numbers, rows, g.Features)}, map[string]tensor.Value{}
			plan, err := testkit.Compile(testkit.Config(b, false), func(gb *graph.Builder) {
				gb.Output(gb.Apply(g.TreeEnsemble, gb.Input("", testkit.TypeOf(in["0"]))))
			})
			for err == nil && b.Loop() {
				err = plan.Run(b.Context(), in, out)
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
