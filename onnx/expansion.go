package onnx

import (
	"fmt"

	"github.com/tenon/tenon/onnx/internal/pb"
)

const (
	// maxNesting is how deeply functions and bodies may lie within each other.
	maxNesting = 64
	// maxNodes is the most nodes that a model may have once its functions are expanded.
	maxNodes = 2 << 20
	// maxChain is the most nodes that may each need the one before, since importing them recurses.
	maxChain = 100_000
)

var (
	errNesting = fmt.Errorf("functions and bodies nest more than %d deep", maxNesting)
	errNodes   = fmt.Errorf("the model has more than %d nodes once its functions are expanded", maxNodes)
	errChain   = fmt.Errorf("the model has a chain of more than %d nodes that each need the one before", maxChain)
)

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
	if depth > maxNesting {
		return 0, errNesting
	}
	for _, node := range nodes {
		size, err := e.countCall(node, depth)
		for _, a := range node.Attrs {
			if a.G != nil && err == nil && size <= maxNodes {
				var body int
				body, err = e.count(a.G.Nodes, depth+1)
				size += body
			}
		}
		if err != nil {
			return 0, err
		}
		if total += 1 + size; total > maxNodes {
			return 0, errNodes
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
