package conv

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/window"
)

// LiveWinograd is a convolution of one group, on channels-last images, by a weight that is transformed in each run.
type LiveWinograd struct {
	Geometry               window.Geometry
	Batch, Inputs, Outputs int
	// Transposed takes X of the result's dims to Y of the input's, as the gradient goes.
	Transposed bool

	X, W, Y        matrix.Memory[float32]
	Bias, Residual matrix.Memory[float32] // optional; the residual is not Y
	Activation     simd.Activation
	Finish         func(f *backend.Frame, start, stride, pixels, channels int) // is given each finished part of Y
}

// Bind returns the step, and reports whether it beats the direct product.
func (l LiveWinograd) Bind(n *backend.Node) (backend.Step, bool) {
	g := slices.Clone(l.Geometry)
	if len(g) > 2 || slices.ContainsFunc(g, func(a window.Axis) bool { return a.Stride != 1 || a.Dilation != 1 }) {
		return nil, false
	}
	if l.Transposed {
		l.Inputs, l.Outputs = l.Outputs, l.Inputs
		for i, a := range g {
			g[i].In, g[i].Out, g[i].Before = a.Out, a.In, a.Kernel-1-a.Before
		}
	}
	const transformTiles = 40
	rows, cols := g.Plane()
	s, pays := fastestScheme([2]int{rows.Kernel, cols.Kernel}, [2]int{rows.Out, cols.Out}, l.Batch, l.Inputs, l.Outputs, transformTiles, beatsFMA)
	if !pays {
		return nil, false
	}
	packed := backend.NewScratch[float32](n, gemm.PackedLen[float32](s.points()*l.Inputs, l.Outputs))
	_, _, taps := g.Sizes()
	plain, suits := backend.NewScratch[float32](n, gemm.PackedLen[float32](taps*l.Inputs, l.Outputs)), backend.NewScratch[bool](n, 1)
	room := backend.NewScratch[float32](n, 3*l.Inputs)
	judge := func(f *backend.Frame) error {
		suits.Of(f)[0] = l.Transposed || suitsWinograd(l.W(f), l.Outputs) && inputGainsIn(room.Of(f)).measure(l.W(f), taps)
		return nil
	}
	t := &tiler{scheme: s, inputs: l.Inputs, outputs: l.Outputs, activation: l.Activation, finish: l.Finish, mirrored: l.Transposed}
	t.operands = func(f *backend.Frame) tileOperands {
		weight := gemm.PackedIn(packed.Of(f), s.points()*l.Inputs, l.Outputs)
		var gains []float32
		if !l.Transposed {
			gains = inputGainsIn(room.Of(f)).factors()
		}
		return tileOperands{
			x: l.X(f), y: l.Y(f), bias: l.Bias.Of(f), residual: l.Residual.Of(f),
			weight: weight, taps: gemm.PackedIn(plain.Of(f), taps*l.Inputs, l.Outputs), gains: gains, direct: !suits.Of(f)[0],
		}
	}
	return backend.Sequential(judge, l.bindTransform(n, s, packed, plain), t.bind(n, g, l.Batch)), true
}

// bindTransform returns the step that fills packed, and plain with the taps as they are. A task is a few inputs of one panel.
func (l *LiveWinograd) bindTransform(n *backend.Node, s scheme, packed, plain backend.Scratch[float32]) backend.Step {
	const group = 16
	_, _, taps := l.Geometry.Sizes()
	factors, width := s.factors(), gemm.PanelWidth[float32](l.Outputs)
	for point := 0; l.Transposed && point < s.points(); point++ {
		slices.Reverse(factors[point*taps:][:taps])
	}
	groups, panels := (l.Inputs+group-1)/group, (l.Outputs+width-1)/width
	chunks := backend.NewWorkerScratch[float32](n, group*taps*width)
	return backend.Split(panels*groups, float64(group*width*s.points())/4, func(f *backend.Frame, worker, lo, hi int) {
		w, chunk := l.W(f), chunks.Of(f, worker)
		p := gemm.Product[float32]{M: s.points(), A: gemm.Rows[float32]{Data: factors, Stride: taps}, CStride: l.Inputs * width}
		for task := lo; task < hi; task++ {
			panel, first := task/groups, task%groups*group
			inputs, outputs := min(group, l.Inputs-first), min(width, l.Outputs-panel*width)
			if outputs < width {
				clear(chunk)
			}
			if !l.Transposed {
				simd.Transpose(chunk, width, w[(panel*width*l.Inputs+first)*taps:], l.Inputs*taps, outputs, inputs*taps)
			}
			for i := range inputs {
				rows := chunk[i*taps*width:]
				if l.Transposed {
					simd.Transpose(rows, width, w[((first+i)*l.Outputs+panel*width)*taps:], taps, outputs, taps)
				}
				p.B, _ = gemm.InPlace(rows, taps, width, width)
				p.C = packed.Of(f)[(panel*s.points()*l.Inputs+first+i)*width:]
				p.Run()
				keepTaps(gemm.PackedIn(plain.Of(f), taps*l.Inputs, l.Outputs), rows, panel, first+i, taps)
			}
		}
	})
}
