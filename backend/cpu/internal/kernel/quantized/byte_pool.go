package quantized

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// ByteMaxPool is a MaxPool of uint8 with channels last, and no indices.
type ByteMaxPool struct{ Pool operator.MaxPool }

// Signature implements [operator.Operator].
func (ByteMaxPool) Signature() operator.Signature { return "x:uint8 -> y:uint8" }

// Infer implements [operator.Operator].
func (op ByteMaxPool) Infer(in []operator.Info) ([]operator.Info, error) {
	return layout.Infer(op.Pool, in[0])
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
