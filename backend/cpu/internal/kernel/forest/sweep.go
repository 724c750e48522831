package forest

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/ml"
)

const (
	// With fewer than minSweptRows rows, a sweep leaves too many lanes empty to win.
	minSweptRows = 8
	maxLeaves    = 256
	// maxSweptWidth bounds the features and the targets, each of which has a column of scratch.
	maxSweptWidth = 1 << 12
)

// sweeper is an ensemble in the form that is swept.
type sweeper struct {
	*forest[float32, uint32]
	columns []column
	trees   []sweptTree
	weights []float32
	// What a sweep of a block and a walk of one row take, in nanoseconds.
	blockTime, rowTime float64
}

type sweptTree struct {
	simd.Tree
	leaves  int
	ballots []ballot
}

// ballot is what each leaf of a tree gives to one target.
type ballot struct{ target, weights int }

// newSweeper returns nil unless the votes are summed and every tree is small.
func newSweeper(t *forest[float32, uint32]) *sweeper {
	if t.aggregate == ml.Min || t.aggregate == ml.Max || max(t.features, t.targets) > maxSweptWidth || simd.Current() == simd.Portable {
		return nil
	}
	s := &sweeper{forest: t, trees: make([]sweptTree, len(t.roots))}
	for i, root := range t.roots {
		s.trees[i].leaves = s.countLeaves(root, maxLeaves)
		if s.trees[i].leaves > maxLeaves {
			return nil
		}
	}
	var ranges []binRange
	s.columns, ranges = binFeatures(t)
	if len(s.columns) > maxSweptWidth {
		return nil
	}
	s.weights = make([]float32, 0, t.leaves+maxLeaves)
	vectors := float64(simd.TreeRows / 4 / simd.Current().Lanes())
	for i, root := range t.roots {
		tree := &s.trees[i]
		tree.Tree = simd.NewTree(tree.leaves)
		depth, ok := s.flatten(tree, ranges, root, 0)
		if !ok {
			return nil
		}
		s.blockTime += vectors * float64(tree.leaves+12*len(tree.ballots)) * 0.8
		s.rowTime += float64(depth+3*len(tree.ballots)) * 1.5
	}
	s.blockTime += vectors * float64(len(s.columns)) * 80
	s.weights = slices.Grow(s.weights, maxLeaves) // the last ballot is read as an array too
	return s
}

// countLeaves counts the paths from p, and gives up once there are more than limit.
func (s *sweeper) countLeaves(p place, limit int) int {
	if p.isLeaf() {
		return 1
	}
	if limit < 2 {
		return 2
	}
	next := s.nodes[s.indexOf(p)].next
	left := s.countLeaves(next[0], limit-1)
	return left + s.countLeaves(next[1], limit-left)
}

// flatten adds the splits below p, whose leftmost leaf has the given number, and returns their depth.
// It fails if a leaf votes twice for one target, since adding those up first would round differently.
func (s *sweeper) flatten(tree *sweptTree, ranges []binRange, p place, first int) (depth int, ok bool) {
	n := &s.nodes[s.indexOf(p)]
	if p.isLeaf() {
		for _, v := range s.votes[n.first:][:n.extent] {
			weight := &s.weights[s.ballotFor(tree, int(v.target))+first]
			if *weight != 0 {
				return 0, false
			}
			*weight = v.weight
		}
		return 0, true
	}
	r, middle := ranges[s.indexOf(p)-s.leaves], first+s.countLeaves(n.next[0], maxLeaves)
	tree.Split(r.column, r.first, r.last, uint8(first), uint8(middle))
	left, leftOK := s.flatten(tree, ranges, n.next[0], first)
	right, rightOK := s.flatten(tree, ranges, n.next[1], middle)
	return 1 + max(left, right), leftOK && rightOK
}

// ballotFor returns where a tree's weights for a target start.
func (s *sweeper) ballotFor(tree *sweptTree, target int) int {
	for _, b := range tree.ballots {
		if b.target == target {
			return b.weights
		}
	}
	start := len(s.weights)
	s.weights = append(s.weights, make([]float32, tree.leaves)...)
	tree.ballots = append(tree.ballots, ballot{target, start})
	return start
}

func blocksOf(rows int) int { return (rows + simd.TreeRows - 1) / simd.TreeRows }

func (s *sweeper) beatsWalking(rows int) bool {
	return float64(blocksOf(rows))*s.blockTime < float64(rows)*s.rowTime
}

func (s *sweeper) bind(n *backend.Node, rows, width int) backend.Step {
	const lanes = simd.TreeRows
	floatScratch := backend.NewWorkerScratch[float32](n, max(s.features, s.targets)*lanes)
	binScratch := backend.NewWorkerScratch[uint8](n, (len(s.columns)+1)*lanes)
	return backend.Split(blocksOf(rows), s.blockTime, func(f *backend.Frame, worker, lo, hi int) {
		x, y := backend.In[float32](f, 0), backend.Out[float32](f, 0)
		floats, bins := floatScratch.Of(f, worker), asColumns(binScratch.Of(f, worker))
		for row := lo * lanes; row < min(hi*lanes, rows); row += lanes {
			count := min(lanes, rows-row)
			simd.Transpose(floats, lanes, x[row*width:], width, count, s.features)
			s.sweep(floats, bins)
			simd.Transpose(y[row*s.targets:], s.targets, floats, lanes, s.targets, count)
		}
	})
}

// sweep replaces a column of floats for each feature by one for each target. The last of bins is spare.
func (s *sweeper) sweep(floats []float32, bins []simd.TreeBytes) {
	columnOf := func(i int) *[simd.TreeRows]float32 { return (*[simd.TreeRows]float32)(floats[i*simd.TreeRows:]) }
	for i := range s.columns {
		simd.Bin(&bins[i], columnOf(s.columns[i].feature), &s.columns[i].cuts)
	}
	sums, leaves := floats[:s.targets*simd.TreeRows], &bins[len(s.columns)]
	clear(sums)
	for i := range s.trees {
		tree := &s.trees[i]
		tree.Leaves(leaves, bins)
		for _, b := range tree.ballots {
			simd.AddLeaves(columnOf(b.target), leaves, (*[maxLeaves]float32)(s.weights[b.weights:b.weights+maxLeaves]), tree.leaves)
		}
	}
	if s.aggregate == ml.Average && len(s.trees) > 0 {
		simd.DivScalar(sums, sums, float32(len(s.trees)))
	}
}
