package backendtest_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// wantFault checks that one result has an error, with the given parts, or none if there are none.
func wantFault(t *testing.T, results []backendtest.Result, parts ...string) {
	t.Helper()
	var faults []string
	for _, r := range results {
		if r.Err != nil {
			faults = append(faults, r.Subject+": "+r.Err.Error())
		} else if r.Runs == 0 {
			t.Errorf("%s passed with no run", r.Subject)
		}
	}
	has := func(fault string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(fault, part) })
	}
	if len(results) == 0 || len(parts) == 0 && faults != nil || len(parts) > 0 && !slices.ContainsFunc(faults, has) {
		t.Errorf("got %d results with the faults %q, want one with %q", len(results), faults, parts)
	}
}

// unary is a kernel of Op, forward or backward, that is made of parts.
type unary[Op operator.Operator, T tensor.Float] struct {
	backend.In1[Op, T, T]
	name string
	bind func(n *backend.Node) error
	run  func(f *backend.Frame, x, y []T)
}

func (k unary[Op, T]) Name() string { return k.name }

func (k unary[Op, T]) Bind(_ Op, n *backend.Node) (backend.Step, error) {
	if k.bind != nil {
		if err := k.bind(n); err != nil {
			return nil, err
		}
	}
	return func(f *backend.Frame) error {
		x, y := k.Args(f)
		k.run(f, x, y)
		return nil
	}, nil
}

func times[T tensor.Float](factor T) func(*backend.Frame, []T, []T) {
	return func(_ *backend.Frame, x, y []T) {
		for i := range y {
			y[i] = factor * x[i]
		}
	}
}

func TestFindsFaultsOfKernels(t *testing.T) {
	type neg = unary[operator.Neg, float32]
	right := neg{name: "right", run: times[float32](-1)}
	for _, c := range []struct {
		name   string
		kernel neg
		want   []string
	}{
		{"none", neg{run: right.run}, nil},
		{"slightly off", neg{run: times[float32](-1.001)}, []string{`Neg(float32) float32 "second"`, "element 0 of float32[]"}},
		{"the tail is left", neg{run: func(f *backend.Frame, x, y []float32) { right.run(f, x, y[:max(len(y)&^7, 1)]) }},
			[]string{"element 272 of float32[3 91] is NaN", "unwritten"}},
		{"adds to its output", neg{run: func(_ *backend.Frame, x, y []float32) {
			for i := range y {
				y[i] -= x[i]
			}
		}}, []string{"is NaN"}},
		{"writes its input", neg{run: func(f *backend.Frame, x, y []float32) { right.run(f, x, y); clear(x) }}, []string{"changed its input 0"}},
		{"cannot work in place after all", neg{
			bind: func(n *backend.Node) error { n.InPlace(0, 0); return nil },
			run:  func(f *backend.Frame, x, y []float32) { clear(y); right.run(f, x, y) },
		}, []string{"with the first input fed"}},
		{"panics", neg{run: func(_ *backend.Frame, x, y []float32) { y[len(x)] = 0 }}, []string{"out of range"}},
		{"declines all", neg{bind: func(*backend.Node) error { return backend.Decline("never") }}, []string{"unchecked: it ran no case", "never"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.kernel.name = "second"
			extension := tenon.Extension{Kernels: backend.Forward(right, c.kernel)}
			wantFault(t, backendtest.Check(t.Context(), extension, backendtest.Options{Operators: []string{"Neg"}}), c.want...)
		})
	}
}

// Double is an operator that the CPU does not have.
type Double struct{ operator.Neg }

func TestOwnOperators(t *testing.T) {
	check := func(options backendtest.Options, rules []rewrite.Rule, kernels ...[]backend.Kernel) []backendtest.Result {
		return backendtest.Check(t.Context(), tenon.Extension{Kernels: slices.Concat(kernels...), Rules: rules}, options)
	}
	forward := func(name string, factor float64) []backend.Kernel {
		return backend.Forward(unary[Double, float32]{name: name, run: times(float32(factor))}, unary[Double, float64]{name: name, run: times(factor)})
	}
	literal := backendtest.Options{Operators: []string{"Double"}, Cases: []backendtest.Case{{
		Name: "doubles", Op: Double{}, In: []*tensor.Tensor{tensor.Vector[float32](1, -2)}, Want: []*tensor.Tensor{tensor.Vector[float32](2, -4)},
	}}}
	if results := check(backendtest.Options{}, nil, forward("double", 2)); !errors.Is(results[0].Err, backendtest.ErrUnchecked) {
		t.Errorf("with no case, got %v", results)
	}
	wantFault(t, check(literal, nil, forward("double", 2)))
	wantFault(t, check(literal, nil, forward("double", 3)), "doubles", "is 3, want 2")
	wantFault(t, check(backendtest.Options{Cases: []backendtest.Case{{Name: "blank"}}}, nil, forward("double", 2)), `case "blank" has no operator`)
	wantFault(t, check(backendtest.Options{}, nil), "no kernel to check")

	backward := func(factor float32) []backend.Kernel {
		return backend.Backward(unary[Double, float32]{run: func(f *backend.Frame, _, dx []float32) {
			times(factor)(f, backend.OutGradient[float32](f, 0), dx)
		}})
	}
	wantFault(t, check(literal, nil, forward("double", 2), backward(2)))
	wantFault(t, check(literal, nil, forward("double", 2), backward(1)), "backward Double", "is -0.625, want -1.25")

	// With no case, a rewrite reaches the kernels, and also one that is not the first choice.
	lower := []rewrite.Rule{rewrite.On("Neg by doubling", rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, _ operator.Neg) {
		if x := n.In[0]; x.DType == tensor.Float32 {
			e.Replace(n.Out[0], e.Apply(operator.Mul{}, e.Apply(Double{}, x), e.Constant(tensor.Scalar[float32](-0.5))))
		}
	})}
	neg, only := backend.Forward(unary[operator.Neg, float32]{run: times[float32](-1)}), backendtest.Options{Operators: []string{"Neg", "Double"}}
	wantFault(t, check(only, lower, neg, forward("first", 2)[:1], forward("second", 2)[:1]))
	wantFault(t, check(only, lower, neg, forward("first", 3)[:1]), "rewrites", "Double:first")
	wantFault(t, check(only, lower, neg, forward("first", 2)[:1], forward("second", 3)[:1]), `Double(float32) float32 "second"`, "element")
}

func TestBackwardKernelAgainstTheCPU(t *testing.T) {
	for factor, want := range map[float32][]string{-1: nil, 1: {"backward Neg", "for the inputs [0]"}} {
		kernel := unary[operator.Neg, float32]{run: func(f *backend.Frame, _, dx []float32) { times(factor)(f, backend.OutGradient[float32](f, 0), dx) }}
		wantFault(t, backendtest.Check(t.Context(), tenon.Extension{Kernels: backend.Backward(kernel)}, backendtest.Options{Operators: []string{"Neg"}}), want...)
	}
}
