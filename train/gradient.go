package train

import (
	"context"
	"slices"
	"sync"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Gradient finds the gradients of a loss, and changes nothing. It serves any number of goroutines at once.
type Gradient struct {
	mutex sync.RWMutex // runs hold it for reading
	*program
}

// NewGradient prepares to differentiate a loss with respect to inputs, by
// their names, and weights, as [Config.Weights] chooses them. The options are as for [New].
func NewGradient(source Source, loss Loss, of []string, options ...tenon.Option) (*Gradient, error) {
	p, err := compile(source, request{loss: loss, chosen: of, finish: listGradients}, options)
	if err != nil {
		return nil, err
	}
	return &Gradient{program: p}, nil
}

func listGradients(p *program, b *graph.Builder, loss *graph.Value, gradients map[string]*graph.Value) ([]*graph.Value, error) {
	outputs := []*graph.Value{loss}
	for _, name := range p.chosen {
		if gradients[name] == nil {
			x := b.Graph.Inputs[slices.IndexFunc(b.Graph.Inputs, func(v *graph.Value) bool { return v.Name == name })]
			gradients[name] = b.Apply(operator.Expand{}, b.Scalar(x.DType, 0), b.Dims(x))
		}
		outputs = append(outputs, gradients[name])
	}
	return outputs, nil
}

// Inputs returns what a run takes: the model's inputs, and then the loss's.
func (g *Gradient) Inputs() []tenon.Port { return g.ports() }

// Run returns the loss, and each gradient under the name of its input or weight. They need not be finite.
func (g *Gradient) Run(ctx context.Context, in tenon.Values) (loss float64, gradients tenon.Values, err error) {
	g.mutex.RLock()
	defer g.mutex.RUnlock()
	all, out := tenon.Values{}, tenon.Values{}
	if err := g.feed(all, in); err != nil {
		return 0, nil, err
	}
	if err := g.plan.Run(ctx, all, out); err != nil {
		return 0, nil, err
	}
	loss = out[lossName].(*tensor.Tensor).Floats()[0]
	delete(out, lossName)
	return loss, out, nil
}

// Explain describes the plan, as [tenon.Model.Explain] does.
func (g *Gradient) Explain() string {
	g.mutex.RLock()
	defer g.mutex.RUnlock()
	return g.plan.Explain()
}

// Close waits for the runs in flight, and lets go of the memory.
func (g *Gradient) Close() error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.close()
	return nil
}
