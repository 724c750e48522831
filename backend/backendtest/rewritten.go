package backendtest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/onnx/builtin"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// together returns the configuration of a model that is opened with the extension.
// If only is set, its rivals for its operator are left out.
func (c *checker) together(only *subject, noRewrites bool) scheduler.Config {
	name, r := c.extension.Name(), tenon.DefaultRegistrar()
	for _, k := range slices.Backward(c.extension.Kernels) {
		_ = r.Deregister(name, k) // it is there only if the extension is the CPU
		if only == nil || k.Operator != only.Operator || k.Direction != only.Direction || k.Name == only.Name {
			_ = r.Prefer(name, k) // newChecker has registered it
		}
	}
	rest := tenon.Extension{Backend: name, Rules: c.extension.Rules, Device: c.device}
	config, _ := tenon.Configure(tenon.Registrar(r), tenon.With(rest), tenon.Seed(0)) // none of these can be refused
	config.NoRewrites = noRewrites
	return config
}

// checkRewritten runs cases and models as a user would, and credits the kernels that they reach.
func (c *checker) checkRewritten(withModels bool) Result {
	result := Result{Subject: "rewrites and fallback"}
	trials, err := c.modelTrials(withModels)
	result.Err = err
	if c.extension.Rules != nil {
		trials = append(c.caseTrials(), trials...)
	}
	usual, rivals := c.together(nil, false), map[*subject]scheduler.Config{}
	for _, t := range trials {
		steps, err := c.observe(t, usual)
		if err != nil && !leftOut(err) && result.Err == nil {
			result.Err = fmt.Errorf("%s, which ran %v: %w", t.name, kernelNames(steps), err)
		}
		if err != nil || len(steps) == 0 {
			continue
		}
		result.Runs++
		for _, s := range c.subjects {
			switch {
			case slices.ContainsFunc(steps, s.ran):
				s.runs++
			case s.runs < enoughRuns && s.fault == nil && slices.ContainsFunc(steps, s.couldRun):
				if rivals[s].Registrar == nil {
					rivals[s] = c.together(s, false)
				}
				if steps, err := c.observe(t, rivals[s]); leftOut(err) || slices.ContainsFunc(steps, s.ran) {
					s.record(t, err)
				}
			}
		}
	}
	return result
}

// enoughRuns ends the search for graphs on which a kernel that is not the first choice can be tried.
const enoughRuns = 8

// observe checks a trial, and returns its steps on the extension's backend.
func (c *checker) observe(t *trial, config scheduler.Config) (steps []tenon.Event, err error) {
	config.Observe = func(e tenon.Event) {
		if e.Backend == c.extension.Name() {
			e.In, e.Out = slices.Clone(e.In), slices.Clone(e.Out)
			steps = append(steps, e)
		}
	}
	err = t.check(c.ctx, config, 1)
	return steps, err
}

func kernelNames(steps []tenon.Event) (names []string) {
	for _, e := range steps {
		names = lists.AppendNew(names, e.Operator+":"+e.Kernel)
	}
	return names
}

func (s *subject) ran(e tenon.Event) bool {
	return (e.Kernel == s.Name || strings.HasPrefix(e.Kernel, s.Name+"+")) && s.couldRun(e)
}

// couldRun reports whether a step has the kernel's operator and dtypes.
func (s *subject) couldRun(e tenon.Event) bool {
	agree := func(dtypes []tensor.DType, infos []operator.Info) bool {
		for i, dtype := range dtypes[:min(len(dtypes), len(infos))] {
			if dtype != tensor.Undefined && infos[i].Present() && infos[i].DType != dtype {
				return false
			}
		}
		return true
	}
	if s.Direction == backend.DirectionBackward {
		return e.Operator == s.Operator.Name()+"Backward" && agree(s.In, e.Out)
	}
	return e.Operator == s.Operator.Name() && agree(s.In, e.In) && agree(s.Out, e.Out)
}

// caseTrials returns the cases and their gradients in each float dtype that models are stored in, if some kernel has it.
func (c *checker) caseTrials() (trials []*trial) {
	rounds := 0
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16} {
		if !slices.ContainsFunc(c.subjects, func(s *subject) bool { return slices.Contains(s.In, dtype) }) {
			continue
		}
		for _, untyped := range c.cases {
			if !c.chosen(operator.Name(untyped.Op)) {
				continue
			}
			typed := untyped.withFloats(dtype, true)
			var err error
			typed.Want, err = c.answers(typed)
			if err != nil {
				continue
			}
			gradients, _ := c.gradients(typed) // most operators have none
			for _, answered := range append([]Case{typed}, gradients[:min(len(gradients), 1)]...) {
				for _, how := range []feeding{allFed, firstFed} {
					if t, err := c.trialOf(answered, how, false); err == nil {
						c.addRounds(t, answered, how, rounds)
						rounds += len(t.rounds)
						trials = append(trials, t)
					}
				}
			}
		}
	}
	return trials
}

// modelTrials returns small random models, in the forms that rewrites look for.
func (c *checker) modelTrials(wanted bool) (trials []*trial, err error) {
	const seeds = 6
	importing := onnx.Options{Importers: builtin.Importers()}
	for _, network := range randgraph.Networks {
		// The least difference moves a quantised value by a whole step, so no tolerance for one element suits those.
		for seed := 0; seed < seeds && wanted && !network.Rounds; seed++ {
			g := network.Draw(seed)
			model, err := onnx.Import(g.Bytes(), importing)
			if err != nil {
				return nil, err
			}
			t := &trial{name: fmt.Sprintf("the %s model %d", network.Name, seed), graph: model.Graph}
			for _, input := range model.Inputs {
				t.fed = append(t.fed, g.Feeds[input.Name].(*tensor.Tensor))
			}
			t.want, err = t.results(c.ctx, c.reference)
			if err != nil {
				return nil, err
			}
			const layers = 10 // whose errors add up
			t.tolerance, trials = layers*c.tolerance(slices.Concat(t.fed, t.want)...), append(trials, t)
		}
	}
	return trials, nil
}
