package tenon

import (
	"context"
	"maps"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// Option changes how a model is opened.
type Option func(*settings)

// Threads limits the threads that one run uses. The default, 0, is one for each core that the process may use.
func Threads(n int) Option { return func(s *settings) { s.Threads = n } }

// Limit sets the limits of the model and its runs. What would pass one is refused with a [LimitError].
// A later Limit replaces all of an earlier one.
func Limit(l Limits) Option {
	return func(s *settings) { s.Limits = l }
}

// OpenContext makes opening stop early, with the context's error, if ctx ends. It has no effect on the open model.
func OpenContext(ctx context.Context) Option { return func(s *settings) { s.Context = ctx } }

// Outputs makes the model compute these values, which may be any in its main
// graph, in place of its own outputs. Inputs that they do not need may be left out.
func Outputs(names ...string) Option {
	return func(s *settings) { s.Import.Outputs = append(s.Import.Outputs, names...) }
}

// Override makes inputs of these weights or inner values.
func Override(names ...string) Option {
	return func(s *settings) { s.Import.Overrides = append(s.Import.Overrides, names...) }
}

// Feedback names, by output, the input that it becomes in the next run of a
// [State]: a decoder's keys and values, or a streaming model's hidden state.
// The model no longer returns those outputs, nor needs those inputs.
//
// A pair of names with one * in each stands for every output that matches, as in {"present.*": "past_key_values.*"}.
func Feedback(inputs map[string]string) Option {
	return func(s *settings) { s.Feedback = maps.Clone(inputs) }
}

// LastRow keeps only the last row of these outputs, along the last axis but one, as for the logits of a prompt's last token.
// The nodes that lead to it, as far back as they keep rows apart, then compute only that row.
func LastRow(outputs ...string) Option {
	return func(s *settings) { s.LastRows = append(s.LastRows, outputs...) }
}

// WholeCaches keeps every position in a KV cache that the model would cut to a sliding window, unless its length is fixed.
// Attention sees what it saw before. The cache takes more memory once it is past the window, but it grows in place, and can be truncated.
func WholeCaches() Option {
	return func(s *settings) { s.wholeCaches = true }
}

// LooseDims lets dims of one name have different sizes in different inputs, at some cost in speed.
// Without it, the first run that needs that waits for a second plan.
func LooseDims() Option { return func(s *settings) { s.Import.LooseDims = true } }

// StoreWeights keeps the float32 weights of fully connected layers, convolutions and embedding
// tables as float16 or bfloat16, which halves their memory and the time to
// stream them, and rounds them. Sums stay float32. A weight that the dtype cannot reach stays as it is.
func StoreWeights(dtype tensor.DType) Option { return func(s *settings) { s.StoredAs = dtype } }

// Precision lets matrix products and convolutions round their float32 operands to bfloat16, where the processor
// has a unit that is faster for it; elsewhere it changes nothing. Sums stay float32. The default is float32.
func Precision(dtype tensor.DType) Option {
	return func(s *settings) { s.Precision = dtype }
}

// Strict refuses a model in which some node has no kernel for its exact dtypes.
func Strict() Option { return func(s *settings) { s.Exact = true } }

// Batchable refuses a model unless its graph proves that row i of each output depends
// only on row i of the inputs. Requests to such a model may be joined along the first axis,
// which changes their results by no more than rounding. The error names the node or port at fault.
func Batchable() Option { return func(s *settings) { s.RowWise = true } }

// NoRewrites runs the nodes as they were imported, which helps to find a fault.
func NoRewrites() Option { return func(s *settings) { s.NoRewrites = true } }

// Seed makes the random operators that have no seed of their own give the same series of results on each Open.
func Seed(seed uint64) Option { return func(s *settings) { s.Seed = seed } }

// Backends sets the order in which backends are asked for a kernel. The CPU
// comes last if it is not named. The default is the extensions' backends, in order.
func Backends(names ...string) Option {
	return func(s *settings) { s.Backends = slices.Clone(names) }
}

// Place forces nodes onto a backend, whatever the order of backends and the budget of its device.
// A name is one that [Model.Explain] shows, or a prefix followed by "*". With no names, it
// is the whole model. It is an error if the backend cannot run a node that is named in
// full, or any other that computes floats from the inputs.
func Place(backend string, nodes ...string) Option {
	if len(nodes) == 0 {
		nodes = []string{""}
	}
	return func(s *settings) {
		if s.Place == nil {
			s.Place = map[string]string{}
		}
		for _, node := range nodes {
			s.Place[node] = backend
		}
	}
}

// Observe calls f after each step of each run, on the run's goroutine. It must not close the model.
// The event has the run's context, by which f can put the step under the caller's trace.
func Observe(f func(Event)) Option { return func(s *settings) { s.Observe = f } }
