package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
)

// Origin is what a node stands for in the model as it was written, which is what errors name.
type Origin struct {
	// Operator is that of the model's node, such as "Gemm" for an [operator.FC]. If it is empty, it is the node's own.
	Operator string

	fused []writtenNode
}

type writtenNode struct{ name, operator string }

// maxFused keeps an error short, and a long run of fusions linear.
const maxFused = 6

// Source returns n's origin, with its operator filled in.
func (n *Node) Source() Origin {
	origin := n.Origin
	if origin.Operator == "" {
		origin.Operator = operator.Name(n.Op)
	}
	return origin
}

// Fault returns err as a fault at the node of this origin and name.
func (o Origin) Fault(name string, err error) *NodeError {
	fault := &NodeError{Node: name, Operator: o.Operator, Err: err}
	others := lists.Map(o.fused, func(other writtenNode) string { return fmt.Sprintf("%q (%s)", other.name, other.operator) })
	if len(others) > 0 {
		fault.fused = ", fused with " + strings.Join(others, ", ")
	}
	return fault
}

// Absorb records that the nodes that b has added do the work of last, and of the removed nodes before it.
func (b *Builder) Absorb(last *Node) {
	if len(b.added) == 0 {
		return
	}
	for _, written := range removedUpTo(last) {
		if written.name != b.Name && len(b.Origin.fused) < maxFused && !slices.Contains(b.Origin.fused, written) {
			b.Origin.fused = append(slices.Clip(b.Origin.fused), written)
		}
	}
	for _, n := range b.added {
		if n.Name == b.Name {
			n.Origin = b.Origin
		}
	}
}

// removedUpTo returns the model's nodes that were removed with last, the nearest first.
func removedUpTo(last *Node) (written []writtenNode) {
	nodes := []*Node{last}
	for i := 0; i < len(nodes) && i < 2*maxFused; i++ {
		n := nodes[i]
		if n == nil || !n.removed || n.endsLiveNode() {
			continue
		}
		written = append(written, writtenNode{n.Name, n.Source().Operator})
		written = append(written, n.Origin.fused...)
		for _, v := range n.In {
			if v != nil && v.Producer != nil && v.Producer.removed {
				nodes = append(nodes, v.Producer)
			}
		}
	}
	return written
}

// endsLiveNode reports whether n only finished, as a change of layout does, a node of the model whose main part remains.
func (n *Node) endsLiveNode() bool {
	if len(n.In) != 1 || n.In[0] == nil {
		return false
	}
	before := n.In[0].Producer
	return before != nil && !before.removed && before.Name == n.Name
}
