package conv

import (
	"cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

// planarConv convolves images in ONNX's own layout, of any rank and with weights
// that may change: it multiplies the weight by the windows of a few pixels at a time.
type planarConv[T tensor.Float] struct {
	backend.In3[operator.Conv, T, T, T, T]
}

func (k planarConv[T]) Bind(op operator.Conv, n *backend.Node) (backend.Step, error) {
	x, w, y := n.In[0].Dims(), n.In[1].Dims(), n.Out[0].Dims()
	geometry := window.Spec(op.Window).Over(x[2:], w[2:], y[2:])
	inPixels, outPixels, taps := geometry.Sizes()
	groups := cmp.Or(op.Group, 1)
	inputs, outputs, depth := w[1], w[0]/groups, w[1]*taps
	span := min(outPixels, 256, max(64, 1<<16/max(depth, 1)/64*64))
	spans := ints.CeilDiv(outPixels, span)
	// A product reads whole vectors.
	stride := ints.RoundUp(span, simd.Current().Lanes())
	scratch := backend.NewWorkerScratch[T](n, depth*stride)
	act := simd.Activation(op.Activation)

	return backend.Split(x[0]*groups*spans, float64(depth*span)*(1+float64(outputs)/32), func(f *backend.Frame, worker, lo, hi int) {
		x, w, bias, y := k.Args(f)
		residual, windows := backend.In[T](f, 3), scratch.Of(f, worker)
		for task := lo; task < hi; task++ {
			plane, first := task/spans, task%spans*span
			count, group := min(span, outPixels-first), plane%groups
			clear(windows)
			gatherWindows(windows, stride, x[plane*inputs*inPixels:][:inputs*inPixels], geometry, first, count)
			at := plane*outputs*outPixels + first
			p := gemm.Product[T]{
				M: outputs, A: gemm.Rows[T]{Data: w[group*outputs*depth:], Stride: depth},
				C: y[at:], CStride: outPixels, Residual: gemm.From(residual, at), ResidualStride: outPixels, Activation: act,
			}
			p.B, _ = gemm.InPlace(windows, depth, count, stride)
			p.Accumulate = bias != nil
			if p.Accumulate {
				for o, b := range bias[group*outputs:][:outputs] {
					broadcast.Fill(p.C[o*outPixels:][:count], b)
				}
			}
			p.Run()
		}
	}), nil
}

// gatherWindows gives each channel and tap a row of windows, and writes there
// what the tap reads for count output pixels. It leaves padding as it is.
func gatherWindows[T tensor.Float](windows []T, stride int, planes []T, g window.Geometry, first, count int) {
	inPixels, _, taps := g.Sizes()
	width := g[len(g)-1].Out
	for row := first / width; row*width < first+count; row++ {
		start := row*width - first
		for run := range g.Runs(row) {
			lo, hi := max(run.Lo, -start), min(run.Hi, count-start)
			if lo < hi && len(planes) > 0 {
				copyRun(windows[run.Tap*stride+start+lo:], taps*stride, planes[run.Source+(lo-run.Lo)*run.Step:], inPixels, hi-lo, run.Step)
			}
		}
	}
}

// copyRun copies count elements that are step apart from each plane, to rows that are stride apart.
func copyRun[T tensor.Float](rows []T, stride int, planes []T, planeLen, count, step int) {
	channels := ints.CeilDiv(len(planes), planeLen)
	if single, ok := any(rows).([]float32); ok && step == 1 {
		simd.CopyRows(single, stride, any(planes).([]float32), planeLen, channels, count)
		return
	}
	for c := range channels {
		to, from := rows[c*stride:][:count], planes[c*planeLen:]
		for i := range to {
			to[i] = from[i*step]
		}
	}
}

// planarTranspose is [planarConv] for the transpose: for each output plane, it
// multiplies the weight by the input and adds each tap's products to their pixels.
type planarTranspose[T tensor.Float] struct {
	backend.In3[operator.ConvTranspose, T, T, T, T]
}

func (k planarTranspose[T]) Bind(op operator.ConvTranspose, n *backend.Node) (backend.Step, error) {
	x, w, y := n.In[0].Dims(), n.In[1].Dims(), n.Out[0].Dims()
	geometry := window.Spec(op.Window).Transposed(x[2:], w[2:], y[2:], op.OutputPadding, len(op.OutputShape) > 0)
	outPixels, inPixels, taps := geometry.Sizes()
	batch, groups, width := x[0], cmp.Or(op.Group, 1), x[len(x)-1]
	inputs, outputs := w[0]/groups, w[1]
	packedLen := gemm.PackedLen[T](inputs, inPixels)
	packed := backend.NewScratch[T](n, batch*groups*packedLen)
	scratch := backend.NewWorkerScratch[T](n, taps*(inputs+inPixels))
	image := func(f *backend.Frame, i int) gemm.Packed[T] {
		return gemm.PackedIn(packed.Of(f)[i*packedLen:], inputs, inPixels)
	}
	pack := backend.Split(batch*groups, float64(packedLen), func(f *backend.Frame, _, lo, hi int) {
		for i := lo; i < hi; i++ {
			image(f, i).Pack(backend.In[T](f, 0)[i*inputs*inPixels:], inPixels, 1)
		}
	})
	act := simd.Activation(op.Activation)
	spread := backend.Split(batch*groups*outputs, float64(taps*inPixels)*(1+float64(inputs)/32), func(f *backend.Frame, worker, lo, hi int) {
		_, w, bias, y := k.Args(f)
		weights, products := scratch.Of(f, worker)[:taps*inputs], scratch.Of(f, worker)[taps*inputs:]
		for plane := lo; plane < hi; plane++ {
			group, out := plane/outputs%groups, y[plane*outPixels:][:outPixels]
			for c := range inputs {
				for tap, weight := range w[((group*inputs+c)*outputs+plane%outputs)*taps:][:taps] {
					weights[tap*inputs+c] = weight
				}
			}
			p := gemm.Product[T]{M: taps, A: gemm.Rows[T]{Data: weights, Stride: inputs}, B: image(f, plane/outputs), C: products, CStride: inPixels}
			p.Run()
			clear(out)
			if bias != nil {
				broadcast.Fill(out, bias[plane%len(bias)])
			}
			pacer := pace.Of(f)
			for row := 0; row*width < inPixels; row++ {
				pacer.Spend(width * taps)
				for run := range geometry.Runs(row) {
					for i, v := range products[run.Tap*inPixels+row*width:][run.Lo:run.Hi] {
						out[run.Source+i*run.Step] += v
					}
				}
			}
			for i := 0; act.Kind != operator.ActNone && i < len(out); i++ {
				out[i] = T(act.At(float64(out[i])))
			}
		}
	})
	return backend.Sequential(pack, spread), nil
}
