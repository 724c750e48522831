package standard

import (
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

// constantBatchNorm leaves a factor and a term for each channel in the product before it, or else plain arithmetic.
// That subtracts the mean first: x*factor - mean*factor cancels where x is near a large mean.
func constantBatchNorm(e *rewrite.Editor, n *graph.Node, op operator.BatchNorm) {
	x := n.In[0]
	if op.Training || x.Rank() < 2 || slices.ContainsFunc(n.In[1:], func(v *graph.Value) bool { return v.Const == nil || !v.DType.IsFloat() }) {
		return
	}
	if _, fixed := x.Shape[1].Int(); !fixed {
		return
	}
	gains, biases, means, deviations := n.In[1].Const.Floats(), n.In[2].Const.Floats(), n.In[3].Const.Floats(), n.In[4].Const.Floats()
	factors, terms := make([]float64, len(gains)), make([]float64, len(gains))
	for i, variance := range deviations {
		deviations[i] = math.Sqrt(variance + float64(op.Epsilon))
		factors[i] = gains[i] / deviations[i]
		terms[i] = biases[i] - means[i]*factors[i]
	}
	if adjustConv(e, n, x, factors, terms) {
		return
	}
	dims, wide := append([]int{len(factors)}, slices.Repeat([]int{1}, x.Rank()-2)...), atLeastFloat32(x.DType)
	y := e.Cast(x, wide)
	apply := func(op operator.Operator, numbers []float64) {
		y = e.Apply(op, y, floatConstant(e, wide, numbers, dims...))
	}
	for i := range means {
		means[i] = -means[i] // an FC takes in an Add, but no Sub
	}
	apply(operator.Add{}, means)
	if rounding.Shows(e.Graph, n.Out[0]) {
		apply(operator.Div{}, deviations)
		apply(operator.Mul{}, gains)
	} else {
		apply(operator.Mul{}, factors)
	}
	apply(operator.Add{}, biases)
	e.Replace(n.Out[0], e.Cast(y, x.DType))
}

func atLeastFloat32(dtype tensor.DType) tensor.DType {
	if dtype == tensor.Float64 {
		return dtype
	}
	return tensor.Float32
}

func decomposeBatchNorm(e *rewrite.Editor, n *graph.Node, op operator.BatchNorm) {
	wide := atLeastFloat32(n.In[0].DType)
	// As [batch, channels, rest], the input's rank need not be known.
	target := e.IntVector(0, 0, -1)
	if n.In[0].Rank() == 1 {
		target = e.IntVector(0, 1, 1)
	}
	x := e.Apply(operator.Reshape{}, e.Cast(n.In[0], wide), target)
	param := func(i int) *graph.Value {
		return e.Apply(operator.Reshape{}, e.Cast(n.In[i], wide), e.IntVector(1, -1, 1))
	}
	average := func(v *graph.Value) *graph.Value {
		return e.Apply(operator.ReduceMean{KeepDims: true}, v, e.IntVector(0, 2))
	}
	mean, variance := param(3), param(4)
	running := slices.Clone(n.In[3:5])
	if op.Training {
		old := []*graph.Value{mean, variance}
		mean = average(x)
		centred := e.Apply(operator.Sub{}, x, mean)
		variance = average(e.Apply(operator.Mul{}, centred, centred))
		for i, current := range []*graph.Value{mean, variance} {
			moved := e.Apply(operator.Add{}, e.Apply(operator.Mul{}, old[i], e.Scalar(wide, float64(op.Momentum))),
				e.Apply(operator.Mul{}, current, e.Scalar(wide, 1-float64(op.Momentum))))
			running[i] = e.Cast(e.Apply(operator.Reshape{}, moved, e.IntVector(-1)), running[i].DType)
		}
	}
	deviation := e.Apply(operator.Sqrt{}, e.Apply(operator.Add{}, variance, e.Scalar(wide, float64(op.Epsilon))))
	y := e.Apply(operator.Mul{}, e.Apply(operator.Sub{}, x, mean), e.Apply(operator.Div{}, param(1), deviation))
	y = e.Apply(operator.Reshape{AllowZero: true}, e.Apply(operator.Add{}, y, param(2)), e.Apply(operator.Shape{}, n.In[0]))
	replaceOutputs(e, n, e.Cast(y, n.In[0].DType), running[0], running[1])
}
