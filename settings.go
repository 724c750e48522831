package tenon

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/internal/lists"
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
	scheduler.Config
	extensions  []Extension
	wholeCaches bool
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

// Configure returns what options add up to, with the defaults filled in, for those who use package scheduler themselves.
func Configure(options ...Option) (scheduler.Config, error) {
	s := &settings{Config: scheduler.Config{Seed: rand.Uint64(), Grow: standard.AppendInPlace}}
	for i, option := range options {
		if option == nil {
			return s.Config, fmt.Errorf("option %d is nil", i+1)
		}
		option(s)
	}
	err := s.fillIn()
	return s.Config, err
}

func (s *settings) fillIn() error {
	if p := s.Precision; p != tensor.Undefined && p != tensor.Float32 && p != tensor.BFloat16 {
		return fmt.Errorf("the precision is %v, want float32 or bfloat16", p)
	}
	s.Registrar, s.BuiltIn = cmp.Or(s.Registrar, defaults().registrar), defaults().registrar
	s.Rules = map[string][]rewrite.Rule{"": defaults().standard, cpu.Name: defaults().cpuRules}
	switch s.StoredAs {
	case tensor.Undefined, tensor.Float32:
	case tensor.Float16, tensor.BFloat16:
		s.Rules[""] = slices.Concat(s.Rules[""], standard.NarrowWeights(s.StoredAs))
	default:
		return fmt.Errorf("weights are to be stored as %v, want float32, float16 or bfloat16", s.StoredAs)
	}
	extended, err := s.addExtensions()
	if err != nil {
		return err
	}
	if s.wholeCaches {
		s.Import.Importers = append(s.Import.Importers, builtin.WholeCaches())
	}
	s.Import.Importers = append(s.Import.Importers, defaults().importers...)
	if s.Backends == nil {
		s.Backends = extended
	}
	s.Backends = lists.AppendNew(s.Backends, cpu.Name)
	for _, name := range slices.Sorted(maps.Values(s.Place)) {
		s.Backends = lists.AppendNew(s.Backends, name)
	}
	for _, name := range s.Backends {
		if known := s.Registrar.Backends(); !slices.Contains(known, name) && !slices.Contains(extended, name) && name != cpu.Name {
			return fmt.Errorf("no backend is named %q; there are: %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// addExtensions takes in the extensions, and returns the names of their backends.
func (s *settings) addExtensions() (backends []string, err error) {
	if s.extensions != nil {
		s.Registrar, s.Devices = s.Registrar.Clone(), map[string]*backend.Device{}
	}
	for _, e := range s.extensions {
		name := e.Name()
		if err := s.Registrar.Prefer(name, e.Kernels...); err != nil {
			return nil, err
		}
		s.Import.Importers = append(s.Import.Importers, e.Importers...)
		if e.Device != nil {
			s.Devices[name] = e.Device
		}
		s.Rules[name] = slices.Concat(e.Rules, s.Rules[name])
		if name != cpu.Name && !slices.Contains(backends, name) {
			backends = append(backends, name)
		}
	}
	return backends, nil
}
