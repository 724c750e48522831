package rewrite

import (
	"reflect"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

const (
	// maxMergedBytes is the size of the largest constants that are compared by content.
	maxMergedBytes = 64
	// maxCompared bounds the earlier nodes that one is compared with: any number may differ only in their attributes.
	maxCompared = 16
)

// merger finds the earlier twin of a node or of a small constant.
type merger struct {
	nodes     map[nodeKey][]*graph.Node
	constants map[constantKey]*graph.Value
	interned  map[*graph.Value]bool
}

type nodeKey struct {
	op     reflect.Type
	inputs [3]*graph.Value
}

type constantKey struct {
	dtype tensor.DType
	rank  int
	bytes string
}

func (m *merger) reset() {
	if m.nodes == nil {
		*m = merger{map[nodeKey][]*graph.Node{}, map[constantKey]*graph.Value{}, map[*graph.Value]bool{}}
	}
	clear(m.nodes)
}

// merge replaces n by an earlier node that computes the same.
func (p *pass) merge(n *graph.Node) bool {
	for _, v := range n.In {
		p.intern(v)
	}
	if n.Bodies != nil || operator.IsRandom(n.Op) {
		return false
	}
	key := nodeKey{op: reflect.TypeOf(n.Op)}
	copy(key.inputs[:], n.In)
	alike := p.merger.nodes[key]
	for _, twin := range alike[max(len(alike)-maxCompared, 0):] {
		if twin != n && !twin.Removed() && slices.Equal(twin.In, n.In) && reflect.DeepEqual(twin.Op, n.Op) {
			for i, v := range n.Out {
				p.replace(v, twin.Out[i])
			}
			return true
		}
	}
	p.merger.nodes[key] = append(alike, n)
	return false
}

func (p *pass) intern(v *graph.Value) {
	if v == nil || v.Const == nil || v.Rank() > 1 || v.DType == tensor.String || len(v.Const.Bytes()) > maxMergedBytes || p.merger.interned[v] {
		return
	}
	key := constantKey{v.DType, v.Rank(), string(v.Const.Bytes())}
	if first, ok := p.merger.constants[key]; ok {
		p.graph.Replace(v, first)
		return
	}
	p.merger.constants[key], p.merger.interned[v] = v, true
}
