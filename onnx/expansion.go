package onnx

import (
	"fmt"

	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/onnx/internal/pb"
)

func (f *file) checkNesting(depth int) error {
	return limits.Check("Nesting", "the nesting of bodies and functions", depth, f.Limits.Nesting)
}

func (f *file) checkExpanded(nodes int) error {
	return limits.Check("ExpandedNodes", "the nodes, with functions expanded,", nodes, f.Limits.ExpandedNodes)
}

// expansion counts the nodes that calls of functions come to, without making them.
type expansion struct {
	*file
	sizes map[*pb.Function]int // negative while the function is being counted
}

func (f *file) checkExpansion(main *pb.Graph) error {
	_, err := expansion{f, map[*pb.Function]int{}}.count(main.Nodes, 0)
	return err
}

func (e expansion) count(nodes []*pb.Node, depth int) (total int, err error) {
	if err := e.checkNesting(depth); err != nil {
		return 0, err
	}
	for _, node := range nodes {
		size, err := e.countCall(node, depth)
		for _, a := range node.Attrs {
			if a.G != nil && err == nil && size <= e.Limits.ExpandedNodes {
				var body int
				body, err = e.count(a.G.Nodes, depth+1)
				size += body
			}
		}
		total += 1 + size
		if err == nil {
			err = e.checkExpanded(total)
		}
		if err != nil {
			return 0, err
		}
	}
	return total, nil
}

func (e expansion) countCall(node *pb.Node, depth int) (size int, err error) {
	domain := domainOf(node.Domain)
	function := e.functions[opKey{domain, node.OpType, node.Overload}]
	if function == nil || e.importers[opKey{domain: domain, name: node.OpType}].Import != nil {
		return 0, nil
	}
	size, counted := e.sizes[function]
	if size < 0 {
		return 0, fmt.Errorf("function %q calls itself, want no recursion", function.Name)
	}
	if !counted {
		e.sizes[function] = -1
		size, err = e.count(function.Nodes, depth+1)
		e.sizes[function] = size
	}
	return size, err
}

// bulk returns how many nodes one with long lists counts as, beyond itself, each time that it is imported again.
func bulk(node *pb.Node, attrs []*pb.Attr) int {
	const itemsInANode = 64
	items := len(node.Inputs) + len(node.Outputs) + len(attrs)
	for _, a := range attrs {
		items += len(a.Ints) + len(a.Floats) + len(a.Strings)
		if a.G != nil {
			items += len(a.G.Nodes) + len(a.G.Initializers) + len(a.G.Inputs) + len(a.G.Outputs)
		}
	}
	return items / itemsInANode
}
