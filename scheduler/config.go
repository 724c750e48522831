package scheduler

import (
	"context"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// Config says how to compile and run a model. Most often it comes from the root package's Configure.
type Config struct {
	// Import says how the model is read. Its Outputs are those of the main plan, and its Overrides are inputs of every plan.
	// The scheduler supplies its External, Limits and Done.
	Import onnx.Options
	// Feedback is the main plan's: see [Request].
	Feedback map[string]string
	// LastRows names outputs of which every plan computes only the last row.
	LastRows []string
	// RowWise refuses a main plan unless row i of each output is proven to depend only on row i of the inputs.
	RowWise bool

	Registrar *registrar.Registrar
	// BuiltIn, unless it is nil, tells Tenon's kernels from the user's own, which no rewrite may bypass.
	BuiltIn  *registrar.Registrar
	Backends []string // in order of preference
	// Devices has, by backend, the memory of those that do not use the host's.
	Devices map[string]*backend.Device
	// Place forces nodes onto backends. A key is a node's name, a prefix and "*", or "" for every node.
	Place map[string]string
	Exact bool // refuse kernels that need casts

	// Rules are by backend, and apply to the nodes that it would run; those under "" apply to all.
	Rules      map[string][]rewrite.Rule
	NoRewrites bool // apply no rule but a needed decomposition, and neither fold nor merge
	// Grow, unless it is nil, is the rewrite that lets fed values grow in place. It gets each fed input's index by its output's.
	// For each output that it changes, it returns the axis that runs make longer, which it has moved to the front there and in the input.
	Grow func(g *graph.Graph, feeds map[int]int) (axes map[int]int)
	// StoredAs is the dtype, if any, that the rules may round weights to.
	StoredAs tensor.DType
	// Precision is the narrowest dtype to which products may round their float32 operands. Undefined is float32.
	Precision tensor.DType

	Threads int // the most that a run uses; 0 is one for each core
	Limits  limits.Set
	Budget  *Budget // nil for none
	// Allocate, unless it is nil, gives the memory of weights and arenas: zero bytes, aligned to 64, for as long as they are reachable.
	Allocate func(size int) []byte
	Seed     uint64
	Observe  func(backend.Event) // called after each step, on the run's goroutine
	// Context, unless it is nil, ends opening or compiling early with its error. It has no effect afterwards.
	Context context.Context //nolint:containedctx // it is one of the options of opening

	contents *onnx.Contents // that the graph's constants may lie in; nil if it owns them
	first    *program       // with which the program shares weights, and which is closed after it; nil if it is the first

	hasVariants    bool // inputs that violate what the program assumes get another
	startingBranch bool // it is for the [branch] that starts a state
}
