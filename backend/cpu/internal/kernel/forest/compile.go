package forest

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

// node leads to next[0] if the key of a feature is from first to first+extent, and otherwise
// to next[1]. A leaf leads to itself, and has votes first to first+extent, that one excluded.
type node[K key] struct {
	first, extent K
	feature       uint32
	next          [2]place
}

// place is a node's distance in bytes from the first split. Leaves come before that.
type place int32

func (p place) isLeaf() bool { return p < 0 }

type vote[T tensor.Float] struct {
	weight T
	target int32
}

// forest is an ensemble in the form that is walked.
type forest[T tensor.Float, K key] struct {
	roots             []place
	nodes             []node[K]
	leaves            int
	votes             []vote[T]
	features, targets int
	aggregate         ml.Aggregate
}

func (t *forest[T, K]) placeOf(index int) place {
	return place((index - t.leaves) * int(unsafe.Sizeof(node[K]{})))
}

func (t *forest[T, K]) indexOf(p place) int { return t.leaves + int(p)/int(unsafe.Sizeof(node[K]{})) }

func (t *forest[T, K]) bytes() int {
	return cap(t.roots)*int(unsafe.Sizeof(place(0))) + cap(t.nodes)*int(unsafe.Sizeof(node[K]{})) + cap(t.votes)*int(unsafe.Sizeof(vote[T]{}))
}

// compile takes an ensemble that has passed its check.
func compile[T tensor.Float, K key](op ml.TreeEnsemble) (*forest[T, K], error) {
	const maxNodes = 1 << 26 // so that every place fits
	t := &forest[T, K]{features: op.Features, targets: op.Targets, aggregate: op.Aggregate}
	for _, n := range op.Nodes {
		if n.Test == ml.Leaf {
			t.leaves++
		}
	}
	places := make([]place, len(op.Nodes))
	leaf, split := 0, t.leaves
	for i, n := range op.Nodes {
		if n.Test == ml.Leaf {
			places[i], leaf = t.placeOf(leaf), leaf+1
		} else {
			places[i], split = t.placeOf(split), split+1
		}
	}
	t.nodes = make([]node[K], len(op.Nodes))
	for i, n := range op.Nodes {
		compiled := node[K]{next: [2]place{places[i], places[i]}}
		if n.Test != ml.Leaf {
			compiled = t.split(n, op.Members, int32(i), places[n.True], places[n.False])
		}
		t.nodes[t.indexOf(places[i])] = compiled
	}
	if len(t.nodes) > maxNodes {
		return nil, fmt.Errorf("the trees have %d nodes, want at most %d", len(t.nodes), maxNodes)
	}
	for _, root := range op.Roots {
		t.roots = append(t.roots, places[root])
	}
	t.fileVotes(op.Votes, places)
	return t, nil
}

// fileVotes sorts the votes by leaf. Those of other nodes do not count.
func (t *forest[T, K]) fileVotes(votes []ml.Vote, places []place) {
	for _, v := range votes {
		if p := places[v.Node]; p.isLeaf() {
			t.nodes[t.indexOf(p)].extent++
		}
	}
	var count K
	for i := range t.leaves {
		leaf := &t.nodes[i]
		leaf.first, leaf.extent, count = count, 0, count+leaf.extent
	}
	t.votes = make([]vote[T], count)
	for _, v := range votes {
		if p := places[v.Node]; p.isLeaf() {
			leaf := &t.nodes[t.indexOf(p)]
			t.votes[leaf.first+leaf.extent] = vote[T]{T(v.Weight), v.Target}
			leaf.extent++
		}
	}
}

func (t *forest[T, K]) split(n ml.Node, members map[int32][]float64, index int32, yes, no place) node[K] {
	feature := uint32(n.Feature)
	switch {
	case n.Test == ml.Member:
		return t.among(feature, memberKeys[T, K](members[index], n.NaNIsTrue), yes, no)
	case n.Test == ml.NotEqual:
		return t.among(feature, memberKeys[T, K]([]float64{n.Threshold}, !n.NaNIsTrue), no, yes)
	case n.Test == ml.Equal || math.IsNaN(n.Threshold): // no number passes any test against NaN
		return t.among(feature, memberKeys[T, K]([]float64{n.Threshold}, n.NaNIsTrue), yes, no)
	}
	last, above := keysAround[T, K](n.Threshold)
	if n.Test == ml.Less || n.Test == ml.GreaterOrEqual {
		last = above - 1
	}
	nanIsLow := n.NaNIsTrue
	if n.Test == ml.Greater || n.Test == ml.GreaterOrEqual {
		yes, no, nanIsLow = no, yes, !nanIsLow
	}
	switch {
	case nanIsLow:
		return node[K]{0, last, feature, [2]place{yes, no}}
	case last < keyOf[T, K](T(math.Inf(-1))):
		return t.among(feature, nil, yes, no)
	}
	return node[K]{1, last - 1, feature, [2]place{yes, no}}
}

// memberKeys returns, in order, the keys of those values that a T can have.
func memberKeys[T tensor.Float, K key](values []float64, withNaN bool) []K {
	var keys []K
	if withNaN {
		keys = append(keys, 0)
	}
	for _, v := range values {
		if float64(T(v)) == v {
			keys = append(keys, keyOf[T, K](T(v)))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// among returns the root of a search by halves for a feature among keys, and adds its other nodes.
func (t *forest[T, K]) among(feature uint32, keys []K, yes, no place) node[K] {
	switch len(keys) {
	case 0:
		return node[K]{feature: feature, next: [2]place{no, no}}
	case 1:
		return node[K]{keys[0], 0, feature, [2]place{yes, no}}
	}
	half := len(keys) / 2
	lower, upper := t.among(feature, keys[:half], yes, no), t.among(feature, keys[half:], yes, no)
	t.nodes = append(t.nodes, lower, upper)
	return node[K]{0, keys[half-1], feature, [2]place{t.placeOf(len(t.nodes) - 2), t.placeOf(len(t.nodes) - 1)}}
}
