package conv

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
)

// scheme is a minimal filtering algorithm for each axis of a plane.
type scheme struct{ rows, cols simd.Winograd }

func (s scheme) points() int { return s.rows.Points * s.cols.Points }

// algorithms lists, by the size of a kernel, those that suit it.
var algorithms = map[int][]simd.Winograd{
	1: {{Points: 1, Outputs: 1}},
	3: {{Points: 4, Outputs: 2}, {Points: 6, Outputs: 4}},
	5: {{Points: 6, Outputs: 2}, {Points: 8, Outputs: 4}},
	7: {{Points: 8, Outputs: 2}},
}

// A scheme pays if it takes less than this share of a direct product's time on FMA.
const beatsFMA, beatsDots = 0.9, 0.42

// chooseScheme returns the fastest scheme for a convolution whose result is y,
// with channels last, and reports whether it takes less than a share of the direct product's time.
func chooseScheme(op DenseConv, w, y operator.Info, share float64) (best scheme, ok bool) {
	// assumedSize stands in for a dim that is not known yet.
	const assumedSize = 64
	notOne := func(n int) bool { return n != 1 }
	if op.Planar || op.Direct || w.Rank() > 4 || op.Conv.Group > 1 || slices.ContainsFunc(op.Conv.Strides, notOne) || slices.ContainsFunc(op.Conv.Dilations, notOne) {
		return best, false
	}
	dims, kernel, size := w.Dims(), [2]int{1, 1}, [2]int{1, 1}
	for i, k := range dims[2:] {
		at := 2 - len(dims[2:]) + i
		kernel[at], size[at] = k, assumedSize
		if n, known := y.Shape[1+i].Int(); known {
			size[at] = n
		}
	}
	batch, _ := y.Shape[0].Int()
	return fastestScheme(kernel, size, max(batch, 1), dims[1], dims[0], 0, share)
}

// fastestScheme is [chooseScheme] for a result of a given size. Transforming
// a weight in each run takes as long as using it for so many extra tiles.
func fastestScheme(kernel, size [2]int, batch, inputs, outputs int, extra, share float64) (best scheme, ok bool) {
	const (
		// mostPoints keeps the error within a few parts in a million of the result's scale.
		mostPoints = 36
		// mostGrowth bounds the elements by which a weight may grow.
		mostGrowth = 2 << 20
		// Fetching a weight from memory takes as long as using it for fetchRows pixels.
		fetchRows = 40
		// Transforming an element takes as long as transformCost multiply-adds.
		transformCost = 12
	)
	lanes, images, taps := simd.Current().Lanes(), float64(batch), kernel[0]*kernel[1]
	outputs = ints.RoundUp(outputs, lanes)
	least := share * float64(taps*inputs*outputs) * max(images*float64(size[0])*float64(size[1]), fetchRows)
	for _, rows := range algorithms[kernel[0]] {
		for _, cols := range algorithms[kernel[1]] {
			s, tiles := scheme{rows, cols}, images*float64(ints.CeilDiv(size[0], rows.Outputs))*float64(ints.CeilDiv(size[1], cols.Outputs))
			cost := float64(s.points()) * ((max(tiles, fetchRows)+extra)*float64(inputs*outputs) + tiles*float64(transformCost*(ints.RoundUp(inputs, lanes)+outputs)))
			if cost < least && s.points() <= mostPoints && (s.points()-taps)*inputs*outputs <= mostGrowth {
				best, least, ok = s, cost, true
			}
		}
	}
	return best, ok
}

// winograd computes a [DenseConv] of stride 1 with fewer multiplications. It
// transforms tiles of the input, multiplies them by the transformed weight at
// each point, and transforms the products into tiles of the output.
type winograd struct {
	denseSig
	scheme
	choice     gemm.Choice
	kernel     []int
	inputs     int
	weight     gemm.Packed[float32] // the rows of each point in turn, as a task reads them
	taps       gemm.Packed[float32] // those of each tap
	gains      []float32
	bias       []float32
	activation simd.Activation
}

func (k winograd) Load(op DenseConv, n *backend.Node) (backend.Binder[DenseConv], error) {
	// Its own products stay on FMA: the transforms would magnify the error of rounded operands.
	share := beatsFMA
	switch unit := denseUnit(k.choice, op, n); {
	case unit.Rounds() && unit.Splits:
		return nil, backend.Decline("the matrix unit is faster")
	case unit.Rounds() && unit.Dots != 0:
		share = beatsDots
	}
	var pays bool
	k.scheme, pays = chooseScheme(op, n.In[denseWeight], n.Out[0], share)
	if !pays {
		return nil, backend.Decline("a direct product is faster")
	}
	w, err := takeWeights(n, denseWeight)
	if err != nil {
		return nil, err
	}
	if !suitsWinograd(w.data, w.outputs) {
		return nil, backend.Decline("the weights' sums may be exact, or keep a sign")
	}
	gains := inputGainsIn(make([]float32, 3*w.inputs))
	if !gains.measure(w.data, w.taps) {
		return nil, backend.Decline("some outputs ignore an input that others heed")
	}
	k.gains = gains.factors()
	k.taps = packedMatrices(n, 1, w.taps*w.inputs, w.outputs)[0]
	k.kernel, k.bias, k.activation = w.kernel, w.bias, epilogue(op.Conv.Activation)
	k.inputs, k.weight = w.inputs, packedMatrices(n, 1, k.points()*w.inputs, w.outputs)[0]
	shareLoad(n, k.weight.Panels(), len(w.data), func(lo, hi int) {
		for panel := lo; panel < hi; panel++ {
			k.transformPanel(&w, panel)
		}
	})
	k.weight = k.weight.WithPairs()
	n.Reserve(k.weight.ExtraBytes())
	n.Unpacks(denseWeight, unpacker([]gemm.Packed[float32]{k.taps}, w.taps, 0))
	return k, nil
}

func (k *winograd) transformPanel(w *weights, panel int) {
	width := k.weight.Width()
	// For one input, the points' rows are the product of the factors with the taps' rows.
	p := gemm.Product[float32]{M: k.points(), A: gemm.Rows[float32]{Data: k.factors(), Stride: w.taps}, CStride: w.inputs * width}
	w.eachChunk(panel*width, min(width, w.outputs-panel*width), width, func(input, inputs int, chunk []float32) {
		for i := range inputs {
			p.B, _ = gemm.InPlace(chunk[i*w.taps*width:], w.taps, width, width)
			p.C = k.weight.Data()[(panel*k.weight.K+input+i)*width:]
			p.Run()
			keepTaps(k.taps, chunk[i*w.taps*width:], panel, input+i, w.taps)
		}
	})
}

// factors returns, for each point, that of each tap of the kernel.
func (s scheme) factors() (factors []float32) {
	down, across := s.rows.Points-s.rows.Outputs+1, s.cols.Points-s.cols.Outputs+1
	for point := range s.points() {
		for tap := range down * across {
			factors = append(factors, float32(s.rows.Filter(point/s.cols.Points, tap/across)*s.cols.Filter(point%s.cols.Points, tap%across)))
		}
	}
	return factors
}

func (k winograd) Bind(op DenseConv, n *backend.Node) (backend.Step, error) {
	g := geometryOf(window.Spec(op.Conv.Window), k.kernel, layout.InfoFirst(n.In[0]), layout.InfoFirst(n.Out[0]))
	t := &tiler{scheme: k.scheme, inputs: k.inputs, outputs: k.weight.N, activation: k.activation}
	t.operands = func(f *backend.Frame) tileOperands {
		x, y := k.Args(f)
		return tileOperands{x: x, y: y, bias: k.bias, residual: backend.In[float32](f, denseResidual), weight: k.weight, taps: k.taps, gains: k.gains}
	}
	return t.bind(n, g, n.Out[0].Dims()[0]), nil
}
