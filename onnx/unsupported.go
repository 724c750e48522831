package onnx

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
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
