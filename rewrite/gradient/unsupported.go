package gradient

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/graph"
)

// UnsupportedError lists the operators that gradients would have to pass through, and cannot.
type UnsupportedError struct{ Operators []Unsupported }

// Unsupported is an operator that has no gradient, at least in the form that a graph has it.
type Unsupported struct {
	Name  string
	Nodes []string
}

func (e *UnsupportedError) add(n *graph.Node) {
	name := n.Source().Operator
	at := slices.IndexFunc(e.Operators, func(u Unsupported) bool { return u.Name == name })
	if at < 0 {
		at, e.Operators = len(e.Operators), append(e.Operators, Unsupported{Name: name})
	}
	e.Operators[at].Nodes = append(e.Operators[at].Nodes, n.Name)
}

func (e *UnsupportedError) Error() string {
	parts := make([]string, len(e.Operators))
	for i, u := range e.Operators {
		parts[i] = u.Name
		if len(u.Nodes) > 0 {
			parts[i] = graph.DescribeNodes(u.Name, len(u.Nodes), u.Nodes[0])
		}
	}
	return "no gradient is known for " + strings.Join(parts, ", ")
}
