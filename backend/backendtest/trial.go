package backendtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// trial is a graph, what it is fed, and what it should give.
type trial struct {
	name      string
	graph     *graph.Graph
	fed, want []*tensor.Tensor
	tolerance float64
	exact     bool // its whole answers allow no error
	// Of a case, fedAt has the places of what is fed among its inputs, and wantedAt of what is wanted among its outputs.
	fedAt, wantedAt []int
	rounds          []round
}

// feeding says how a case's inputs reach its node.
type feeding uint8

const (
	allFed feeding = iota
	// firstFed makes the other inputs constants, and the first's first dim a symbol. On the host, the
	// first input and the outputs lie between other steps, where a kernel may work in place or on views.
	firstFed
)

func (f feeding) String() string { return [...]string{"all inputs fed", "the first input fed"}[f] }

// relay copies a value, so that it lies in the arena.
type relay struct{ operator.Identity }

const relayBackend = "backendtest"

var relayKernels = backend.Func[func(backend.Any) backend.Any]("relay", func(_ relay, f *backend.Frame) error {
	copy(backend.Out[backend.Any](f, 0), backend.In[backend.Any](f, 0))
	return nil
})

// build makes a trial of a case, with no answers yet. It keeps only the outputs that are wanted.
func (c Case) build(how feeding, relayed bool, wanted func(output int) bool) (*trial, error) {
	b := &graph.Builder{Graph: new(graph.Graph), Name: operator.Name(c.Op)}
	t, in := &trial{name: fmt.Sprintf("%s, as %v, with %v", c.Name, c.dtypes(), how), graph: b.Graph}, make([]*graph.Value, len(c.In))
	pass := func(v *graph.Value) *graph.Value {
		if !relayed || v.DType == tensor.String {
			return v
		}
		return b.Apply(relay{}, v)
	}
	for i, value := range c.In {
		switch {
		case value == nil:
		case c.params().At(i).Shaping || how == firstFed && len(t.fed) > 0:
			in[i] = b.Constant(value)
		default:
			info := operator.Constant(value).Type()
			if how == firstFed && info.Rank() > 0 {
				info.Shape = append(tensor.Shape{tensor.Symbol("n")}, info.Shape[1:]...)
			}
			in[i], t.fed = pass(b.Input(strconv.Itoa(len(t.fed)), info)), append(t.fed, value)
			t.fedAt = append(t.fedAt, i)
		}
	}
	for i, v := range b.Add(c.Op, in...).Out {
		if v.Present() && wanted(i) {
			b.Output(pass(v))
			t.wantedAt = append(t.wantedAt, i)
		}
	}
	return t, b.Err()
}

// compiled is a trial that is ready to run.
type compiled struct {
	*scheduler.Plan
	trial   *trial
	outputs []string
	out     map[string]tensor.Value
}

func (t *trial) compile(config scheduler.Config) (s *compiled, err error) {
	s = &compiled{trial: t, out: map[string]tensor.Value{}}
	for i := range t.graph.Outputs {
		s.outputs = append(s.outputs, fmt.Sprint("output ", i))
	}
	s.Plan, err = scheduler.Compile(t.graph.Clone(), s.outputs, config)
	return s, err
}

// run poisons the outputs of the run before, and computes them again.
func (s *compiled) run(ctx context.Context, fed []*tensor.Tensor) (results []*tensor.Tensor, err error) {
	in := map[string]tensor.Value{}
	for i, t := range fed {
		in[s.trial.graph.Inputs[i].Name] = t.Clone()
	}
	for _, v := range s.out {
		if t, ok := v.(*tensor.Tensor); ok {
			copy(t.Bytes(), poisoned(len(t.Bytes())))
		}
	}
	if err := s.Run(ctx, in, s.out); err != nil {
		return nil, err
	}
	for i, t := range fed {
		if after := in[s.trial.graph.Inputs[i].Name].(*tensor.Tensor); !slices.Equal(after.Bytes(), t.Bytes()) {
			return nil, fmt.Errorf("the run changed its input %d", i)
		}
	}
	for _, name := range s.outputs {
		t, ok := s.out[name].(*tensor.Tensor)
		if !ok {
			return nil, fmt.Errorf("%s is %v, want a tensor", name, s.out[name])
		}
		results = append(results, t.Clone())
	}
	return results, nil
}

// results runs the trial once.
func (t *trial) results(ctx context.Context, config scheduler.Config) ([]*tensor.Tensor, error) {
	s, err := t.compile(config)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.run(ctx, t.fed)
}

// check runs the trial on other data so many times, so that what is left in memory is wrong, and then on its own.
// Its rounds count as other data. A fault on its own data is the plainer, so it is the one returned.
func (t *trial) check(ctx context.Context, config scheduler.Config, runsBefore int) error {
	s, err := t.compile(config)
	if err != nil {
		return err
	}
	defer s.Close()
	var other []*tensor.Tensor
	for _, fed := range t.fed {
		if fed.DType().IsFloat() || len(other) == 0 {
			fed = reversed(fed)
		}
		other = append(other, fed)
	}
	var hostileFault error
	for _, r := range t.rounds {
		got, err := s.run(ctx, r.fed)
		if err == nil {
			err = judge(got, r.want, r.exact, func(i int) agreement { return r.agreement(i, t.tolerance) })
		}
		if err != nil && hostileFault == nil {
			hostileFault = fmt.Errorf("on %v: %w", r.hostility, err)
		}
	}
	for range runsBefore - len(t.rounds) {
		if _, err := s.run(ctx, other); err != nil {
			break // that data may be invalid, and a fault of the kernel's shows again
		}
	}
	got, err := s.run(ctx, t.fed)
	if err != nil {
		return err
	}
	fault := judge(got, t.want, t.exact, func(i int) agreement { return within(t.tolerance, t.want[i].Floats()) })
	return cmp.Or(fault, hostileFault)
}
