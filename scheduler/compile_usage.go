package scheduler

import (
	"cmp"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/operator"
)

// Folding may do this much for each byte of the constants that a graph came with, whatever
// its limits: 4-bit weights become floats, and are then scaled and transposed.
const (
	freeBytes      = 16
	freeOperations = 256
)

// compileUsage is what compiling has used so far.
type compileUsage struct {
	node       *graph.Node // that is being worked on
	bytes      int64       // that folding has written, less those that it may write freely
	operations float64     // likewise
	onHeap     int64       // the bytes of the weights that are kept outside the weight store
	shared     int64       // the bytes of those that other plans have made, and that a budget has counted
}

// credit allows for the constants of a graph that has not been rewritten yet.
func (s *compileUsage) credit(g *graph.Graph) {
	seen := map[*graph.Value]bool{}
	for _, n := range g.Nodes() {
		for _, v := range n.In {
			if v != nil && v.Const != nil && !seen[v] {
				seen[v] = true
				size := int64(len(v.Const.Bytes()))
				s.bytes, s.operations = s.bytes-freeBytes*size, s.operations-freeOperations*float64(size)
			}
		}
	}
}

// affordFolding counts the arithmetic of a node that is about to be folded, and returns the memory that it may take.
func (c *compiler) affordFolding(n *graph.Node) (limits.Allowance, error) {
	bytes, sized := c.used.bytes, true
	for _, v := range n.Out {
		if v.Sized() {
			bytes += min(limits.Bytes(v.DType, v.Dims()), c.Limits.TensorBytes)
		}
		sized = sized && (v.Sized() || !v.Present())
	}
	operations := c.used.operations
	if params, _, err := n.Op.Signature().Parse(); sized && err == nil {
		operations += operator.Operations(n.Op, params.Pad(graph.Infos(n.In)), graph.Infos(n.Out))
	}
	if err := limits.Check("FoldedBytes", "the bytes of folded constants", bytes, c.Limits.FoldedBytes); err != nil {
		return limits.Allowance{}, err
	}
	if err := limits.Check("FoldedOperations", "the operations on constants", int64(min(operations, 1<<62)), c.Limits.FoldedOperations); err != nil {
		return limits.Allowance{}, err
	}
	c.used.operations = operations
	room := max(c.Limits.FoldedBytes-c.used.bytes, 1)
	return limits.Allowance{Tensor: room, Run: max(room, c.Limits.RunBytes)}, nil
}

// checkWeights refuses weights that have passed their limit: any number of nodes may each pack the same one.
func (c *compiler) checkWeights() error {
	if c.folding {
		return nil
	}
	kept := c.weightBytes()
	return cmp.Or(limits.Check("WeightBytes", "the bytes of the weights", kept+c.used.shared, c.Limits.WeightBytes), c.Budget.orNil().CheckWeights(kept))
}

func (c *compiler) weightBytes() int64 { return c.settings.weights.Size() + c.used.onHeap }
