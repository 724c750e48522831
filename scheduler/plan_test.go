package scheduler_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

func newScheduler(t *testing.T, g *graph.Graph) *scheduler.Scheduler {
	t.Helper()
	s, err := scheduler.New(g, testkit.Config(t, true))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func planFor(t *testing.T, s *scheduler.Scheduler, r scheduler.Request) *scheduler.Plan {
	t.Helper()
	plan, err := s.Plan(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestNewLeavesTheGraphAsItIs(t *testing.T) {
	g := network()
	nodes := g.Nodes()
	planFor(t, newScheduler(t, g), scheduler.Request{Outputs: []string{"product"}, Overrides: []string{"w"}})
	if !slices.Equal(g.Nodes(), nodes) || len(g.Inputs) != 1 || nodes[0].In[1].Const == nil {
		t.Errorf("the graph has become %v", g.Nodes())
	}
}

func TestAPlanHasFeedbackOfItsOwn(t *testing.T) {
	s := newScheduler(t, network())
	state := planFor(t, s, scheduler.Request{Outputs: []string{"product"}, Feedback: map[string]string{"product": "x"}}).NewState()
	defer state.Close()
	for _, in := range []values{{"x": testkit.F32(1, 2).Of(1, 1)}, nil} {
		if err := state.Run(t.Context(), in, values{}); err != nil {
			t.Fatal(err)
		}
	}
	if diff := testkit.Diff(state.Values()["x"], testkit.F32(1, 2).Of(-3, 3), 0); diff != "" {
		t.Error(diff)
	}
}

func TestAPlanServesDimsOfOneNameThatDiffer(t *testing.T) {
	b := graph.NewBuilder(new(graph.Graph))
	list := operator.Tensor(tensor.Float32, tensor.Symbol("n"))
	joined := b.Apply(operator.Concat{}, b.Input("a", list), b.Input("b", list))
	joined.Name = "joined"
	b.Output(b.Apply(operator.Neg{}, joined))
	plan := planFor(t, newScheduler(t, b.Graph), scheduler.Request{Outputs: []string{"joined"}})
	out := values{}
	if err := plan.Run(t.Context(), values{"a": testkit.F32(1).Of(1), "b": testkit.F32(2).Of(2, 3)}, out); err != nil {
		t.Fatal(err)
	}
	if diff := testkit.Diff(out["joined"], testkit.F32(3).Of(1, 2, 3), 0); diff != "" {
		t.Error(diff)
	}
}

func TestAPlanAllocatesNothingInARun(t *testing.T) {
	plan := planFor(t, newScheduler(t, network()), scheduler.Request{Outputs: []string{"product", "y"}})
	in, out := values{"x": testkit.F32(1, 2).Of(1, 1)}, values{}
	allocations := testing.AllocsPerRun(20, func() {
		if err := plan.Run(context.Background(), in, out); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("a run allocates %v times", allocations)
	}
}

func TestClosingEndsOnePlanOrAll(t *testing.T) {
	s := newScheduler(t, network())
	before := s.Usage()
	one := planFor(t, s, scheduler.Request{Outputs: []string{"product"}})
	run := func(plan *scheduler.Plan) error {
		return plan.Run(t.Context(), values{"x": testkit.F32(1, 2).Of(1, 1)}, values{})
	}
	one.Close()
	if err := run(one); !errors.Is(err, scheduler.ErrClosed) || s.Usage() != before {
		t.Errorf("a closed plan gives %v, and leaves %+v of %+v", err, s.Usage(), before)
	}
	other := planFor(t, s, scheduler.Request{})
	if err := errors.Join(run(other), run(s.Main())); err != nil {
		t.Fatal(err)
	}
	var runs sync.WaitGroup
	runs.Go(func() {
		for run(other) == nil {
			runtime.Gosched()
		}
	})
	s.Main().Close()
	runs.Wait()
	_, err := s.Plan(t.Context(), scheduler.Request{})
	for _, err := range []error{err, run(other), run(s.Main())} {
		if !errors.Is(err, scheduler.ErrClosed) {
			t.Errorf("after Close, got %v", err)
		}
	}
}

func TestPlanStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := newScheduler(t, network()).Plan(ctx, scheduler.Request{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
