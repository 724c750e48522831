package movement

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

func bindConcat(op operator.Concat, n *backend.Node) (backend.Step, error) {
	rows, size, inner := n.Out[0].Around(op.Axis)
	moves, at := make([]move, len(n.In)), 0
	for i, part := range n.In {
		width := part.Len() / rows
		moves[i] = move{in: i, to: at, axes: []axis{{rows, size * inner, width}, {width, 1, 1}}}
		at += width
	}
	return bindMoves(n, moves...), nil
}

func bindSplit(op operator.Split, n *backend.Node) (backend.Step, error) {
	// Infer again, since outputs that nobody wants have no dims here.
	parts, err := op.Infer(n.In)
	if err != nil {
		return nil, err
	}
	rows, size, inner := n.In[0].Around(op.Axis)
	moves, at := make([]move, len(parts)), 0
	for i, part := range parts {
		width := part.Len() / rows
		moves[i] = move{out: i, from: at, axes: []axis{{rows, width, size * inner}, {width, 1, 1}}}
		at += width
	}
	return bindMoves(n, moves...), nil
}
