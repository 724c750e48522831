// Package layout keeps images in the order [batch, spatial..., channels], in
// which the CPU's convolutions are fastest, for as long as it can.
//
// In the Lower phase, a rule puts an operator of its own between [Last] and
// [First]. The rules here then move each First past the operators that read it,
// until it meets a Last and both vanish. Those that are left become Transposes.
package layout

import (
	"fmt"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// channelsFirst is a Transpose from channels last that is still on the move.
type channelsFirst struct{}

// Signature lets Infer see an input of unknown rank and refuse it, so that the rule that made one declines.
func (channelsFirst) Signature() operator.Signature { return "x:T -> y:T; any rank" }

func (channelsFirst) Infer(in []operator.Info) ([]operator.Info, error) {
	if in[0].Rank() < 3 {
		return nil, fmt.Errorf("the input is %v, want an image", in[0])
	}
	return []operator.Info{InfoFirst(in[0])}, nil
}

// InfoFirst describes a channels-last image in ONNX's order. Any other value stays as it is.
func InfoFirst(v operator.Info) operator.Info { return permuted(v, toFirst) }

// InfoLast undoes [InfoFirst].
func InfoLast(v operator.Info) operator.Info { return permuted(v, toLast) }

// Infer describes the first output of an operator whose first input and first output have their channels last.
func Infer(op operator.Operator, x operator.Info, others ...operator.Info) ([]operator.Info, error) {
	out, err := operator.Infer(op, append([]operator.Info{InfoFirst(x)}, others...))
	if err != nil {
		return nil, err
	}
	return []operator.Info{InfoLast(out[0])}, nil
}

func permuted(v operator.Info, permutation func(rank int) []int) operator.Info {
	if v.Rank() < 3 {
		return v
	}
	shape := make(tensor.Shape, v.Rank())
	for i, axis := range permutation(v.Rank()) {
		shape[i] = v.Shape[axis]
	}
	return operator.Tensor(v.DType, shape...)
}

// toFirst is also where each axis of ONNX's order goes when channels are last.
func toFirst(rank int) []int {
	perm := append(make([]int, 0, rank), 0, rank-1)
	for axis := 1; axis < rank-1; axis++ {
		perm = append(perm, axis)
	}
	return perm
}

func toLast(rank int) []int {
	perm := make([]int, 1, rank)
	for axis := 2; axis < rank; axis++ {
		perm = append(perm, axis)
	}
	return append(perm, 1)
}

// First returns a channels-last image in ONNX's order.
func First(e *rewrite.Editor, v *graph.Value) *graph.Value { return e.Apply(channelsFirst{}, v) }

// Last returns an image with its channels last, or nil for nil.
func Last(e *rewrite.Editor, v *graph.Value) *graph.Value {
	switch {
	case v == nil:
		return nil
	case IsLast(v):
		return v.Producer.In[0]
	case v.Rank() < 3:
		e.Failf("%v is no image", v.Info)
		return v
	}
	return e.Fold(operator.Transpose{Perm: toLast(v.Rank())}, v)
}

// IsLast reports whether v comes from [First], so that [Last] costs nothing.
func IsLast(v *graph.Value) bool {
	_, _, ok := rewrite.MadeBy[channelsFirst](v)
	return ok
}

// Rules returns the rules that move and settle what [First] adds.
func Rules() []rewrite.Rule {
	return append(sinkRules(),
		rewrite.On("channels first by Transpose", rewrite.Finish, func(e *rewrite.Editor, n *graph.Node, _ channelsFirst) {
			e.Replace(n.Out[0], e.Apply(operator.Transpose{Perm: toFirst(n.In[0].Rank())}, n.In[0]))
		}))
}
