// Package descent declares the operator that ends a training step by changing the weights.
//
// As a step of the plan it lets gradients lie in the arena, where activations were before them.
package descent

import (
	"errors"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// ErrNotFinite is wrapped by the error of an [Update] that changed nothing.
var ErrNotFinite = errors.New("not finite")

// Update moves the weights of a state against their gradients, unless the loss
// or a gradient is not finite. It reads every gradient, and so comes after all that reads a weight.
type Update struct{ State *State }

// Signature implements [operator.Operator].
func (Update) Signature() operator.Signature {
	return "loss:float64 gradients:T... -> norm:float64; fixed T; any rank"
}

// IsRandom implements [operator.Random], which keeps it from being folded.
func (Update) IsRandom() bool { return true }

// Infer implements [operator.Operator].
func (op Update) Infer(in []operator.Info) ([]operator.Info, error) {
	if op.State == nil || len(in) != 1+len(op.State.Weights) || in[0].Sized() && in[0].Len() != 1 {
		return nil, errors.New("want one loss, and a gradient for each weight of a state")
	}
	for i, w := range op.State.Weights {
		if g := in[1+i]; g.DType != w.Value.DType() || g.Sized() && g.Len() != w.Value.Len() {
			return nil, errors.New("the gradient of " + w.Name + " is " + g.String() + ", want the weight's type")
		}
	}
	return []operator.Info{operator.Tensor(tensor.Float64)}, nil
}

// State is what an [Update] reads and changes.
type State struct {
	Rule
	Weights []*Weight
	Steps   int // the updates that have been made

	Loss, Norm float64 // as the latest update found them
}

// Rule is AdamW if Beta2 is not 0, and otherwise SGD, whose momentum is Beta1.
type Rule struct {
	Rate, Decay           float64
	Beta1, Beta2, Epsilon float64
	Nesterov              bool
	MaxNorm               float64 // 0 for no clipping
}

// Moments returns how many running means each weight has.
func (r Rule) Moments() int {
	switch {
	case r.Beta2 != 0:
		return 2
	case r.Beta1 != 0:
		return 1
	}
	return 0
}

// Weight is a tensor of float32 or float64 that is trained.
type Weight struct {
	Name    string
	Value   *tensor.Tensor
	Moments []*tensor.Tensor
	NoDecay bool
	// Statistic marks a running mean or variance, for which an update has the next value in place of a gradient.
	Statistic bool
}
