package bench

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/standard"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// Options says which variants to compare. The zero value is float32 on every backend.
type Options struct {
	// DTypes are those of a case's inputs, or those in which a model's weights are stored.
	DTypes     []tensor.DType
	Backends   []string
	Candidates []string // the names of the kernels to try; all if empty
	Extensions []tenon.Extension
	// Backward times the gradients of all of a case's inputs, weights too. Errors are those of
	// the first. [Variant.Run] also computes what they need of the operator's results.
	Backward bool

	Threads  int           // 0 is GOMAXPROCS
	Time     time.Duration // for each variant; 0 is 200 ms
	Progress func(done, total int)
}

// Registrar returns the CPU's kernels and those of the extensions.
func (o Options) Registrar() (*registrar.Registrar, error) {
	r := tenon.DefaultRegistrar()
	for _, e := range o.Extensions {
		if err := r.Prefer(e.Name(), e.Kernels...); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// settled returns the options with their defaults filled in, and the configuration that variants start from.
func (o Options) settled() (Options, scheduler.Config, error) {
	r, err := o.Registrar()
	if err != nil {
		return o, scheduler.Config{}, err
	}
	if o.Threads < 0 || o.Time < 0 {
		return o, scheduler.Config{}, fmt.Errorf("got %d threads for %v, want neither negative", o.Threads, o.Time)
	}
	for _, name := range o.Backends {
		if !slices.Contains(r.Backends(), name) {
			return o, scheduler.Config{}, fmt.Errorf("no backend is named %q; there are %v", name, r.Backends())
		}
	}
	if len(o.Backends) == 0 {
		o.Backends = r.Backends()
	}
	if len(o.DTypes) == 0 {
		o.DTypes = []tensor.DType{tensor.Float32}
	}
	if o.Progress == nil {
		o.Progress = func(_, _ int) {}
	}
	o.Threads, o.Time = min(cmp.Or(o.Threads, runtime.GOMAXPROCS(0)), runtime.GOMAXPROCS(0)), cmp.Or(o.Time, 200*time.Millisecond)
	rules := map[string][]rewrite.Rule{"": standard.Rules(), cpu.Name: cpu.Rules()}
	devices := map[string]*backend.Device{}
	for _, e := range o.Extensions {
		rules[e.Name()] = slices.Concat(e.Rules, rules[e.Name()])
		if e.Device != nil {
			devices[e.Name()] = e.Device
		}
	}
	return o, scheduler.Config{Registrar: r, BuiltIn: tenon.DefaultRegistrar(), Rules: rules, Devices: devices, Threads: o.Threads}, nil
}

func (o Options) hasDevice(backend string) bool {
	return slices.ContainsFunc(o.Extensions, func(e tenon.Extension) bool { return e.Name() == backend && e.Device != nil })
}
