package conv

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/window"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// lowerTransposed uses that outputs a stride apart come from the same taps: a
// plain convolution gives a whole cell of outputs as the channels of one pixel.
func lowerTransposed(e *rewrite.Editor, n *graph.Node, op operator.ConvTranspose) {
	spec := window.Spec(op.Window)
	if !suitsChannelsLast(n.In[0], 2) || !hasConstantWeights(n) || n.In[1].DType != tensor.Float32 || op.Group > 1 || slices.ContainsFunc(op.Dilations, func(d int) bool { return d != 1 }) {
		return
	}
	kernel := n.In[1].Dims()[2:]
	// The padding follows from the dims only if the output's are stated.
	in, out := slices.Repeat([]int{1}, len(kernel)), make([]int, len(kernel))
	for i := range out {
		out[i] = spec.Axis(i).Stride
	}
	if len(op.OutputShape) > 0 {
		var known bool
		if in, known = n.In[0].Shape[2:].Ints(); !known {
			return
		}
		out = op.OutputShape
	}
	g := spec.Transposed(in, kernel, out, op.OutputPadding, len(op.OutputShape) > 0)
	conv, cut := operator.Conv{Activation: op.Activation}, Interleave{}
	conv.Pads = make([]int, 2*len(g))
	for i, a := range g {
		if a.Stride > a.Kernel {
			return // most of a cell's weights would be zeros
		}
		// The output ends this far beyond the cell of the last input pixel.
		beyond := a.Before + a.In - a.Out*a.Stride
		if len(op.OutputShape) == 0 && !spec.Same() {
			if beyond = a.Kernel - a.Stride - a.After; len(op.OutputPadding) > 0 {
				beyond += op.OutputPadding[i]
			}
		}
		after := ints.CeilDiv(max(beyond, 0), a.Stride)
		conv.Pads[i], conv.Pads[len(g)+i] = ints.CeilDiv(a.Kernel, a.Stride)-1, after
		cut.Strides, cut.Before, cut.After = append(cut.Strides, a.Stride), append(cut.Before, a.Before), append(cut.After, after*a.Stride-beyond)
	}
	w, bias := cellWeight(n.In[1].Const, g), n.Input(2)
	if bias != nil {
		bias = e.Fold(operator.Tile{}, bias, e.IntVector(w.Dims()[0]/bias.Len()))
	}
	cells := e.Apply(DenseConv{Conv: conv}, layout.Last(e, n.In[0]), e.Constant(w), bias)
	e.Replace(n.Out[0], layout.First(e, e.Apply(cut, cells)))
}

// cellWeight turns a weight [inputs, outputs, kernel...] into [cell*outputs, inputs, kernel/stride...].
func cellWeight(w *tensor.Tensor, g window.Geometry) *tensor.Tensor {
	rows, cols := g.Plane()
	inputs, outputs := w.Dims()[0], w.Dims()[1]
	height, width := ints.CeilDiv(rows.Kernel, rows.Stride), ints.CeilDiv(cols.Kernel, cols.Stride)
	source, _ := tensor.Data[float32](w)
	cells := make([]float32, rows.Stride*cols.Stride*outputs*inputs*height*width)
	for r := range rows.Kernel {
		for c := range cols.Kernel {
			place, tap := r%rows.Stride*cols.Stride+c%cols.Stride, (height-1-r/rows.Stride)*width+width-1-c/cols.Stride
			for output := range outputs {
				for input := range inputs {
					cells[((place*outputs+output)*inputs+input)*height*width+tap] = source[((input*outputs+output)*rows.Kernel+r)*cols.Kernel+c]
				}
			}
		}
	}
	return tensor.Of(cells, append([]int{rows.Stride * cols.Stride * outputs, inputs}, []int{height, width}[2-len(g):]...)...)
}

type interleave struct {
	backend.In1[Interleave, float32, float32]
}

func (k interleave) Bind(op Interleave, n *backend.Node) (backend.Step, error) {
	x, y := n.In[0].Dims(), n.Out[0].Dims()
	g := make(window.Geometry, len(op.Strides))
	for i := range g {
		g[i] = window.Axis{In: x[1+i], Out: y[1+i], Stride: op.Strides[i], Before: op.Before[i]}
	}
	rows, cols := g.Plane()
	channels, cell := y[len(y)-1], x[len(x)-1]
	run, rowLen := cols.Stride*channels, cols.Out*channels
	return backend.Split(y[0]*rows.Out, float64(2*cols.In+rowLen/8), func(f *backend.Frame, _, lo, hi int) {
		x, y := k.Args(f)
		for i := lo; i < hi; i++ {
			row := i%rows.Out + rows.Before
			at := ((i/rows.Out*rows.In+row/rows.Stride)*cols.In+cols.Before/cols.Stride)*cell + row%rows.Stride*run
			// Only the first and the last cell may be cut.
			out := y[i*rowLen:][:rowLen]
			out = out[copy(out, x[at+cols.Before%cols.Stride*channels:at+run]):]
			whole := len(out) / run
			if whole > 0 {
				simd.CopyRows(out, run, x[at+cell:], cell, whole, run)
			}
			copy(out[whole*run:], x[min(at+(1+whole)*cell, len(x)):])
		}
	}), nil
}
