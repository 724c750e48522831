// Package batchnorm computes batch normalisation whose parameters or statistics
// change from run to run, and its gradient. Any other becomes plain arithmetic at load.
package batchnorm

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Shared{forward[float32]{}, forward[float64]{}}.Forward(operator.BatchNorm{}),
		backend.Shared{backward[float32]{}, backward[float64]{}}.Backward(operator.BatchNorm{}),
		backend.Shared{forward[float32]{}}.Forward(PixelBatchNorm{}),
		backend.Shared{backward[float32]{}}.Backward(PixelBatchNorm{}),
	)
}

// The inputs of both operators.
const (
	inX = iota
	inScale
	inBias
	inMean
	inVariance
	inResidual
)

// PixelBatchNorm is a BatchNorm of an image whose channels are last. It then adds a residual, and applies a clamp.
type PixelBatchNorm struct {
	Norm  operator.BatchNorm
	Clamp operator.Activation
}

// Signature implements [operator.Operator].
func (PixelBatchNorm) Signature() operator.Signature {
	return "x:T scale:T bias:T mean:T variance:T residual:T? -> y:T running_mean:T running_variance:T"
}

// Infer implements [operator.Operator].
func (op PixelBatchNorm) Infer(in []operator.Info) ([]operator.Info, error) {
	x, residual := in[inX], in[inResidual]
	if residual.Present() && !operator.MayEqual(x.Shape, residual.Shape) {
		return nil, fmt.Errorf("the residual is %v, want %v", residual, x)
	}
	_, err := op.Norm.Infer(append([]operator.Info{layout.InfoFirst(x)}, in[inScale:inResidual]...))
	return []operator.Info{x, in[inMean], in[inVariance]}, err
}

// Derivative implements [operator.Differentiable].
func (op PixelBatchNorm) Derivative(in []operator.Info) operator.Derivative {
	if op.Clamp.Kind != operator.ActNone {
		return operator.Derivative{}
	}
	return op.Norm.Derivative(in)
}

// Rules returns the rewrites that the package's kernels call for. They need those of package layout.
func Rules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("channels stay last", rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, op operator.BatchNorm) {
			if layout.IsLast(n.In[inX]) && allSingle(graph.Infos(n.In)) {
				out := e.Add(PixelBatchNorm{Norm: op}, append([]*graph.Value{layout.Last(e, n.In[inX])}, n.In[inScale:]...)...).Out
				replace(e, n, n, []*graph.Value{layout.First(e, out[0]), out[1], out[2]})
			}
		}),
		rewrite.On("channels stay last", rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, op operator.Backward) {
			if norm, ok := op.Of.(operator.BatchNorm); ok && layout.ReadsLast(n) && allSingle(op.Forward(graph.Infos(n.In))) {
				layout.Backward(e, n, op, PixelBatchNorm{Norm: norm}, 1)
			}
		}),
		rewrite.On("BatchNorm and residual", rewrite.Lower, absorbResidual),
		rewrite.On("BatchNorm and clamp", rewrite.Lower, absorbClamp),
	}
}

func allSingle(in []operator.Info) bool {
	return !slices.ContainsFunc(in, func(v operator.Info) bool { return v.DType != tensor.Float32 })
}

// replace puts outputs in the place of the result of n, and of the statistics of norm.
func replace(e *rewrite.Editor, n, norm *graph.Node, out []*graph.Value) {
	e.Replace(n.Out[0], out[0])
	for i, v := range norm.Out[1:] {
		e.Replace(v, out[1+i])
	}
}

func absorbResidual(e *rewrite.Editor, n *graph.Node, _ operator.Add) {
	for i, y := range n.In {
		norm, op, ok := rewrite.SolelyMadeBy[PixelBatchNorm](y)
		if !ok || norm.Input(inResidual) != nil || op.Clamp.Kind != operator.ActNone {
			continue
		}
		// A residual that came from the statistics could not be an input of their node.
		read := slices.ContainsFunc(norm.Out[1:], func(v *graph.Value) bool { return len(v.Readers()) > 0 })
		if other := n.In[1-i]; !read && other != y && other.Ranked() && other.Shape.Same(y.Shape) {
			replace(e, n, norm, e.Add(op, append(slices.Clone(norm.In[:inResidual]), other)...).Out)
			return
		}
	}
}

func absorbClamp(e *rewrite.Editor, n *graph.Node, activator operator.Activator) {
	norm, op, ok := rewrite.SolelyMadeBy[PixelBatchNorm](n.In[0])
	if clamp := activator.Activation(); ok && op.Clamp.Kind == operator.ActNone && clamp.Kind == operator.ActClamp {
		op.Clamp = clamp
		replace(e, n, norm, e.Add(op, norm.In...).Out)
	}
}
