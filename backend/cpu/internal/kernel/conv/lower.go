package conv

import (
	"slices"

	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

// fewChannels is the most that an image has whose planes are read in place of its pixels.
const fewChannels = 4

func lowerRules() []rewrite.Rule {
	const name = "channels last"
	return []rewrite.Rule{
		rewrite.On(name, rewrite.Lower, lowerConv),
		rewrite.On(name, rewrite.Lower, lowerTransposed),
		rewrite.On(name, rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, op operator.MaxPool) {
			lowerPool(e, n, op.Window, func(w operator.Window) operator.Operator { return operator.MaxPool{Window: w, Ceil: op.Ceil} })
		}),
		rewrite.On(name, rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, op operator.AveragePool) {
			lowerPool(e, n, op.Window, func(w operator.Window) operator.Operator {
				return operator.AveragePool{Window: w, Ceil: op.Ceil, CountPadding: op.CountPadding}
			})
		}),
		rewrite.On(name, rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, _ operator.GlobalAveragePool) {
			lowerGlobalPool(e, n, operator.ReduceMean{KeepDims: true})
		}),
		rewrite.On(name, rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, _ operator.GlobalMaxPool) {
			lowerGlobalPool(e, n, operator.ReduceMax{KeepDims: true})
		}),
	}
}

// suitsChannelsLast reports whether x can be computed in float32, and has from one to so many spatial axes.
func suitsChannelsLast(x *graph.Value, axes int) bool {
	return x.DType.IsFloat() && x.DType != tensor.Float64 && x.Rank() > 2 && x.Rank() <= 2+axes
}

func hasConstantWeights(n *graph.Node) bool {
	w, bias := n.In[1], n.Input(2)
	return w.Const != nil && w.Len() > 0 && (bias == nil || bias.Const != nil)
}

// mixesLanes reports whether a convolution's groups lie within vectors, and suit [simd.WindowRow].
func mixesLanes(op operator.Conv, weight []int) bool {
	size := weight[1]
	above := func(most int) func(int) bool { return func(n int) bool { return n > most } }
	return weight[0] == op.Group*size && simd.Current().Lanes()%size == 0 && slices.Equal(weight[2:], []int{3, 3}) &&
		!slices.ContainsFunc(op.Strides, above(2)) && !slices.ContainsFunc(op.Dilations, above(1)) && !slices.ContainsFunc(op.Pads, above(1))
}

func lowerConv(e *rewrite.Editor, n *graph.Node, op operator.Conv) {
	if !suitsChannelsLast(n.In[0], 3) || !hasConstantWeights(n) {
		return
	}
	x, w, bias, residual := n.In[0], n.In[1], n.Input(2), layout.Last(e, n.Input(3))
	outputs, inputs := w.Dims()[0], w.Dims()[1]
	var y *graph.Value
	switch {
	case x.Rank() == 5 && inputs < 2*fewChannels:
		return // each tap would be a few elements
	case op.Group > 1 && (inputs == 1 || mixesLanes(op, w.Dims())):
		y = depthwise(e, op, layout.Last(e, x), w, bias, residual)
	case op.Group > 1 && outputs/op.Group < 4 && (inputs < 16 || !layout.IsLast(x)):
		return // a vector of outputs would be nearly empty
	case x.Rank() == 4 && op.Group <= 1 && inputs <= fewChannels && !layout.IsLast(x) && !isTransposed(x):
		y = e.Apply(DenseConv{Conv: op, Planar: true}, x, w, bias, residual)
	default:
		y = e.Apply(DenseConv{Conv: op, Direct: rounding.Shows(e.Graph, n.Out[0])}, layout.Last(e, x), w, bias, residual)
	}
	e.Replace(n.Out[0], layout.First(e, y))
}

// isTransposed reports whether x comes from a Transpose, which another can join at no cost.
func isTransposed(x *graph.Value) bool {
	_, _, ok := rewrite.MadeBy[operator.Transpose](x)
	return ok
}

func depthwise(e *rewrite.Editor, op operator.Conv, x, w, bias, residual *graph.Value) *graph.Value {
	if residual == nil {
		return e.Apply(WindowBlock{Window: op}, x, nil, nil, w, bias)
	}
	y := e.Apply(operator.Add{}, depthwise(e, operator.Conv{Window: op.Window, Group: op.Group}, x, w, bias, nil), residual)
	if activator := op.Activation.Operator(); activator != nil {
		return e.Apply(activator, y)
	}
	return y
}

// lowerPool lowers a pool, of which over returns the form for any window.
func lowerPool(e *rewrite.Editor, n *graph.Node, w operator.Window, over func(operator.Window) operator.Operator) {
	x, y := n.In[0], n.Out[0]
	if !suitsChannelsLast(x, 3) || slices.ContainsFunc(n.Out[1:], (*graph.Value).Used) {
		return
	}
	if channels, _ := x.Shape[1].Int(); !layout.IsLast(x) && channels <= fewChannels {
		return
	}
	if x.Rank() < 5 {
		e.Replace(y, layout.First(e, e.Apply(WindowBlock{Window: over(w)}, layout.Last(e, x))))
		return
	}
	// A volume is pooled layer by layer, and then across the layers.
	in, inFixed := x.Shape[1:].Ints()
	out, outFixed := y.Shape[1:].Ints()
	_, averages := n.Op.(operator.AveragePool) // a mean of means rounds twice
	if !inFixed || !outFixed || slices.Contains(in, 0) || averages && rounding.Shows(e.Graph, y) {
		return
	}
	reshape := func(v *graph.Value, dims ...int) *graph.Value {
		return e.Apply(operator.Reshape{}, v, e.IntVector(slices.Concat([]int{-1}, dims, in[:1])...))
	}
	axis := func(i int) window.Axis {
		a := window.Spec(w).Axis(i)
		a.Kernel = w.Kernel[i]
		return a
	}
	pool := func(v *graph.Value, rows, cols window.Axis) *graph.Value {
		return e.Apply(WindowBlock{Window: over(operator.Window{
			Kernel: []int{rows.Kernel, cols.Kernel}, Strides: []int{rows.Stride, cols.Stride}, Dilations: []int{rows.Dilation, cols.Dilation},
			Pads: []int{rows.Before, cols.Before, rows.After, cols.After}, AutoPad: w.AutoPad,
		})}, v)
	}
	layers := pool(reshape(layout.Last(e, x), in[2:]...), axis(1), axis(2))
	e.Replace(y, layout.First(e, reshape(pool(reshape(layers, in[1], out[2]*out[3]), axis(0), window.Unit()), out[1:]...)))
}

func lowerGlobalPool(e *rewrite.Editor, n *graph.Node, reduction operator.Operator) {
	if x := n.In[0]; layout.IsLast(x) && x.Rank() <= 5 {
		e.Replace(n.Out[0], layout.First(e, e.Apply(reduction, layout.Last(e, x), e.IntVector(spatialAxes(x)...))))
	}
}

// spatialAxes lists those of a channels-last image that has up to three.
func spatialAxes(x *graph.Value) []int { return []int{1, 2, 3}[:x.Rank()-2] }
