package bench

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// Options says which variants to compare. The zero value is float32 on every backend.
type Options struct {
	// DTypes are those of a case's inputs, or those in which a model's weights are stored.
	DTypes     []tensor.DType
	Backends   []string
	Candidates []string // the names of the kernels to try, with or without the instruction set that follows a +; all if empty
	Extensions []tenon.Extension
	// Backward times the gradients of all of a case's inputs, weights too. Errors are those of
	// the first. [Variant.Run] also computes what they need of the operator's results.
	Backward bool
	// Precision is as for [tenon.Precision].
	Precision tensor.DType

	Threads  int           // 0 is one for each core
	Time     time.Duration // for each variant; 0 is 200 ms
	Progress func(done, total int)
}

// Registrar returns the CPU's kernels and those of the extensions.
func (o Options) Registrar() (*registrar.Registrar, error) {
	config, err := tenon.Configure(tenon.With(o.Extensions...))
	if err != nil {
		return nil, err
	}
	return config.Registrar.Clone(), nil
}

// settled returns the options with their defaults filled in, and the configuration that variants start from.
func (o Options) settled() (Options, scheduler.Config, error) {
	if o.Threads < 0 || o.Time < 0 {
		return o, scheduler.Config{}, fmt.Errorf("got %d threads for %v, want neither negative", o.Threads, o.Time)
	}
	config, err := tenon.Configure(tenon.With(o.Extensions...), tenon.Backends(o.Backends...), tenon.Threads(o.Threads), tenon.Precision(o.Precision))
	if err != nil {
		return o, config, err
	}
	if len(o.Backends) == 0 {
		o.Backends = config.Registrar.Backends()
	}
	if len(o.DTypes) == 0 {
		o.DTypes = []tensor.DType{tensor.Float32}
	}
	if o.Progress == nil {
		o.Progress = func(_, _ int) {}
	}
	o.Threads, o.Time = pool.Threads(o.Threads), cmp.Or(o.Time, 200*time.Millisecond)
	return o, config, nil
}

func (o Options) hasDevice(backend string) bool {
	return slices.ContainsFunc(o.Extensions, func(e tenon.Extension) bool { return e.Name() == backend && e.Device != nil })
}
