package ml

import (
	"fmt"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// TreeEnsemble sends each row of x [N features] down every tree, and aggregates
// the votes of the leaves that it reaches into y [N Targets]. A target with no vote is 0.
//
// Input: x. Output: y.
type TreeEnsemble struct {
	Roots     []int32 // these, like all references to a node, are indices of Nodes
	Nodes     []Node
	Votes     []Vote
	Members   map[int32][]float64 // the set of each node whose test is Member
	Features  int                 // more than any node's Feature
	Targets   int
	Aggregate Aggregate
}

// Node is a leaf, or a test of one feature that leads to one of two nodes.
type Node struct {
	Threshold   float64
	Feature     int32
	True, False int32
	Test        Test
	NaNIsTrue   bool // the result of the test, whichever it is, for a feature that is NaN
}

// Test is how a [Node] compares its feature, on the left, with its threshold.
type Test uint8

// The tests, numbered as in ONNX as far as Member.
const (
	LessOrEqual Test = iota
	Less
	GreaterOrEqual
	Greater
	Equal
	NotEqual
	Member
	Leaf
)

// Vote is what a leaf gives to one target.
type Vote struct {
	Node, Target int32
	Weight       float64
}

// Aggregate is how the votes for one target are combined.
type Aggregate uint8

// The aggregates. Average is the sum divided by the number of trees.
const (
	Sum Aggregate = iota
	Average
	Min
	Max
)

// Signature implements [operator.Operator].
func (TreeEnsemble) Signature() operator.Signature { return "x:T -> y:T" }

// Infer implements [operator.Operator]. It does not look at the trees: see [TreeEnsemble.Check].
func (op TreeEnsemble) Infer(in []operator.Info) ([]operator.Info, error) {
	x := in[0]
	if x.Rank() != 2 {
		return nil, fmt.Errorf("the input is %v, want dims [rows features]", x)
	}
	if features, ok := x.Shape[1].Int(); ok && features < op.Features {
		return nil, fmt.Errorf("the input %v has %d features, but the trees read %d", x, features, op.Features)
	}
	return []operator.Info{operator.Tensor(x.DType, x.Shape[0], tensor.Fixed(op.Targets))}, nil
}

// InputAxes implements [operator.Separable].
func (TreeEnsemble) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	return out.Batch(in[0])
}

// Check returns an error unless every index is in range and every path ends at
// a leaf. It takes time in proportion to the trees, so a kernel calls it once.
func (op TreeEnsemble) Check() error {
	outside := func(i int32, count int) bool { return i < 0 || int(i) >= count }
	if op.Aggregate > Max {
		return fmt.Errorf("the aggregate is %d, want Sum, Average, Min or Max", op.Aggregate)
	}
	for tree, root := range op.Roots {
		if outside(root, len(op.Nodes)) {
			return fmt.Errorf("tree %d starts at node %d, want one of the %d nodes", tree, root, len(op.Nodes))
		}
	}
	for i, n := range op.Nodes {
		switch {
		case n.Test == Leaf:
		case n.Test > Leaf:
			return fmt.Errorf("tree node %d has test %d, want at most %d", i, n.Test, Leaf)
		case outside(n.Feature, op.Features):
			return fmt.Errorf("tree node %d reads feature %d, want one of %d features", i, n.Feature, op.Features)
		case outside(n.True, len(op.Nodes)) || outside(n.False, len(op.Nodes)):
			return fmt.Errorf("tree node %d leads to nodes %d and %d, want two of the %d nodes", i, n.True, n.False, len(op.Nodes))
		}
	}
	for _, v := range op.Votes {
		if outside(v.Node, len(op.Nodes)) || outside(v.Target, op.Targets) {
			return fmt.Errorf("tree node %d votes for target %d, want one of %d nodes and one of %d targets",
				v.Node, v.Target, len(op.Nodes), op.Targets)
		}
	}
	return op.checkAcyclic()
}

// checkAcyclic removes nodes that have no parent left, which a cycle outlasts.
func (op TreeEnsemble) checkAcyclic() error {
	parents := make([]int32, len(op.Nodes))
	for _, n := range op.Nodes {
		if n.Test != Leaf {
			parents[n.True]++
			parents[n.False]++
		}
	}
	var free []int32
	for i, count := range parents {
		if count == 0 {
			free = append(free, int32(i))
		}
	}
	for len(free) > 0 {
		n := &op.Nodes[free[len(free)-1]]
		free = free[:len(free)-1]
		if n.Test == Leaf {
			continue
		}
		for _, child := range [2]int32{n.True, n.False} {
			parents[child]--
			if parents[child] == 0 {
				free = append(free, child)
			}
		}
	}
	for i, count := range parents {
		if count > 0 {
			return fmt.Errorf("tree node %d lies on or below a cycle, want every path to end at a leaf", i)
		}
	}
	return nil
}
