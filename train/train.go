// Package train fine-tunes a model, and finds gradients.
//
//	trainer, err := train.New(train.File("model.onnx"), train.Config{
//		Weights:   []string{"classifier.*"},
//		Loss:      train.CrossEntropy("logits", "labels"),
//		Optimizer: train.AdamW{Rate: 1e-3},
//	})
//	defer trainer.Close()
//	loss, err := trainer.Step(ctx, tenon.Values{"input": x, "labels": labels})
//	err = trainer.Save("tuned.onnx")
//
// A [Trainer] has its own copy of the weights, so it never disturbs a model that
// is serving. A [Gradient] finds gradients and changes nothing.
package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator/descent"
	"github.com/tenon/tenon/rewrite/gradient"
	"github.com/tenon/tenon/tensor"
)

// ErrNotFinite is wrapped by the error of a step whose loss or gradient is NaN or infinite.
var ErrNotFinite = descent.ErrNotFinite

// UnsupportedError lists the operators that have no gradient and would need one.
// They are in its field Operators, a slice of [Unsupported].
type UnsupportedError = gradient.UnsupportedError

// Unsupported is one operator of an [UnsupportedError]: its Name, and the names of its Nodes.
type Unsupported = gradient.Unsupported

// Config says what to train, and how.
type Config struct {
	// Weights chooses those to train, by their names or those of nodes that read them. In a name, * stands
	// for any text, but passes over scalars and running statistics. If the list is empty, it is "*".
	Weights []string
	// Frozen takes some of those out again.
	Frozen []string

	Loss      Loss
	Optimizer Optimizer
	// NoDecay names the weights that the optimiser's WeightDecay spares, often biases and norms.
	NoDecay []string
	// MaxNorm, unless it is 0, scales the gradients down so that their L2 norm, all together, is at most this.
	MaxNorm float64
	// Schedule, unless it is nil, gives the factor of the optimiser's Rate after so many steps.
	Schedule func(steps int) float64
}

// Trainer trains a model. Its methods may be called from any goroutine, and take turns.
type Trainer struct {
	mutex sync.Mutex
	*program
	source  Source
	config  Config
	rate    float64
	state   descent.State
	in, out tenon.Values
	closed  bool
}

// New prepares to train a model. The options are those of [tenon.Open], except that
// the loss decides the outputs. An operator with no gradient gives an [*UnsupportedError].
func New(source Source, config Config, options ...tenon.Option) (*Trainer, error) {
	rule, err := config.rule()
	if err != nil {
		return nil, err
	}
	t := &Trainer{source: source, config: config, rate: rule.Rate, state: descent.State{Rule: rule}, in: tenon.Values{}, out: tenon.Values{}}
	r := request{loss: config.Loss, chosen: config.Weights, frozen: config.Frozen, training: true, moments: rule.Moments(), finish: t.addUpdate}
	t.program, err = compile(source, r, options)
	if err != nil {
		return nil, err
	}
	return t, nil
}

// addUpdate ends the graph with the step that changes the weights.
func (t *Trainer) addUpdate(p *program, b *graph.Builder, loss *graph.Value, gradients map[string]*graph.Value) ([]*graph.Value, error) {
	spared, err := p.readers.match(t.config.NoDecay, p.chosen, nil)
	if err != nil {
		return nil, fmt.Errorf("in NoDecay, %w", err)
	}
	in := []*graph.Value{b.Cast(loss, tensor.Float64)}
	for _, w := range p.lastFirst {
		if gradients[w.Name] == nil {
			continue
		}
		for i := 0; i < t.state.Moments() && !w.Statistic; i++ {
			w.Moments = append(w.Moments, p.zeros(w.Value.DType(), w.Value.Dims()))
		}
		w.NoDecay = spared[w.Name]
		t.state.Weights, in = append(t.state.Weights, w), append(in, gradients[w.Name])
	}
	b.Name = "update"
	return []*graph.Value{b.Apply(descent.Update{State: &t.state}, in...)}, nil
}

// Step computes the loss on a batch, which has the model's inputs and the loss's,
// and moves the weights. It returns the loss as it was before. After any
// error, such as [ErrNotFinite] or the context's, the trainer is as it was.
func (t *Trainer) Step(ctx context.Context, batch tenon.Values) (loss float64, err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.closed {
		return 0, tenon.ErrClosed
	}
	steps := t.state.Steps
	if t.config.Schedule != nil {
		t.state.Rate = t.rate * t.config.Schedule(steps)
		if !isSize(t.state.Rate) {
			return 0, fmt.Errorf("the schedule gives a rate of %v after %d steps, want a finite one that is not negative", t.state.Rate, steps)
		}
	}
	defer clear(t.in)
	if err := t.feed(t.in, batch); err != nil {
		return 0, err
	}
	// A step's random numbers depend on its number alone, so that a run that is resumed draws the same.
	var seeds rand.PCG
	seeds.Seed(t.seed, uint64(steps))
	t.plan.Reseed(seeds.Uint64())
	err = t.plan.Run(ctx, t.in, t.out)
	if t.state.Steps > steps {
		return t.state.Loss, nil // even if the context has just ended
	}
	if errors.Is(err, ErrNotFinite) {
		if fault, ok := errors.AsType[*tenon.NodeError](err); ok {
			err = fault.Err
		}
	}
	return 0, cmp.Or(err, ctx.Err())
}

// Steps returns the number of steps that have changed the weights.
func (t *Trainer) Steps() int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.state.Steps
}

// GradientNorm returns the L2 norm of all the gradients in the latest step, before clipping.
func (t *Trainer) GradientNorm() float64 {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.state.Norm
}

// Inputs returns what a batch holds: the model's inputs, and then the loss's.
func (t *Trainer) Inputs() []tenon.Port { return t.ports() }

// Weights returns a copy of each weight that training changes, or nil after Close. Narrow floats are trained as float32.
func (t *Trainer) Weights() map[string]*tensor.Tensor {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.closed {
		return nil
	}
	weights := t.current()
	for name, w := range weights {
		weights[name] = w.Clone()
	}
	return weights
}

func (t *Trainer) current() map[string]*tensor.Tensor {
	weights := make(map[string]*tensor.Tensor, len(t.state.Weights))
	for _, w := range t.state.Weights {
		weights[w.Name] = w.Value
	}
	return weights
}

// Explain describes the plan of a step, as [tenon.Model.Explain] does.
func (t *Trainer) Explain() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.plan.Explain()
}

// Close waits for a step in flight, and lets go of the trainer's memory.
func (t *Trainer) Close() error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.closed = true
	t.close()
	return nil
}
