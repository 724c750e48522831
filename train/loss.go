package train

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Loss is the number that is differentiated, as a function of some of a model's values.
type Loss struct {
	// Of names those values: outputs, or any others in the main graph.
	Of []string
	// Build adds the nodes that give one float, and inputs for what else they
	// need, such as labels. If it is nil, the one value in Of is the loss.
	//
	// The weights that it makes, such as a new head's, are trained as the model's are, and
	// what it marks with [graph.Builder.Output] is saved with the model. It is called several times.
	Build func(b *graph.Builder, values []*graph.Value) *graph.Value
}

// CrossEntropy is the mean of -log(softmax(logits)[label]), with the classes along the last axis.
// It adds an int64 input of labels, which has the other axes. A label of -100 leaves its row out.
// The result of a Softmax is refused, since a second one would stall the training: name its input.
func CrossEntropy(logits, labels string) Loss {
	return Loss{[]string{logits}, func(b *graph.Builder, values []*graph.Value) *graph.Value {
		if n := beforeViews(values[0]).Producer; n != nil {
			if _, twice := n.Op.(operator.Softmax); twice {
				b.Failf("%q is the result of a Softmax, want logits: name its input, %q", logits, beforeViews(n.In[0]).Name)
			}
		}
		info := inputLike(b, values[0]).As(tensor.Int64)
		if info.Rank() > 0 {
			info.Shape = info.Shape[:info.Rank()-1]
		}
		return b.Apply(operator.CrossEntropy{}, widened(b, values[0]), b.Input(labels, info))
	}}
}

// beforeViews follows v back through the nodes that only change its dims or dtype.
func beforeViews(v *graph.Value) *graph.Value {
	if v.Producer != nil {
		switch v.Producer.Op.(type) {
		case operator.Identity, operator.Reshape, operator.Flatten, operator.Squeeze, operator.Cast:
			return beforeViews(v.Producer.In[0])
		}
	}
	return v
}

// SquaredError is the mean of (output-target)². It adds the input target, which has the output's type.
func SquaredError(output, target string) Loss {
	return Loss{[]string{output}, func(b *graph.Builder, values []*graph.Value) *graph.Value {
		return b.Apply(operator.SquaredError{}, widened(b, values[0]), widened(b, b.Input(target, inputLike(b, values[0]))))
	}}
}

// Weighted is the sum of output*gradient, where gradient is a new input of the output's type. So it passes
// back a gradient that the caller has found; one that is 1 at a class and 0 elsewhere asks what that class rests on.
func Weighted(output, gradient string) Loss {
	return Loss{[]string{output}, func(b *graph.Builder, values []*graph.Value) *graph.Value {
		y := values[0]
		// The reshape refuses a gradient that the product would broadcast.
		dy := b.Apply(operator.Reshape{AllowZero: true}, b.Input(gradient, inputLike(b, y)), b.Dims(y))
		return b.Apply(operator.ReduceSum{}, b.Apply(operator.Mul{}, widened(b, y), widened(b, dy)))
	}}
}

// inputLike returns v's type with only the dims that a run can check against its inputs.
func inputLike(b *graph.Builder, v *graph.Value) operator.Info {
	info := v.Type()
	info.Shape = slices.Clone(info.Shape)
	for i, d := range info.Shape {
		_, fixed := d.Int()
		if !fixed && !slices.ContainsFunc(b.Graph.Inputs, func(in *graph.Value) bool { return slices.Contains(in.Shape, d) }) {
			info.Shape[i] = tensor.Unknown()
		}
	}
	return info
}

func widened(b *graph.Builder, v *graph.Value) *graph.Value {
	if v.DType.IsFloat() {
		return b.Cast(v, trainedAs(v.DType))
	}
	return v
}

func (l Loss) check() error {
	if len(l.Of) == 0 || l.Build == nil && len(l.Of) > 1 {
		return fmt.Errorf("the loss is of %d values, want one such as CrossEntropy gives", len(l.Of))
	}
	return nil
}

// attach makes the loss the only output of a graph whose outputs are the values in Of.
func (l Loss) attach(b *graph.Builder) (extension, error) {
	g := b.Graph
	e, err := l.extend(b, g.Outputs)
	if err != nil {
		return e, err
	}
	if loss := e.loss; loss.Kind != operator.KindTensor || !loss.DType.IsFloat() || slices.ContainsFunc(loss.Shape, isPlural) {
		return e, fmt.Errorf("the loss is %v, want one float", loss.Info)
	}
	for i, in := range g.Inputs {
		if slices.ContainsFunc(g.Inputs[:i], func(other *graph.Value) bool { return other.Name == in.Name }) {
			return e, fmt.Errorf("the loss adds the input %q, which the model has too; want a new name", in.Name)
		}
	}
	setOutputs(b, b.Apply(operator.Reshape{}, e.loss, b.IntVector()))
	return e, b.Err()
}

func isPlural(d tensor.Dim) bool { return operator.Differ(d, tensor.Fixed(1)) }
