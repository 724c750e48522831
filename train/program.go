package train

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator/descent"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/gradient"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// request is what a [Trainer] or a [Gradient] wants compiled.
type request struct {
	loss           Loss
	chosen, frozen []string
	training       bool
	moments        int // that each weight will have
	// finish returns the graph's outputs: one for a trainer, and otherwise the loss and a gradient for each of p.chosen.
	finish func(p *program, b *graph.Builder, loss *graph.Value, gradients map[string]*graph.Value) ([]*graph.Value, error)
}

// program is a compiled loss with its gradients. The chosen weights are inputs of its plan, and lie in its own memory.
type program struct {
	plan      *scheduler.Plan
	options   []tenon.Option
	inputs    []tenon.Port // those that the caller gives
	chosen    []string     // sorted
	weights   map[string]*descent.Weight
	lastFirst []*descent.Weight // in the order in which their gradients are ready
	readers   readers
	// firstValues has the weights that the loss makes, as its Build first gave them.
	firstValues map[string]*tensor.Tensor
	hasHead     bool // the loss may have results to serve
	frozenSum   uint32
	seed        uint64
	memory      memory.Store
}

// lossName is the name of the plan's first output.
const lossName = "(loss)"

func compile(source Source, r request, options []tenon.Option) (*program, error) {
	if err := r.loss.check(); err != nil {
		return nil, err
	}
	p := &program{options: slices.Clone(options), weights: map[string]*descent.Weight{}}
	if err := source.use(options, func(d draft) error { return p.compile(d, r) }); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *program) compile(d draft, r request) error {
	if d.Config.Feedback != nil {
		return errors.New("the option Feedback is given, but no gradient flows from one run to the next")
	}
	if d.Config.Budget != nil {
		return errors.New("the option Within is given, but a budget counts neither trained weights nor the optimiser's state")
	}
	if err := p.choose(d, r); err != nil {
		return err
	}
	m, err := d.Import(r.loss.Of, slices.DeleteFunc(slices.Sorted(maps.Keys(p.weights)), p.madeByLoss))
	if err != nil {
		return err
	}
	b := &graph.Builder{Graph: m.Graph, Name: "loss"}
	added, err := r.loss.attach(b)
	if err == nil {
		err = setWeights(added.weights, p.firstValues)
	}
	if err != nil {
		return err
	}
	for _, v := range added.weights {
		if p.weights[v.Name] != nil {
			b.Graph.Replace(v, b.Input(v.Name, v.Info))
		}
	}
	p.connect(b)
	names, config := []string{lossName}, d.Config
	if !r.training {
		names = append(names, p.chosen...)
	}
	if err := scheduler.Optimize(b.Graph, config, gradient.Fusions()...); err != nil {
		return err
	}
	if err := p.differentiate(b, r, d.backendRules()); err != nil {
		return err
	}
	p.seed = config.Seed
	p.plan, err = scheduler.Compile(m.Graph, names, config)
	return err
}

func (p *program) madeByLoss(weight string) bool { return p.firstValues[weight] != nil }

// connect gives the inputs that stand for weights the dtypes of the copies, and makes the next values of statistics outputs.
func (p *program) connect(b *graph.Builder) {
	inputs := b.Graph.Inputs
	b.Graph.Inputs = nil
	for _, v := range inputs {
		w := p.weights[v.Name]
		if w == nil {
			p.inputs = append(p.inputs, tenon.Port{Name: v.Name, Type: v.Type()})
		} else if w.Statistic {
			b.Output(b.Cast(nextStatistic(v), w.Value.DType()))
		}
		if w == nil || w.Value.DType() == v.DType {
			b.Graph.Inputs = append(b.Graph.Inputs, v)
		} else {
			b.Graph.Replace(v, b.Cast(b.Input(v.Name, v.As(w.Value.DType())), v.DType))
		}
	}
}

func (p *program) differentiate(b *graph.Builder, r request, rules []rewrite.Rule) error {
	g, results := b.Graph, map[string]*graph.Value{}
	varied := slices.DeleteFunc(slices.Clone(g.Inputs), func(v *graph.Value) bool {
		_, found := slices.BinarySearch(p.chosen, v.Name)
		return !found
	})
	p.orderWeights(g)
	gradients, err := gradient.Add(b, gradient.Request{
		Outputs: g.Outputs[:1:1], Gradients: []*graph.Value{b.Scalar(g.Outputs[0].DType, 1)}, Inputs: varied, Rules: rules,
	})
	if err != nil {
		return err
	}
	for i, v := range varied {
		if gradients[i] != nil {
			results[v.Name] = gradients[i]
		} else if slices.Contains(r.chosen, v.Name) {
			return fmt.Errorf("the loss has no gradient with respect to %q, as nothing that has a slope joins them", v.Name)
		}
	}
	if len(results) == 0 {
		return errors.New("the loss has no gradient with respect to any chosen weight, as nothing that has a slope joins them")
	}
	next := g.Outputs[1:]
	for _, v := range g.Inputs {
		if w := p.weights[v.Name]; w != nil && w.Statistic {
			results[v.Name], next = next[0], next[1:]
		}
	}
	outputs, err := r.finish(p, b, g.Outputs[0], results)
	setOutputs(b, outputs...)
	return errors.Join(err, b.Err())
}

// orderWeights lists the weights from the last that is read to the first. Steps are
// planned in the order of what needs them, so each activation is then freed as soon as it can be.
func (p *program) orderWeights(g *graph.Graph) {
	listed := map[*descent.Weight]bool{nil: true}
	for _, n := range g.Nodes() {
		for _, v := range n.In {
			if v != nil && v.Producer == nil && !listed[p.weights[v.Name]] {
				listed[p.weights[v.Name]], p.lastFirst = true, append(p.lastFirst, p.weights[v.Name])
			}
		}
	}
	slices.Reverse(p.lastFirst)
}

// feed puts a caller's inputs and the weights in one map.
func (p *program) feed(all, given tenon.Values) error {
	for name, v := range given {
		if !slices.ContainsFunc(p.inputs, func(in tenon.Port) bool { return in.Name == name }) {
			return &tenon.InputError{Name: name, Got: "a name that neither the model nor the loss has", Want: fmt.Sprintf("one of %q", onnx.Names(p.inputs))}
		}
		all[name] = v
	}
	for name, w := range p.weights {
		all[name] = w.Value
	}
	return nil
}

func (p *program) ports() []tenon.Port {
	ports := slices.Clone(p.inputs)
	for i := range ports {
		ports[i].Type.Shape = slices.Clone(ports[i].Type.Shape)
	}
	return ports
}

func (p *program) close() {
	if p.plan != nil {
		p.plan.Close()
	}
	p.memory.Free()
}
