package tenon

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/internal/opening"
	"github.com/tenon/tenon/internal/scheduler"
	"github.com/tenon/tenon/internal/standard"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/onnx/builtin"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// Option changes how a model is opened.
type Option func(*settings)

type settings struct {
	opening.Diversion
	file       []byte
	importing  onnx.Options
	scheduling scheduler.Config
	extensions []Extension
	weights    tensor.DType
	opening    context.Context
	batchable  bool
}

// Threads limits the threads that one run uses. The default, 0, is GOMAXPROCS.
func Threads(n int) Option { return func(s *settings) { s.scheduling.Threads = n } }

// Limit sets the limits of the model and its runs. What would pass one is refused with a [LimitError].
// A later Limit replaces all of an earlier one.
func Limit(l Limits) Option {
	return func(s *settings) { s.scheduling.Limits, s.importing.Limits = l, l }
}

// OpenContext makes opening stop early, with the context's error, if ctx ends. It has no effect on the open model.
func OpenContext(ctx context.Context) Option { return func(s *settings) { s.opening = ctx } }

// Outputs makes the model compute these values, which may be any in its main
// graph, in place of its own outputs. Inputs that they do not need may be left out.
func Outputs(names ...string) Option {
	return func(s *settings) { s.importing.Outputs = append(s.importing.Outputs, names...) }
}

// Override makes inputs of these weights or inner values.
func Override(names ...string) Option {
	return func(s *settings) { s.importing.Overrides = append(s.importing.Overrides, names...) }
}

// Feedback names, by output, the input that it becomes in the next run of a
// [State]: a decoder's keys and values, or a streaming model's hidden state.
// The model no longer returns those outputs, nor needs those inputs.
func Feedback(inputs map[string]string) Option {
	return func(s *settings) { s.scheduling.Feedback = maps.Clone(inputs) }
}

// LooseDims lets dims of one name have different sizes in different inputs, at
// some cost in speed. A model from a file falls back on it when a run needs it;
// one from [OpenBytes] cannot.
func LooseDims() Option { return func(s *settings) { s.importing.LooseDims = true } }

// StoreWeights keeps the float32 weights of fully connected layers, convolutions and embedding
// tables as float16 or bfloat16, which halves their memory and the time to
// stream them, and rounds them. Sums stay float32. A weight that the dtype cannot reach stays as it is.
func StoreWeights(dtype tensor.DType) Option { return func(s *settings) { s.weights = dtype } }

// Strict refuses a model in which some node has no kernel for its exact dtypes.
func Strict() Option { return func(s *settings) { s.scheduling.Exact = true } }

// Batchable refuses a model unless its graph proves that row i of each output depends
// only on row i of the inputs. Requests to such a model may be joined along the first axis,
// which changes their results by no more than rounding. The error names the node or port at fault.
func Batchable() Option { return func(s *settings) { s.batchable = true } }

// NoRewrites runs the nodes as they were imported, which helps to find a fault.
func NoRewrites() Option { return func(s *settings) { s.scheduling.NoRewrites = true } }

// Seed makes the random operators that have no seed of their own give the same series of results on each Open.
func Seed(seed uint64) Option { return func(s *settings) { s.scheduling.Seed = seed } }

// Backends sets the order in which backends are asked for a kernel. The CPU
// comes last if it is not named. The default is the extensions' backends, in order.
func Backends(names ...string) Option {
	return func(s *settings) { s.scheduling.Backends = slices.Clone(names) }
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
		if s.scheduling.Place == nil {
			s.scheduling.Place = map[string]string{}
		}
		for _, node := range nodes {
			s.scheduling.Place[node] = backend
		}
	}
}

// Observe calls f after each step of each run, on the run's goroutine. It must not close the model.
func Observe(f func(Event)) Option { return func(s *settings) { s.scheduling.Observe = f } }

// Registrar takes the kernels from r, which is most often a changed [DefaultRegistrar].
func Registrar(r *registrar.Registrar) Option {
	return func(s *settings) { s.scheduling.Registrar = r }
}

// Extension adds operators, kernels or a whole backend to a model.
type Extension struct {
	Backend   string // the name under which the kernels are registered; "custom" if empty
	Importers []onnx.Importer
	Kernels   []backend.Kernel
	Rules     []rewrite.Rule // applied to the nodes that the backend runs, and to those that none does

	// Device is where the kernels' values lie, or nil for the host's memory. Models share it, and do not close it.
	Device *backend.Device
}

// Name returns the name of the extension's backend.
func (e Extension) Name() string { return cmp.Or(e.Backend, "custom") }

// With opens the model with extensions.
func With(extensions ...Extension) Option {
	return func(s *settings) { s.extensions = append(s.extensions, extensions...) }
}

// DefaultRegistrar returns a new registrar that holds the CPU's kernels.
func DefaultRegistrar() *registrar.Registrar { return defaults().registrar.Clone() }

type builtIns struct {
	registrar          *registrar.Registrar
	importers          []onnx.Importer
	standard, cpuRules []rewrite.Rule
}

var defaults = sync.OnceValue(func() builtIns {
	b := builtIns{new(registrar.Registrar), builtin.Importers(), standard.Rules(), cpu.Rules()}
	if err := b.registrar.Register(cpu.Name, cpu.Kernels()...); err != nil {
		panic(err) // no input can cause it, and every test would show it
	}
	return b
})

func settle(options []Option) (*settings, error) {
	s := &settings{opening: context.Background(), scheduling: scheduler.Config{Seed: rand.Uint64()}}
	for i, option := range options {
		if option == nil {
			return nil, fmt.Errorf("option %d is nil", i+1)
		}
		option(s)
	}
	config := &s.scheduling
	if config.Threads < 0 {
		return nil, fmt.Errorf("the number of threads is %d, want 0 or more", config.Threads)
	}
	config.Done, s.importing.Done = s.opening.Done(), s.opening.Done()
	config.Registrar = cmp.Or(config.Registrar, defaults().registrar)
	config.Rules = map[string][]rewrite.Rule{"": defaults().standard, cpu.Name: defaults().cpuRules}
	switch s.weights {
	case tensor.Undefined, tensor.Float32:
	case tensor.Float16, tensor.BFloat16:
		config.Rules[""] = slices.Concat(config.Rules[""], standard.NarrowWeights(s.weights))
	default:
		return nil, fmt.Errorf("weights are to be stored as %v, want float32, float16 or bfloat16", s.weights)
	}
	extended, err := s.addExtensions()
	if err != nil {
		return nil, err
	}
	s.importing.Importers = append(s.importing.Importers, defaults().importers...)
	if config.Backends == nil {
		config.Backends = extended
	}
	if !slices.Contains(config.Backends, cpu.Name) {
		config.Backends = append(config.Backends, cpu.Name)
	}
	for _, name := range slices.Sorted(maps.Values(config.Place)) {
		if !slices.Contains(config.Backends, name) {
			config.Backends = append(config.Backends, name)
		}
	}
	for _, name := range config.Backends {
		if known := config.Registrar.Backends(); !slices.Contains(known, name) && !slices.Contains(extended, name) && name != cpu.Name {
			return nil, fmt.Errorf("no backend is named %q; there are: %s", name, strings.Join(known, ", "))
		}
	}
	return s, nil
}

// addExtensions returns the names of their backends.
func (s *settings) addExtensions() (backends []string, err error) {
	config := &s.scheduling
	if s.extensions != nil {
		config.Registrar, config.Devices = config.Registrar.Clone(), map[string]*backend.Device{}
	}
	for _, e := range s.extensions {
		name := e.Name()
		if err := config.Registrar.Prefer(name, e.Kernels...); err != nil {
			return nil, err
		}
		s.importing.Importers = append(s.importing.Importers, e.Importers...)
		if e.Device != nil {
			config.Devices[name] = e.Device
		}
		config.Rules[name] = slices.Concat(e.Rules, config.Rules[name])
		if name != cpu.Name && !slices.Contains(backends, name) {
			backends = append(backends, name)
		}
	}
	return backends, nil
}
