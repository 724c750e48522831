package movement

import (
	"sort"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func bindConcat(op operator.Concat, n *backend.Node) (backend.Step, error) {
	rows, size, inner := n.Out[0].Around(op.Axis)
	if rows == 1 && len(n.In) > 1 && n.Out[0].DType != tensor.String {
		return bindEndToEnd(n), nil
	}
	moves, at := make([]move, len(n.In)), 0
	for i, part := range n.In {
		width := part.Len() / rows
		moves[i] = move{in: i, to: at, axes: []axis{{rows, size * inner, width}, {width, 1, 1}}}
		at += width
	}
	return bindMoves(n, moves...), nil
}

// bindEndToEnd joins inputs that are each one run of the output. Those that were computed there need no copy.
func bindEndToEnd(n *backend.Node) backend.Step {
	size := n.Out[0].DType.Size()
	starts := make([]int, len(n.In)+1) // in bytes
	for i, part := range n.In {
		n.Part(0, i, starts[i]/size)
		starts[i+1] = starts[i] + part.Len()*size
	}
	total := starts[len(n.In)]
	copyParts := backend.Split(total, 1.0/bytesPerNanosecond, func(f *backend.Frame, _, lo, hi int) {
		y := backend.Out[byte](f, 0)
		for i := sort.SearchInts(starts, lo+1) - 1; starts[i] < hi; i++ {
			from := max(lo, starts[i])
			copy(y[from:hi], backend.In[byte](f, i)[from-starts[i]:]) // which returns at once for a run that is in place
		}
	})
	return func(f *backend.Frame) error {
		y := backend.Out[byte](f, 0)
		for i, start := range starts[:len(starts)-1] {
			if x := backend.In[byte](f, i); x != nil && &x[0] != &y[start] {
				return copyParts(f)
			}
		}
		return nil
	}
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
