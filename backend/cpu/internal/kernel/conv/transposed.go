package conv

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/rounding"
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
		in, known = n.In[0].Shape[2:].Ints()
		if !known {
			return
		}
		out = op.OutputShape
	}
	g := spec.Transposed(in, kernel, out, op.OutputPadding, len(op.OutputShape) > 0)
	conv, cut := operator.Conv{Activation: op.Activation}, Interleave{}
	conv.Pads = make([]int, 2*len(g))
	for i, a := range g {
		if a.Stride > a.Kernel {
			return // some places of a cell would have no tap
		}
		// The output ends this far beyond the cell of the last input pixel.
		beyond := a.Before + a.In - a.Out*a.Stride
		if len(op.OutputShape) == 0 && !spec.Same() {
			beyond = a.Kernel - a.Stride - a.After
			if len(op.OutputPadding) > 0 {
				beyond += op.OutputPadding[i]
			}
		}
		after := ints.CeilDiv(max(beyond, 0), a.Stride)
		conv.Pads[len(g)+i] = after
		cut.Strides, cut.Before, cut.After = append(cut.Strides, a.Stride), append(cut.Before, a.Before), append(cut.After, after*a.Stride-beyond)
	}
	// Where the places of a cell have different numbers of taps, zeros would make up the
	// difference, and carry a NaN to outputs that do not read it. So each is then a convolution of its own.
	rows, cols := g.Plane()
	places, x := rows.Stride*cols.Stride, layout.Last(e, n.In[0])
	together := 1
	if rows.Kernel%rows.Stride == 0 && cols.Kernel%cols.Stride == 0 {
		together = places
	}
	var parts []*graph.Value
	for first := 0; first < places; first += together {
		w, bias := cellWeight(n.In[1].Const, g, first, together), n.Input(2)
		if bias != nil {
			bias = e.Fold(operator.Tile{}, bias, e.IntVector(together))
		}
		conv.Pads = slices.Clone(conv.Pads)
		for i, taps := range w.Dims()[2:] {
			conv.Pads[i] = taps - 1
		}
		parts = append(parts, e.Apply(DenseConv{Conv: conv, Direct: rounding.Shows(e.Graph, n.Out[0])}, x, e.Constant(w), bias))
	}
	e.Replace(n.Out[0], layout.First(e, e.Apply(cut, e.Apply(operator.Concat{Axis: -1}, parts...))))
}

// cellWeight turns a weight [inputs, outputs, kernel...] into [count*outputs, inputs, taps...],
// for count places of a cell from the first on, which have as many taps each.
func cellWeight(w *tensor.Tensor, g window.Geometry, first, count int) *tensor.Tensor {
	rows, cols := g.Plane()
	inputs, outputs := w.Dims()[0], w.Dims()[1]
	height, width := ints.CeilDiv(rows.Kernel-first/cols.Stride, rows.Stride), ints.CeilDiv(cols.Kernel-first%cols.Stride, cols.Stride)
	source, _ := tensor.Data[float32](w)
	cells := make([]float32, count*outputs*inputs*height*width)
	for place := range count {
		for tap := range height * width {
			r := (first+place)/cols.Stride + (height-1-tap/width)*rows.Stride
			c := (first+place)%cols.Stride + (width-1-tap%width)*cols.Stride
			for output := range outputs {
				for input := range inputs {
					cells[((place*outputs+output)*inputs+input)*height*width+tap] = source[((input*outputs+output)*rows.Kernel+r)*cols.Kernel+c]
				}
			}
		}
	}
	return tensor.Of(cells, append([]int{count * outputs, inputs}, []int{height, width}[2-len(g):]...)...)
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
