package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// Variant is a case that is ready to run in one dtype with one kernel.
type Variant struct {
	row    Row
	run    func(context.Context) error
	close  func()
	events []backend.Event // of the latest run
}

// Name gives the case, dtype, backend and kernel, with slashes between and no spaces.
func (v *Variant) Name() string { return v.row.name() }

// Run computes the case once, with any casts, changes of layout and copies to a device that its kernel needs.
func (v *Variant) Run(ctx context.Context) error {
	v.events = v.events[:0]
	return v.run(ctx)
}

// Operations returns the multiplications and additions that the operator's formula needs.
func (v *Variant) Operations() float64 { return v.row.Operations }

// Close lets go of the variant's memory.
func (v *Variant) Close() { v.close() }

func (v *Variant) observe(e backend.Event) { v.events = append(v.events, e) }

// Variants prepares a case for each dtype, backend and candidate kernel that can run it.
// What cannot is described in skipped.
func Variants(ctx context.Context, c Case, options Options) (variants []*Variant, skipped []string, err error) {
	options, config, err := options.settled()
	if err != nil {
		return nil, nil, err
	}
	samples := map[bool]*sample{} // by whether their numbers are whole
	weighted := len(c.Inputs) > 1 && c.Inputs[1].Weight
	for _, dtype := range options.DTypes {
		quantised := weighted && (dtype == tensor.Int8 || dtype == tensor.Uint8)
		blocked := weighted && dtype.IsInteger() && dtype.Bits() < 8
		whole := !dtype.IsFloat() && !quantised && !blocked
		if samples[whole] == nil {
			samples[whole], err = referenceSample(ctx, c, whole, options.Backward, config)
			if err != nil {
				return nil, nil, fmt.Errorf("%v: %w", c, err)
			}
		}
		s := *samples[whole]
		s.quantised, s.blocked = quantised && !s.backward, blocked && !s.backward
		for _, name := range options.Backends {
			config.Backends = slices.Compact([]string{name, cpu.Name})
			found, err := s.candidates(ctx, dtype, config, options.Candidates)
			if ctx.Err() != nil {
				return nil, nil, ctx.Err()
			}
			if err != nil {
				skipped = append(skipped, fmt.Sprintf("%v in %v on %s: %v", c, dtype, name, err))
			}
			variants = append(variants, found...)
		}
	}
	return variants, skipped, nil
}

// referenceSample fills a case with numbers, and computes it in float64 if any backend can.
func referenceSample(ctx context.Context, c Case, whole, backward bool, config scheduler.Config) (*sample, error) {
	s, err := newSample(c, whole)
	if err != nil {
		return nil, err
	}
	s.backward = backward
	config.Backends, config.NoRewrites = slices.Insert(config.Registrar.Backends(), 0, cpu.Name), true
	if v, result, err := s.prepare(ctx, tensor.Float64, config); err == nil {
		s.reference = result
		v.Close()
	}
	return s, nil
}

// candidates returns the variant that a model would get, and then one for each other kernel that takes its place.
func (s *sample) candidates(ctx context.Context, dtype tensor.DType, config scheduler.Config, wanted []string) ([]*Variant, error) {
	chosen, _, err := s.prepare(ctx, dtype, config)
	if err != nil {
		return nil, err
	}
	if chosen.row.Backend != config.Backends[0] {
		chosen.Close()
		return nil, errors.New("the backend has no kernel for it")
	}
	chosen.row.Default = true
	variants, tried, all := []*Variant{chosen}, []string{chosen.kernel()}, config.Registrar
	for _, entry := range all.List() {
		if entry.Backend != chosen.row.Backend || stepName(entry) != chosen.row.Operator || slices.Contains(tried, entry.Name) {
			continue
		}
		tried = append(tried, entry.Name)
		config.Registrar, err = onlyCandidate(all, entry)
		if err != nil {
			return nil, err
		}
		// A candidate that declines is left out.
		if v, _, err := s.prepare(ctx, dtype, config); err == nil && v.kernel() == entry.Name {
			variants = append(variants, v)
		} else if err == nil {
			v.Close()
		}
	}
	config.Registrar = all
	variants, err = s.addProducts(ctx, variants, dtype, config)
	if err != nil {
		return nil, err
	}
	variants = slices.DeleteFunc(variants, func(v *Variant) bool {
		unwanted := len(wanted) > 0 && !slices.Contains(wanted, v.row.Kernel) && !slices.Contains(wanted, v.kernel())
		if unwanted {
			v.Close()
		}
		return unwanted
	})
	if len(variants) == 0 {
		return nil, fmt.Errorf("none of the kernels %v runs it; there are %v", wanted, tried)
	}
	return variants, nil
}

// kernel returns the name of the variant's kernel, without the instruction set that it multiplies with.
func (v *Variant) kernel() string {
	name, _, _ := strings.Cut(v.row.Kernel, "+")
	return name
}

// addProducts adds a variant for each other instruction set that one of the CPU's kernels can multiply with.
func (s *sample) addProducts(ctx context.Context, variants []*Variant, dtype tensor.DType, config scheduler.Config) ([]*Variant, error) {
	if !slices.ContainsFunc(variants, func(v *Variant) bool { return v.row.Backend == cpu.Name && v.kernel() != v.row.Kernel }) {
		return variants, nil
	}
	for _, product := range cpu.Products() {
		kernels := cpu.KernelsOn(product)
		config.Registrar = config.Registrar.Clone()
		if err := errors.Join(config.Registrar.Deregister(cpu.Name, kernels...), config.Registrar.Register(cpu.Name, kernels...)); err != nil {
			return nil, err
		}
		v, _, err := s.prepare(ctx, dtype, config)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(variants, func(other *Variant) bool { return other.row.Kernel == v.row.Kernel }) {
			v.Close()
		} else {
			variants = append(variants, v)
		}
	}
	return variants, nil
}

// stepName returns the operator's name in the steps that a kernel runs.
func stepName(entry registrar.Entry) string {
	if entry.Direction == backend.DirectionBackward {
		return entry.Operator.Name() + "Backward"
	}
	return entry.Operator.Name()
}

func onlyCandidate(r *registrar.Registrar, keep registrar.Entry) (*registrar.Registrar, error) {
	r = r.Clone()
	for _, entry := range r.List() {
		if entry.Backend == keep.Backend && stepName(entry) == stepName(keep) && entry.Name != keep.Name {
			if err := r.Deregister(entry.Backend, entry.Kernel); err != nil {
				return nil, err
			}
		}
	}
	return r, nil
}

// prepare compiles the sample and runs it once.
func (s *sample) prepare(ctx context.Context, dtype tensor.DType, config scheduler.Config) (*Variant, []float64, error) {
	b := &graph.Builder{Graph: new(graph.Graph), Name: operator.Name(s.Op)}
	in, out := s.build(b, dtype), map[string]tensor.Value{}
	if b.Err() != nil {
		return nil, nil, b.Err()
	}
	v := &Variant{row: Row{Case: s.String(), DType: dtype.String()}}
	if n := b.Added()[slices.IndexFunc(b.Added(), func(n *graph.Node) bool { return operator.Name(n.Op) == b.Name })]; n.Out[0].Sized() {
		v.row.Operations = operator.Operations(n.Op, graph.Infos(n.In), graph.Infos(n.Out))
	}
	names := []string{"y"}
	if s.backward {
		v.row.Case = "backward " + v.row.Case
		v.row.Operations *= float64(min(len(b.Graph.Outputs), 2)) // as for operator.Backward
		for i := range b.Graph.Outputs[1:] {
			names = append(names, fmt.Sprint("y", i))
		}
	}
	config.Observe = v.observe
	plan, err := scheduler.Compile(b.Graph, names, config)
	if err != nil {
		return nil, nil, err
	}
	v.run, v.close = func(ctx context.Context) error { return plan.Run(ctx, in, out) }, plan.Close
	if err := v.Run(ctx); err != nil {
		v.Close()
		return nil, nil, err
	}
	if !v.describe(b.Name) {
		v.Close()
		return nil, nil, errors.New("it needs no step, being a view or known beforehand")
	}
	if s.blocked && (v.row.Operator == "FC" || v.row.Operator == "MatMul") {
		v.Close()
		return nil, nil, fmt.Errorf("no kernel keeps its weight in %d bits", dtype.Bits())
	}
	var result, want []float64
	if y, ok := out["y"].(*tensor.Tensor); ok {
		result, want = s.decode(y), s.answer(y.DType())
	}
	v.row.Error, v.row.onDevice = relativeError(result, want), config.Devices[v.row.Backend] != nil
	return v, result, nil
}

// role is what a step does for the operator under test.
type role uint8

const (
	computes role = iota
	casts
	laysOut
	prepares

	roles = iota
)

func roleOf(e backend.Event, tested string) role {
	switch {
	case e.Node == forwardName:
		return prepares
	case e.Fallback:
		return casts
	case e.Operator == tested:
	case slices.Contains([]string{"Cast", "QuantizeLinear", "DequantizeLinear", "FlipSign"}, e.Operator):
		return casts
	case e.Operator == "Transpose", isCopy(e):
		return laysOut
	}
	return computes
}

func isCopy(e backend.Event) bool { return e.Operator == "upload" || e.Operator == "download" }

// describe names the kernel that does most of the work, and reports whether there is one.
func (v *Variant) describe(tested string) bool {
	most := -1.0
	v.row.Native, v.row.tested = true, tested
	for _, e := range v.events {
		switch roleOf(e, tested) {
		case casts:
			v.row.Native = false
		case computes:
			v.row.count(e)
			v.row.Bytes += e.Bytes
			if e.Operations > most {
				most, v.row.Operator, v.row.Backend, v.row.Kernel = e.Operations, e.Operator, e.Backend, e.Kernel
			}
		case laysOut, prepares:
		}
	}
	return most >= 0
}
