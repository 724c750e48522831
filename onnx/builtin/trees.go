package builtin

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

// treeTests has the modes of nodes, in the order of [ml.Test].
var treeTests = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"}

// treeColumn returns a list attribute that must have count elements.
func treeColumn(n *onnx.Node, name string, count int) []int64 {
	values := n.Int64s(name)
	if count >= 0 && len(values) != count && (len(values) > 0 || name != nanColumn) {
		n.Failf("attribute %q has %d elements, want %d like those beside it", name, len(values), count)
	}
	return values
}

// nanColumn may be left out.
const nanColumn = "nodes_missing_value_tracks_true"

// treeNumbers returns a list of floats, or the tensor that stands for it. With a count, it must have that many.
func treeNumbers(n *onnx.Node, list, asTensor string, count int) []float64 {
	var values []float64
	if t := n.Tensor(asTensor); t != nil {
		values = t.Floats()
	}
	if floats := n.Floats(list); floats != nil && len(values) == 0 {
		values = tensor.Vector(floats...).Floats()
	}
	if count >= 0 && len(values) != count {
		n.Failf("attribute %q has %d elements, want %d like those beside it", cmp.Or(list, asTensor), len(values), count)
	}
	return values
}

// treeIndex narrows an index, so that one out of range stays so.
func treeIndex(i int64) int32 { return int32(min(max(i, math.MinInt32), math.MaxInt32-1)) }

func applyTrees(n *onnx.Node, op ml.TreeEnsemble, x *graph.Value) *graph.Value {
	n.Ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
	for _, node := range op.Nodes {
		if node.Test != ml.Leaf {
			op.Features = max(op.Features, int(node.Feature)+1)
		}
	}
	if op.Targets < 1 || op.Targets > maxColumns || op.Features > maxColumns {
		n.Failf("the trees have %d targets and read %d features, want 1 to %d", op.Targets, op.Features, maxColumns)
	}
	if !x.DType.IsFloat() {
		x = n.Cast(x, tensor.Float32)
	}
	return n.Apply(op, asRows(n, x))
}

// importTreeEnsemble reads the form of opset 5, which lists splits and leaves apart.
func importTreeEnsemble(n *onnx.Node, x *graph.Value) *graph.Value {
	features, targets := treeColumn(n, "nodes_featureids", -1), treeColumn(n, "leaf_targetids", -1)
	splits := len(features)
	modes, thresholds := treeNumbers(n, "", "nodes_modes", splits), treeNumbers(n, "", "nodes_splits", splits)
	weights, members := treeNumbers(n, "", "leaf_weights", len(targets)), treeNumbers(n, "", "membership_values", -1)
	nan := treeColumn(n, nanColumn, splits)
	children := func(side string) func(int) int32 {
		ids, isLeaf := treeColumn(n, "nodes_"+side+"nodeids", splits), treeColumn(n, "nodes_"+side+"leafs", splits)
		return func(i int) int32 {
			first, count := 0, splits
			if isLeaf[i] != 0 {
				first, count = splits, len(targets)
			}
			if ids[i] < 0 || ids[i] >= int64(count) {
				n.Failf("tree node %d leads to %d, want one of %d splits or one of %d leaves", i, ids[i], splits, len(targets))
			}
			return int32(first) + int32(ids[i])
		}
	}
	ifTrue, ifFalse := children("true"), children("false")
	aggregate, transform := n.Int("aggregate_function", 1), postTransform(n.Int("post_transform", 0))
	if aggregate < 0 || aggregate > 3 || transform < transformNone || transform > transformProbit {
		n.Failf("the aggregate function is %d and the post transform %d, want 0 to 3 and 0 to 4", aggregate, transform)
	}
	if n.Err() != nil {
		return x
	}
	op := ml.TreeEnsemble{Aggregate: []ml.Aggregate{ml.Average, ml.Sum, ml.Min, ml.Max}[aggregate], Members: map[int32][]float64{}}
	for i, mode := range modes {
		node := ml.Node{Test: ml.Test(mode), Feature: treeIndex(features[i]), Threshold: thresholds[i], True: ifTrue(i), False: ifFalse(i)}
		node.NaNIsTrue = len(nan) > 0 && nan[i] != 0
		if mode < 0 || mode > float64(ml.Member) || node.Test == ml.Member && len(members) == 0 {
			n.Failf("tree node %d has mode %v, want 0 to 5, or 6 and a set in membership_values", i, mode)
		} else if node.Test == ml.Member {
			end := slices.IndexFunc(members, math.IsNaN)
			if end < 0 {
				end = len(members)
			}
			op.Members[int32(i)], members = members[:end], members[min(end+1, len(members)):]
		}
		op.Nodes = append(op.Nodes, node)
	}
	for i, target := range targets {
		op.Nodes = append(op.Nodes, ml.Node{Test: ml.Leaf})
		op.Votes = append(op.Votes, ml.Vote{Node: int32(splits + i), Target: treeIndex(target), Weight: weights[i]})
		op.Targets = max(op.Targets, int(treeIndex(target))+1)
	}
	for _, root := range treeColumn(n, "tree_roots", -1) {
		if root >= int64(splits) {
			n.Failf("a tree starts at node %d, want one of %d splits", root, splits)
		}
		op.Roots = append(op.Roots, treeIndex(root))
	}
	op.Targets = n.Int("n_targets", op.Targets)
	return transform.apply(n, applyTrees(n, op, x))
}

// nodeFinder finds nodes by their ids in the older form of trees.
type nodeFinder struct {
	trees, nodes []int64
	// Files nearly always list each tree's nodes together, with ids that count from 0.
	starts map[int64]int
	// Only if they do not is every node in a map.
	all map[[2]int64]int
}

func newNodeFinder(n *onnx.Node, trees, nodes []int64) *nodeFinder {
	f, regular := &nodeFinder{trees: trees, nodes: nodes, starts: map[int64]int{}}, true
	for i, tree := range trees {
		if i > 0 && tree == trees[i-1] {
			regular = regular && nodes[i] == nodes[i-1]+1
		} else if _, seen := f.starts[tree]; seen {
			regular = false
		} else {
			f.starts[tree], regular = i, regular && nodes[i] == 0
		}
	}
	if !regular {
		f.all = make(map[[2]int64]int, len(trees))
		for i, tree := range trees {
			f.all[[2]int64{tree, nodes[i]}] = i
			if len(f.all) <= i {
				n.Failf("tree %d has two nodes with id %d, want one", tree, nodes[i])
			}
		}
	}
	return f
}

// find returns the index of a node. It is quickest if near is that of another in its tree.
func (f *nodeFinder) find(n *onnx.Node, tree, node int64, near int32) int32 {
	var at int64
	switch {
	case f.all != nil:
		at = int64(f.all[[2]int64{tree, node}])
	case f.trees[near] == tree:
		at = int64(near) - f.nodes[near] + node
	default:
		at = int64(f.starts[tree]) + node
	}
	if at < 0 || at >= int64(len(f.trees)) || f.trees[at] != tree || f.nodes[at] != node {
		n.Failf("tree %d has no node %d, which a branch or a vote names", tree, node)
		return 0
	}
	return int32(at)
}

// readTrees reads the older form, whose votes' attributes start with prefix.
func readTrees(n *onnx.Node, prefix string) (op ml.TreeEnsemble) {
	trees, targets := treeColumn(n, "nodes_treeids", -1), treeColumn(n, prefix+"ids", -1)
	count := len(trees)
	ids, features, nan := treeColumn(n, "nodes_nodeids", count), treeColumn(n, "nodes_featureids", count), treeColumn(n, nanColumn, count)
	ifTrue, ifFalse := treeColumn(n, "nodes_truenodeids", count), treeColumn(n, "nodes_falsenodeids", count)
	thresholds, modes := treeNumbers(n, "nodes_values", "nodes_values_as_tensor", count), n.Texts("nodes_modes")
	voteTrees, voteNodes := treeColumn(n, prefix+"treeids", len(targets)), treeColumn(n, prefix+"nodeids", len(targets))
	weights := treeNumbers(n, prefix+"weights", prefix+"weights_as_tensor", len(targets))
	if count == 0 || len(modes) != count {
		n.Failf("the trees have %d nodes, want at least one, and one of nodes_modes for each", count)
	}
	if n.Err() != nil {
		return op
	}
	finder := newNodeFinder(n, trees, ids)
	op.Nodes, op.Votes = make([]ml.Node, count), make([]ml.Vote, len(targets))
	for i, mode := range modes {
		node := &op.Nodes[i]
		node.Test = ml.Leaf
		if mode == treeTests[ml.Leaf] {
			continue
		}
		node.Test = ml.Test(slices.Index(treeTests, mode))
		if node.Test >= ml.Member {
			n.Failf("tree node %d has mode %q, want LEAF or one such as BRANCH_LEQ", i, mode)
		}
		node.Feature, node.Threshold, node.NaNIsTrue = treeIndex(features[i]), thresholds[i], len(nan) > 0 && nan[i] != 0
		node.True, node.False = finder.find(n, trees[i], ifTrue[i], int32(i)), finder.find(n, trees[i], ifFalse[i], int32(i))
	}
	for _, start := range finder.starts {
		op.Roots = append(op.Roots, int32(start))
	}
	slices.Sort(op.Roots)
	var at int32
	for i, target := range targets {
		at = finder.find(n, voteTrees[i], voteNodes[i], at)
		op.Votes[i] = ml.Vote{Node: at, Target: treeIndex(target), Weight: weights[i]}
	}
	return op
}

func addBaseValues(n *onnx.Node, scores *graph.Value, base []float64) *graph.Value {
	if len(base) == 0 {
		return scores
	}
	return n.Apply(operator.Add{}, scores, perFeature(n, scores, tensor.Vector(base...)))
}

func baseValues(n *onnx.Node) []float64 {
	return treeNumbers(n, "base_values", "base_values_as_tensor", -1)
}

func importTreeRegressor(n *onnx.Node, x *graph.Value) *graph.Value {
	op := readTrees(n, "target_")
	op.Targets, op.Aggregate = n.Int("n_targets", 1), ml.Aggregate(choice(n, "aggregate_function", "SUM", "AVERAGE", "MIN", "MAX"))
	return n.Cast(regressorTransform(n, addBaseValues(n, applyTrees(n, op, x), baseValues(n))), tensor.Float32)
}

func importTreeClassifier(n *onnx.Node) {
	op, labels := readTrees(n, "class_"), oneList(n, "classlabels_strings", "classlabels_int64s")
	base, transform := baseValues(n), readTransform(n)
	if !n.Need(1) {
		return
	}
	voted, isProbability := [2]bool{}, transform == transformNone || transform == transformProbit
	for _, v := range op.Votes {
		voted[v.Target&1], isProbability = true, isProbability && v.Weight >= 0
	}
	op.Targets = labels.Len()
	if op.Targets != 2 || voted[0] == voted[1] {
		scores := addBaseValues(n, applyTrees(n, op, n.In[0]), base)
		returnClasses(n, labels, bestClass(n, scores), transform.apply(n, scores))
		return
	}
	// Where all votes are for one of two classes, whichever it is, they score the second.
	op.Targets = 1
	if len(base) == 2 {
		base = base[op.Votes[0].Target&1:][:1]
	}
	for i := range op.Votes {
		op.Votes[i].Target &^= 1
	}
	second := addBaseValues(n, applyTrees(n, op, n.In[0]), base)
	returnClasses(n, labels, bestOfTwo(n, second, isProbability), transform.apply(n, bothClasses(n, second, isProbability)))
}
