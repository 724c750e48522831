package graph

import (
	"fmt"
	"strconv"
)

// NodeError is a fault at one node.
type NodeError struct {
	Node, Operator string
	Err            error
}

func (e *NodeError) Error() string {
	return "node " + strconv.Quote(e.Node) + " (" + e.Operator + "): " + e.Err.Error()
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
