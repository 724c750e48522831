package tenon

import (
	"cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
)

// Registrar takes the kernels from r, which is most often a changed [DefaultRegistrar].
func Registrar(r *registrar.Registrar) Option {
	return func(s *settings) { s.Registrar = r }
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
