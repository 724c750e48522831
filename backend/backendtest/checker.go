package backendtest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/standard"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// subject is a kernel, and what has been found of it.
type subject struct {
	backend.Kernel
	runs     int
	rounds   int // on hostile data
	fault    error
	obstacle error // the last reason that a case was not run
}

func (s *subject) result() Result {
	r := Result{Subject: fmt.Sprintf("%v %q", s.Key, s.Name), Operator: s.Operator.Name(), Runs: s.runs, Err: s.fault}
	switch {
	case r.Err != nil || r.Runs > 0:
	case s.obstacle != nil:
		r.Err = fmt.Errorf("%w: it ran no case; the last was %w", ErrUnchecked, s.obstacle)
	default:
		r.Err = fmt.Errorf("%w: there is no case for it; add one to Options.Cases", ErrUnchecked)
	}
	return r
}

// record notes how a trial went, and reports whether it was passed.
func (s *subject) record(t *trial, err error) bool {
	switch {
	case err == nil:
		s.runs++
	case leftOut(err):
		s.obstacle = fmt.Errorf("%s: %w", t.name, err)
	case s.fault == nil:
		s.fault = fmt.Errorf("%s: %w", t.name, err)
	}
	return err == nil
}

func leftOut(err error) bool {
	_, missing := errors.AsType[*registrar.NoKernelError](err)
	return missing || errors.Is(err, backend.ErrDeclined)
}

type checker struct {
	ctx       context.Context //nolint:containedctx // a checker lasts for one call
	extension tenon.Extension
	options   Options
	cases     []Case
	subjects  []*subject
	device    *backend.Device  // the extension's, guarded
	reference scheduler.Config // the CPU alone, with no rewrites
	launching []Case           // that kernels have passed on the device, the largest of each
}

func newChecker(ctx context.Context, extension tenon.Extension, options Options) (*checker, error) {
	c := &checker{ctx: ctx, extension: extension, options: options, cases: slices.Concat(options.Cases, builtInCases())}
	c.reference = scheduler.Config{
		Registrar: tenon.DefaultRegistrar(), Backends: []string{cpu.Name}, NoRewrites: true,
		Rules: map[string][]rewrite.Rule{"": slices.Concat(extension.Rules, standard.Rules())},
	}
	errs := []error{new(registrar.Registrar).Register(extension.Name(), extension.Kernels...)}
	for _, added := range options.Cases {
		errs = append(errs, added.check())
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, k := range extension.Kernels {
		if c.chosen(k.Operator.Name()) {
			c.subjects = append(c.subjects, &subject{Kernel: k})
		}
	}
	if len(c.subjects) == 0 && (options.Operators != nil || extension.Device == nil && extension.Rules == nil) {
		return nil, errors.New("it has no kernel to check")
	}
	if extension.Device != nil {
		c.device = guarded(extension.Device)
	}
	return c, nil
}

func (c *checker) chosen(operatorName string) bool {
	return c.options.Operators == nil || slices.Contains(c.options.Operators, operatorName)
}

// alone returns the configuration in which nothing but a kernel can run its operator.
func (c *checker) alone(k backend.Kernel) scheduler.Config {
	name, r := c.extension.Name(), new(registrar.Registrar)
	_ = errors.Join(r.Register(name, k), r.Register(relayBackend, relayKernels...)) // newChecker has registered them
	config := scheduler.Config{Registrar: r, Backends: []string{name, relayBackend}, NoRewrites: true, Exact: true}
	if c.device != nil {
		config.Devices = map[string]*backend.Device{name: c.device}
	}
	return config
}

// checkAlone runs a kernel on each case of its operator that fits its key.
func (c *checker) checkAlone(s *subject) {
	config, largest := c.alone(s.Kernel), Case{}
	defer func() {
		if largest.Op != nil && c.device != nil && s.fault == nil {
			c.launching = append(c.launching, largest)
		}
	}()
	for _, untyped := range c.cases {
		if reflect.TypeOf(untyped.Op) != s.Operator {
			continue
		}
		for _, typed := range untyped.forKey(s.Key) {
			if !typed.fits(s.Kernel, config) {
				continue
			}
			cases, err := c.applications(typed, s.Direction)
			if err != nil {
				s.obstacle = fmt.Errorf("%s, which has no answer: %w", typed.Name, err)
				continue
			}
			for _, applied := range cases {
				for _, how := range []feeding{allFed, firstFed} {
					t, err := c.trialOf(applied, how, how == firstFed && c.device == nil)
					if err == nil {
						c.addRounds(t, applied, how, s.rounds)
						s.rounds += len(t.rounds)
						err = t.check(c.ctx, config, 1)
					}
					if s.record(t, err) && len(t.fed) > 0 && (largest.Op == nil || applied.size() > largest.size()) {
						largest = applied
					}
					if s.fault != nil || c.ctx.Err() != nil {
						return
					}
				}
			}
		}
	}
}

// fits reports whether the operator accepts the case's dtypes, and the kernel has them exactly. A case
// with answers of its own fits even if the operator refuses it, so that its author is told.
func (c Case) fits(k backend.Kernel, config scheduler.Config) bool {
	in := make([]operator.Info, len(c.In))
	for i, t := range c.In {
		if t != nil {
			in[i] = operator.Constant(t)
		}
	}
	out, err := operator.Infer(c.Op, in)
	if err != nil {
		return c.Want != nil
	}
	_, err = config.Registrar.Resolve(registrar.Query{
		Op: c.Op, Direction: k.Direction, In: c.params().Pad(in), Out: out, Backends: config.Backends, Exact: true,
	})
	return err == nil
}

// applications returns the case with its answers, or for a backward kernel, cases of its gradients.
func (c *checker) applications(typed Case, direction backend.Direction) (cases []Case, err error) {
	if direction == backend.DirectionBackward {
		return c.gradients(typed)
	}
	typed.Want, err = c.answers(typed)
	return []Case{typed}, err
}

// answers returns a case's own, or else the CPU's: in float64 if it can.
func (c *checker) answers(typed Case) (want []*tensor.Tensor, err error) {
	if typed.Want != nil {
		return typed.Want, nil
	}
	for _, version := range []Case{typed.withFloats(tensor.Float64, false), typed} {
		var t *trial
		t, err = version.build(allFed, false, func(int) bool { return true })
		if err != nil {
			continue
		}
		want, err = t.results(c.ctx, c.reference)
		if err == nil {
			all := make([]*tensor.Tensor, len(t.graph.Outputs[0].Producer.Out))
			for i, at := range t.wantedAt {
				all[at] = want[i]
			}
			return all, nil
		}
	}
	return nil, err
}

// trialOf asks for every output that has an answer, or with the first input fed, only for the first of them.
func (c *checker) trialOf(answered Case, how feeding, relayed bool) (*trial, error) {
	var want []*tensor.Tensor
	t, err := answered.build(how, relayed, func(i int) bool {
		wanted := i < len(answered.Want) && answered.Want[i] != nil && (how == allFed || want == nil)
		if wanted {
			want = append(want, answered.Want[i])
		}
		return wanted
	})
	if err == nil && want == nil {
		err = errors.New("no output has an answer, want at least one")
	}
	t.want, t.tolerance, t.exact = want, c.tolerance(answered.In...), answered.roundsOnce()
	for _, v := range t.graph.Outputs {
		t.tolerance = max(t.tolerance, c.tolerance(tensor.New(v.DType, 0)))
	}
	return t, err
}
