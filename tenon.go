// Package tenon runs ONNX models, in pure Go.
//
//	model, err := tenon.Open("minilm.onnx")
//	defer model.Close()
//	out, err := model.Run(ctx, tenon.Values{"input_ids": tensor.Of(ids, 1, len(ids))})
//	hidden, err := tensor.Data[float32](out["last_hidden_state"])
//
// A [Model] serves any number of goroutines at once. A run never writes to its
// inputs, and its outputs belong to the caller. [Model.RunInto] reuses them, and
// then allocates nothing. [Model.Eval] computes any inner values, and overrides any.
//
// Each [Option] changes how a model is opened: [Threads], [Limit] and [With] are the
// usual ones. A [State] carries a decoder's cache or a stream's memory from run to
// run, and a [Holder] lets a server replace its model while it serves.
package tenon

import (
	"context"
	"io/fs"
	"sync/atomic"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// Values holds a model's inputs or outputs by name.
type Values map[string]tensor.Value

type (
	// Port is the name and type of an input or output.
	Port = onnx.Port
	// Metadata is what a model's file says of itself.
	Metadata = onnx.Metadata
	// Limits says how much a model and its runs may take: see [Limit].
	Limits = limits.Set
	// Usage is the memory that a model holds, or all those of a [Budget].
	Usage = limits.Usage

	// LimitError says which of the [Limits], or the [Budget], a model or a run would pass.
	LimitError = limits.Error
	// Event describes a step that has run, for [Observe].
	Event = backend.Event

	// UnsupportedError lists the operators that keep a model from opening.
	UnsupportedError = onnx.UnsupportedError
	// InputError says that an input is missing, unknown or of the wrong type.
	InputError = graph.InputError
	// NodeError is a fault at one node of a model.
	NodeError = graph.NodeError
)

// ErrClosed is the error of a run after [Model.Close], or on a [Holder] that has no model.
var ErrClosed = scheduler.ErrClosed

// Model is an open model.
type Model struct {
	scheduler *scheduler.Scheduler
	batchable bool
	closed    atomic.Bool
	states    liveStates
	idleTurns atomic.Pointer[[]scheduler.Turn] // kept for its memory
}

// Inputs returns the inputs in the file's order, without the weights that some files list among them.
func (m *Model) Inputs() []Port { return m.scheduler.Inputs() }

// Outputs returns the outputs in the file's order.
func (m *Model) Outputs() []Port { return m.scheduler.Outputs() }

// Feedback returns the input that each output feeds, by the option [Feedback] with its patterns expanded.
func (m *Model) Feedback() map[string]string { return m.scheduler.Feedback() }

// Batchable reports whether the model was opened with the option [Batchable], which proves that it keeps rows apart.
func (m *Model) Batchable() bool { return m.batchable }

// Metadata returns what the file says of itself.
func (m *Model) Metadata() Metadata { return m.scheduler.Metadata() }

// Files describes the files that the model was read from, as they were then, so that a caller can
// tell when to open it again. The model's own is under "", and those of its external data are
// under their slash-separated paths from its folder. A model from [OpenBytes] or [OpenGraph] has none.
func (m *Model) Files() map[string]fs.FileInfo { return m.scheduler.Files() }

// Run computes the outputs. It stops early, with the context's error, if ctx ends.
func (m *Model) Run(ctx context.Context, in Values) (Values, error) { return run(ctx, in, m.RunInto) }

// run returns the new outputs that runInto makes.
func run(ctx context.Context, in Values, runInto func(ctx context.Context, in, out Values) error) (Values, error) {
	out := Values{}
	if err := runInto(ctx, in, out); err != nil {
		return nil, err
	}
	return out, nil
}

// RunInto is [Model.Run] that puts the outputs in out, resizing and overwriting
// the tensors that it finds there. One that shares memory with an input, as
// when a state is fed back, is replaced and left as it is. After an error the
// tensors' contents are unspecified.
func (m *Model) RunInto(ctx context.Context, in, out Values) error {
	return m.scheduler.Main().Run(ctx, in, out)
}

// Eval computes the named values, which may be any inputs, weights or inner values of the main graph. With no
// names, it computes the model's outputs. A given value that is no input overrides the weight or inner value of its
// name, for this call alone. Inputs that are not needed may be left out.
//
// The first call with some set of wanted and overridden names compiles a plan for them, as
// [Outputs] and [Override] would, and the plans of the latest 8 sets are kept. A model from files may
// have to read them again for that, and then fails if they have changed.
func (m *Model) Eval(ctx context.Context, given Values, names ...string) (Values, error) {
	return m.scheduler.Eval(ctx, given, names...)
}

// Explain describes the plan for people: each step's kernel, casts and memory, the names
// that [Model.Eval] takes for its weights and results, and the rewrites that were applied.
func (m *Model) Explain() string { return m.scheduler.Main().Explain() }

// Close waits for the runs in flight, and lets go of the model's memory.
func (m *Model) Close() error {
	m.closed.Store(true)
	m.scheduler.Close()
	return nil
}
