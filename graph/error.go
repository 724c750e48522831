package graph

import "fmt"

// NodeError is a fault at one node, as the model names it. If other nodes were
// fused with that one, the fault may be theirs, and the message names them too.
type NodeError struct {
	Node, Operator string
	Err            error

	fused string // such as `, fused with "add" (Add)`
}

func (e *NodeError) Error() string {
	return fmt.Sprintf("node %q (%s)%s: %v", e.Node, e.Operator, e.fused, e.Err)
}

func (e *NodeError) Unwrap() error { return e.Err }

// InputError says that an input is missing, unknown or of the wrong type.
type InputError struct {
	Name      string
	Got, Want string
	// Symbol is set if the only fault is that this dim has another size in an earlier input.
	Symbol string
}

func (e *InputError) Error() string {
	return fmt.Sprintf("input %q: got %s, want %s", e.Name, e.Got, e.Want)
}

// DescribeNodes names an operator and its nodes for a message, such as `Warp (3 nodes, first "warp_0")`.
func DescribeNodes(operator string, count int, first string) string {
	if count > 1 {
		return fmt.Sprintf("%s (%d nodes, first %q)", operator, count, first)
	}
	return fmt.Sprintf("%s (%q)", operator, first)
}
