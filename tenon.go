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
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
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

var errNilOutputs = errors.New("the map of outputs is nil, want one to fill")

// Model is an open model.
type Model struct {
	inputs, outputs []Port
	metadata        Metadata
	files           map[string]fs.FileInfo

	mutex     sync.RWMutex // runs hold it for reading
	closed    atomic.Bool
	states    liveStates
	plan      *scheduler.Plan
	fallbacks *fallbacks // nil if the plan serves all inputs
	source    *source
	requests  requests
}

// Inputs returns the inputs in the file's order, without the weights that some files list among them.
func (m *Model) Inputs() []Port { return clonePorts(m.inputs) }

// Outputs returns the outputs in the file's order.
func (m *Model) Outputs() []Port { return clonePorts(m.outputs) }

func clonePorts(ports []Port) []Port {
	ports = slices.Clone(ports)
	for i := range ports {
		ports[i].Type = cloneType(ports[i].Type)
	}
	return ports
}

func cloneType(info operator.Info) operator.Info {
	info.Shape = slices.Clone(info.Shape)
	if info.Elem != nil {
		info.Elem = new(cloneType(*info.Elem))
	}
	return info
}

// Metadata returns what the file says of itself.
func (m *Model) Metadata() Metadata {
	metadata := m.metadata
	metadata.Opsets, metadata.Properties = maps.Clone(metadata.Opsets), maps.Clone(metadata.Properties)
	return metadata
}

// Files describes the files that the model was read from, as they were then, so that a caller can
// tell when to open it again. The model's own is under "", and those of its external data are
// under their slash-separated paths from its folder. A model from [OpenBytes] or [OpenGraph] has none.
func (m *Model) Files() map[string]fs.FileInfo { return maps.Clone(m.files) }

// Run computes the outputs. It stops early, with the context's error, if ctx ends.
func (m *Model) Run(ctx context.Context, in Values) (Values, error) {
	out := make(Values, len(m.outputs))
	if err := m.RunInto(ctx, in, out); err != nil {
		return nil, err
	}
	return out, nil
}

// RunInto is [Model.Run] that puts the outputs in out, resizing and overwriting
// the tensors that it finds there. One that shares memory with an input, as
// when a state is fed back, is replaced and left as it is. After an error the
// tensors' contents are unspecified.
func (m *Model) RunInto(ctx context.Context, in, out Values) error {
	if out == nil {
		return errNilOutputs
	}
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	if err := m.plan.Run(ctx, in, out); err != nil {
		return m.fallbacks.retry(ctx, err, func(other *scheduler.Plan) error { return other.Run(ctx, in, out) })
	}
	return nil
}

// Explain describes the plan for people: each step's kernel, casts and memory, the names
// that [Model.Eval] takes for its weights and results, and the rewrites that were applied.
func (m *Model) Explain() string {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return m.plan.Explain()
}

// Close waits for the runs in flight, and lets go of the model's memory.
func (m *Model) Close() error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.closed.Store(true)
	m.requests.trim(0)
	m.fallbacks.close()
	m.source = nil
	m.plan.Close()
	return nil
}
