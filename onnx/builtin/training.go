package builtin

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func trainingImporters() []onnx.Importer {
	return []onnx.Importer{
		decomposed("", "NegativeLogLikelihoodLoss", 2, decomposeLikelihoodLoss),
		needing("", "SoftmaxCrossEntropyLoss", 2, func(n *onnx.Node) {
			logs := n.Apply(operator.LogSoftmax{Axis: 1}, n.In[0])
			n.Return(decomposeLikelihoodLoss(formula{n, logs.DType}, logs), logs)
		}),
		optimizer("Adagrad", 1, adagrad),
		optimizer("Momentum", 1, momentum),
		optimizer("Adam", 2, adam),
	}
}

func decomposeLikelihoodLoss(f formula, logs *graph.Value) *graph.Value {
	target := f.Cast(f.In[1], tensor.Int64)
	ignored := f.Apply(operator.Expand{}, f.Scalar(tensor.Bool, 0), f.Apply(operator.Shape{}, target))
	if f.Has("ignore_index") {
		ignored = f.Apply(operator.Equal{}, target, f.Constant(tensor.Scalar(int64(f.Int("ignore_index", 0)))))
	}
	target = f.where(ignored, f.Scalar(tensor.Int64, 0), target)
	weight := f.number(1)
	if f.Input(2) != nil {
		weight = f.Apply(operator.Gather{}, f.In[2], target)
	}
	classAxis := f.IntVector(1)
	chosen := f.Apply(operator.GatherElements{Axis: 1}, logs, f.Apply(operator.Unsqueeze{}, target, classAxis))
	loss := f.where(ignored, f.number(0), f.mul(f.Apply(operator.Neg{}, f.Apply(operator.Squeeze{}, chosen, classAxis)), weight))
	const mean, sum = 0, 1
	switch choice(f.Node, "reduction", "mean", "sum", "none") {
	case sum:
		return f.Apply(operator.ReduceSum{}, loss)
	case mean:
		return f.div(f.Apply(operator.ReduceSum{}, loss), f.Apply(operator.ReduceSum{}, f.where(ignored, f.number(0), weight)))
	}
	return loss
}

// update is what an optimiser knows of one tensor.
type update struct {
	formula
	rate, step  *graph.Value
	x, gradient *graph.Value // the gradient includes that of the penalty on the norm
	state       []*graph.Value
}

// optimizer returns the importer of an operator that takes a rate, a step count, and lists of tensors,
// their gradients and each kind of state. It gives what apply does: each new tensor and its new state.
func optimizer(name string, states int, apply func(u update) []*graph.Value) onnx.Importer {
	return onnx.Importer{Domain: domainTraining, Name: name, Import: func(n *onnx.Node) {
		count := (len(n.In) - 2) / (2 + states)
		if count < 1 || len(n.In) != 2+count*(2+states) {
			n.Failf("got %d inputs, want 2 and then %d for each tensor", len(n.In), 2+states)
		}
		if !n.Need(len(n.In)) {
			return
		}
		results := make([]*graph.Value, count*(1+states))
		for i := range count {
			x := n.In[2+i]
			u := update{formula: formula{n, x.DType}, rate: n.Cast(n.In[0], x.DType), step: n.Cast(n.In[1], x.DType), x: x}
			u.gradient = u.add(u.times(n.Float("norm_coefficient", 0), x), n.In[2+count+i])
			for s := range states {
				u.state = append(u.state, n.In[2+(2+s)*count+i])
			}
			for j, v := range apply(u) {
				results[j*count+i] = v
			}
		}
		n.Return(results...)
	}}
}

// adapted returns x moved by rate*direction, over the root of squares.
func (u update) adapted(rate, direction, squares *graph.Value) *graph.Value {
	return u.sub(u.x, u.div(u.mul(rate, direction), u.add(u.sqrt(squares), u.number(u.Float("epsilon", 1e-6)))))
}

// afterFirst returns later, except at step 0.
func (u update) afterFirst(later, first *graph.Value) *graph.Value {
	return u.where(u.less(u.number(0), u.step), later, first)
}

func adagrad(u update) []*graph.Value {
	rate := u.div(u.rate, u.add(u.number(1), u.times(u.Float("decay_factor", 0), u.step)))
	squares := u.add(u.state[0], u.mul(u.gradient, u.gradient))
	return []*graph.Value{u.adapted(rate, u.gradient, squares), squares}
}

func momentum(u update) []*graph.Value {
	alpha, beta := u.Float("alpha", 0), u.afterFirst(u.number(u.Float("beta", 0)), u.number(1))
	velocity := u.add(u.times(alpha, u.state[0]), u.mul(beta, u.gradient))
	direction := velocity
	switch mode := u.Text("mode", ""); mode {
	case "standard":
	case "nesterov":
		direction = u.add(u.gradient, u.times(alpha, velocity))
	default:
		u.Failf("the mode is %q, want standard or nesterov", mode)
	}
	return []*graph.Value{u.sub(u.x, u.mul(u.rate, direction)), velocity}
}

func adam(u update) []*graph.Value {
	alpha, beta := u.Float("alpha", 0.9), u.Float("beta", 0.999)
	velocity := u.add(u.times(alpha, u.state[0]), u.times(1-alpha, u.gradient))
	squares := u.add(u.times(beta, u.state[1]), u.times(1-beta, u.mul(u.gradient, u.gradient)))
	filled := func(decay float32) *graph.Value {
		return u.sub(u.number(1), u.Apply(operator.Pow{}, u.number(decay), u.step))
	}
	rate := u.afterFirst(u.div(u.mul(u.rate, u.sqrt(filled(beta))), filled(alpha)), u.rate)
	return []*graph.Value{u.times(1-u.Float("norm_coefficient_post", 0), u.adapted(rate, velocity, squares)), velocity, squares}
}
