package onnx

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx/internal/pb"
)

// UnsupportedError lists the operators that a model needs and no importer has.
type UnsupportedError struct{ Operators []Unsupported }

// Unsupported is one operator of an [UnsupportedError].
type Unsupported struct {
	Domain, Name string
	Nodes        int
	FirstNode    string
}

func (e *UnsupportedError) Error() string {
	parts := lists.Map(e.Operators, func(op Unsupported) string {
		return graph.DescribeNodes(strings.TrimPrefix(op.Domain+"."+op.Name, "."), op.Nodes, op.FirstNode)
	})
	count := "1 operator that is"
	if len(parts) != 1 {
		count = fmt.Sprintf("%d operators that are", len(parts))
	}
	return fmt.Sprintf("model needs %s not supported: %s", count, strings.Join(parts, ", "))
}

// unsupported returns the error for a graph, its bodies and the functions that they call, or nil.
func (f *file) unsupported(main *pb.Graph) error {
	var list []Unsupported
	index, called := map[opKey]int{}, map[*pb.Function]bool{}
	var visit func(nodes []*pb.Node)
	visit = func(nodes []*pb.Node) {
		for _, node := range nodes {
			for _, a := range node.Attrs {
				if a.G != nil {
					visit(a.G.Nodes)
				}
			}
			key := opKey{domainOf(node.Domain), node.OpType, node.Overload}
			if _, ok := f.importers[opKey{domain: key.domain, name: key.name}]; ok {
				continue
			}
			if function := f.functions[key]; function != nil {
				if !called[function] {
					called[function] = true
					visit(function.Nodes)
				}
				continue
			}
			if _, seen := index[key]; !seen {
				index[key] = len(list)
				list = append(list, Unsupported{Domain: key.domain, Name: key.name, FirstNode: new(scope).nodeName(node)})
			}
			list[index[key]].Nodes++
		}
	}
	visit(main.Nodes)
	if list == nil {
		return nil
	}
	return &UnsupportedError{list}
}
