package quantized

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/qdq"
	"github.com/tenon/tenon/internal/window"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// byteRules keep images as channels-last bytes between layers.
func byteRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("channels stay last", rewrite.Lower, sinkConversion),
		rewrite.On("function of codes", rewrite.Lower, tabulate),
		rewrite.On("sum of codes", rewrite.Lower, lowerAdd),
		rewrite.On("integer layer and residual", rewrite.Lower, absorbAdd),
		rewrite.On("pool of codes", rewrite.Lower, lowerPool),
		rewrite.On("signs flipped twice", rewrite.Lower, cancelFlips),
	}
}

func lowerPool(e *rewrite.Editor, n *graph.Node, op operator.MaxPool) {
	const manyChannels = 16 // which repay two transposes
	x := n.In[0]
	if x.DType != tensor.Uint8 && x.DType != tensor.Int8 || !x.Ranked() || n.Out[1].Used() {
		return
	}
	if channels, _ := x.Shape[1].Int(); channels < manyChannels && !layout.IsLast(x) {
		return
	}
	y := layout.Last(e, x)
	if x.DType == tensor.Int8 {
		y = flipSign(e, e.Apply(ByteMaxPool{op}, flipSign(e, y)))
	} else {
		y = e.Apply(ByteMaxPool{op}, y)
	}
	e.Replace(n.Out[0], layout.First(e, y))
}

// sinkConversion lets a conversion with one scale work with channels last.
func sinkConversion(e *rewrite.Editor, n *graph.Node, op operator.Operator) {
	switch op.(type) {
	case quant.QuantizeLinear, quant.DequantizeLinear:
		if n.In[1].Len() != 1 {
			return
		}
	case quant.DynamicQuantizeLinear:
	default:
		return
	}
	if layout.IsLast(n.In[0]) {
		for i, v := range e.Add(op, withInput(n, 0, layout.Last(e, n.In[0]))...).Out {
			if i == 0 {
				v = layout.First(e, v)
			}
			e.Replace(n.Out[i], v)
		}
	}
}

// ByteAdd gives the codes of the sum of two tensors of codes, which have the same dims.
type ByteAdd struct{ simd.ByteSum }

// Signature implements [operator.Operator].
func (ByteAdd) Signature() operator.Signature { return "a:uint8 b:uint8 -> y:uint8" }

// Infer implements [operator.Operator].
func (ByteAdd) Infer(in []operator.Info) ([]operator.Info, error) {
	return in[:1], checkSameSize(in[1], in[0])
}

func lowerAdd(e *rewrite.Editor, n *graph.Node, _ quant.QuantizeLinear) {
	to, quantized := qdq.Quantizes(n)
	total, clamp := n.In[0], operator.Activation{}
	if source, op, ok := rewrite.SolelyMadeBy[operator.Activator](total); ok && op.Activation().Kind == operator.ActClamp {
		total, clamp = source.In[0], op.Activation()
	}
	add, _, ok := rewrite.SolelyMadeBy[operator.Add](total)
	if !ok || !quantized || to.DType != tensor.Uint8 {
		return
	}
	a, fromA, okA := qdq.Dequantized(add.In[0])
	b, fromB, okB := qdq.Dequantized(add.In[1])
	if !okA || !okB || a.DType != tensor.Uint8 || !sameType(a, b) {
		return
	}
	sum := simd.ByteSum{A: fromA.Scale / to.Scale, B: fromB.Scale / to.Scale, Zero: to.Zero}
	if max(sum.A, sum.B) > 256 {
		return // the shift would cancel too many digits
	}
	sum.Shift = -sum.A*float32(fromA.Zero) - sum.B*float32(fromB.Zero)
	sum.Lo, sum.Hi = codeBounds(clamp, to)
	e.Replace(n.Out[0], e.Apply(ByteAdd{sum}, a, b))
}

func absorbAdd(e *rewrite.Editor, n *graph.Node, add ByteAdd) {
	for i, y := range n.In {
		if layer, op, ok := rewrite.SolelyMadeBy[IntegerLayer](y); ok && layer.Input(layerResidual) == nil {
			op.Sum = add.ByteSum
			e.Replace(n.Out[0], e.Apply(op, withInput(layer, layerResidual, n.In[1-i])...))
			return
		}
		add.A, add.B = add.B, add.A
	}
}

type byteAdd struct {
	backend.In2[ByteAdd, uint8, uint8, uint8]
}

func (k byteAdd) Bind(op ByteAdd, n *backend.Node) (backend.Step, error) {
	n.InPlace(0, 0)
	return backend.Split(n.In[0].Len(), 0.12, func(f *backend.Frame, _, lo, hi int) {
		a, b, y := k.Args(f)
		simd.AddBytes(y[lo:hi], a[lo:hi], b[lo:hi], &op.ByteSum)
	}), nil
}

// ByteMaxPool is a MaxPool of uint8 with channels last, and no indices.
type ByteMaxPool struct{ Pool operator.MaxPool }

// Signature implements [operator.Operator].
func (ByteMaxPool) Signature() operator.Signature { return "x:uint8 -> y:uint8" }

// Infer implements [operator.Operator].
func (op ByteMaxPool) Infer(in []operator.Info) ([]operator.Info, error) {
	out, err := operator.Infer(op.Pool, []operator.Info{layout.InfoFirst(in[0])})
	if err != nil {
		return nil, err
	}
	return []operator.Info{layout.InfoLast(out[0])}, nil
}

type byteMaxPool struct {
	backend.In1[ByteMaxPool, uint8, uint8]
}

// Bind pools whole lines of pixels, since one pixel may not fill a vector. Padding is 0, which never wins.
func (k byteMaxPool) Bind(op ByteMaxPool, n *backend.Node) (backend.Step, error) {
	in, out := n.In[0].Dims(), n.Out[0].Dims()
	last := len(in) - 1
	axes := window.Spec(op.Pool.Window).Over(in[1:last], op.Pool.Kernel, out[1:last])
	channels, along := in[last], axes[len(axes)-1]
	if err := checkPadding(window.Geometry{along}, channels); err != nil {
		return nil, err
	}
	across := slices.Concat(window.Geometry{unwindowed(in[0])}, axes[:len(axes)-1], window.Geometry{window.Unit()})
	_, lines, taps := across.Sizes()
	inLine, padded := along.In*channels, max(along.Before+along.In, along.Reach())*channels
	scratch := backend.NewWorkerScratch[uint8](n, 2*padded)
	return backend.Split(lines, float64((taps+along.Kernel)*padded)/32, func(f *backend.Frame, worker, lo, hi int) {
		x, y := k.Args(f)
		merged, pooled := scratch.Of(f, worker)[:padded], scratch.Of(f, worker)[padded:][:((along.Out-1)*along.Stride+1)*channels]
		for line := lo; line < hi; line++ {
			clear(merged)
			inside := merged[along.Before*channels:][:inLine]
			for run := range across.Runs(line) {
				simd.MaxBytes(inside, inside, x[run.Source*inLine:])
			}
			copy(pooled, merged)
			for tap := 1; tap < along.Kernel; tap++ {
				simd.MaxBytes(pooled, pooled, merged[tap*along.Dilation*channels:])
			}
			for i := range along.Out {
				copy(y[(line*along.Out+i)*channels:][:channels], pooled[i*along.Stride*channels:])
			}
		}
	}), nil
}
