package scheduler

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
)

// drainIslands moves to the host each connected group of nodes on a device that borders
// on the host's nodes and only passes over its elements: the copies would cost more than the work.
func (c *compiler) drainIslands(nodes []*graph.Node) {
	seen := map[*graph.Node]bool{}
	for _, start := range nodes {
		v := c.byNode[start]
		if v == nil || seen[start] || c.Devices[v.backend] == nil {
			continue
		}
		seen[start] = true
		island, borders, stays := []*graph.Node{start}, false, false
		for i := 0; i < len(island); i++ {
			n := island[i]
			stays = stays || !c.hostMayTake(n)
			for _, next := range neighbours(n) {
				switch other := c.byNode[next]; {
				case other == nil || other.backend != v.backend:
					borders = borders || other == nil || !other.static
				case !seen[next]:
					seen[next], island = true, append(island, next)
				}
			}
		}
		if borders && !stays {
			why := "it is too little work to copy to " + v.backend + " for"
			for _, n := range island {
				*c.byNode[n] = assignment{why: why, static: c.byNode[n].static}
			}
		}
	}
}

func (c *compiler) hostMayTake(n *graph.Node) bool {
	if _, costly := n.Op.(operator.Coster); costly || c.byNode[n].force != unforced {
		return false
	}
	return slices.ContainsFunc(c.hostBackends(), func(name string) bool {
		_, served := c.serves(name, n)
		return served
	})
}

func neighbours(n *graph.Node) (nodes []*graph.Node) {
	for _, v := range n.In {
		if v != nil && v.Producer != nil {
			nodes = append(nodes, v.Producer)
		}
	}
	for _, v := range n.Out {
		nodes = append(nodes, v.Readers()...)
	}
	return nodes
}
