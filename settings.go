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
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/onnx/builtin"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/standard"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// settings is what the options of one opening add up to.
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

// settle applies the options, and fills in what they leave open.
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
	config.Registrar, config.BuiltIn = cmp.Or(config.Registrar, defaults().registrar), defaults().registrar
	config.Rules = map[string][]rewrite.Rule{"": defaults().standard, cpu.Name: defaults().cpuRules}
	switch s.weights {
	case tensor.Undefined, tensor.Float32:
	case tensor.Float16, tensor.BFloat16:
		config.StoredAs = s.weights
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

// addExtensions takes in the extensions, and returns the names of their backends.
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
