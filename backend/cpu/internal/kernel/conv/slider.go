package conv

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
)

// slider is a window that treats each channel, or small group of them, apart.
type slider struct {
	op            simd.WindowOp
	spec          window.Spec
	kernel        []int
	countPadding  bool
	group         int       // the channels that each output reads
	weights, bias []float32 // as [simd.WindowRow] wants them
	lo, hi        float32
	activation    simd.Activation // unless it is a clamp

	rows, cols window.Axis // once it is bound
}

func loadSlider(op operator.Operator, n *backend.Node) (slider, error) {
	s := slider{group: 1, lo: float32(math.Inf(-1)), hi: float32(math.Inf(1))}
	switch op := op.(type) {
	case operator.MaxPool:
		s.op, s.spec, s.kernel = simd.WindowMax, window.Spec(op.Window), op.Kernel
	case operator.AveragePool:
		s.op, s.spec, s.kernel, s.countPadding = simd.WindowSum, window.Spec(op.Window), op.Kernel, op.CountPadding
	case operator.Conv:
		w, err := takeWeights(n, windowWeight)
		if err != nil {
			return s, err
		}
		s.spec, s.kernel, s.bias, s.group = window.Spec(op.Window), w.kernel, w.bias, w.inputs
		s.packWeights(n, &w)
		if op.Activation.Kind == operator.ActClamp {
			s.lo, s.hi = op.Activation.Alpha, op.Activation.Beta
		} else {
			s.activation = epilogue(op.Activation)
		}
	}
	return s, nil
}

func (s *slider) packWeights(n *backend.Node, w *weights) {
	lanes, across, depth := simd.Current().Lanes(), w.kernel[len(w.kernel)-1], w.inputs*w.taps
	rowLen := simd.WindowWeights(across, s.group)
	s.weights = backend.NewWeights[float32](n, len(w.bias)/lanes*w.taps/across*rowLen)
	turned, rest := make([]float32, depth*lanes), s.weights
	for c := 0; c < w.outputs; c += lanes {
		clear(turned)
		simd.Transpose(turned, lanes, w.data[c*depth:], depth, min(lanes, w.outputs-c), depth)
		simd.FlushSubnormals(turned)
		for tap := 0; tap < w.taps; tap += across {
			for member := range s.group {
				if s.group > 1 {
					simd.MemberLanes(rest, s.group, member)
					rest = rest[lanes:]
				}
				rest = rest[copy(rest, turned[(member*w.taps+tap)*lanes:][:across*lanes]):]
			}
		}
	}
}

// ring holds input rows: row r starts at pixel r%rows * width of data.
type ring struct {
	data         []float32
	rows, stride int // the stride is between pixels
}

// slide computes channels to.lo to to.hi of output rows lo to hi. The ring's pixels start at the first of those channels.
func (s *slider) slide(f *backend.Frame, in ring, lo, hi int, to target) {
	cols, lanes, rowLen := &s.cols, simd.Current().Lanes(), s.cols.In*in.stride
	rowWeights := simd.WindowWeights(cols.Kernel, s.group)
	w := simd.WindowRow{
		Op: s.op, Group: s.group, Channels: to.hi - to.lo, YStride: to.stride, Count: cols.Out,
		X: in.data, XStride: in.stride, Width: cols.In, RowStep: s.rows.Dilation * rowLen,
		First: -cols.Before, Kernel: cols.Kernel, Stride: cols.Stride, Dilation: cols.Dilation,
		Bias: gemm.From(s.bias, to.lo), WeightStride: s.rows.Kernel * rowWeights, Lo: s.lo, Hi: s.hi,
	}
	weights := gemm.From(s.weights, to.lo/lanes*w.WeightStride)
	pacer := pace.Of(f)
	for r := lo; r < hi; r++ {
		first, end := s.rows.Taps(r)
		w.Y, w.Rows, w.RowStart = to.y[(r-lo)*cols.Out*to.stride:], end-first, s.rows.Source(r, first)%max(in.rows, 1)*rowLen
		if s.op == simd.WindowSum {
			s.average(&pacer, w, r)
			continue
		}
		w.Weights = gemm.From(weights, first*rowWeights)
		runPaced(&pacer, &w)
		s.activation.ApplyRows(w.Y, cols.Out, w.Channels, to.stride)
	}
}

// average computes a row in runs of pixels whose windows count as many inputs.
func (s *slider) average(pacer *pace.Pacer, w simd.WindowRow, row int) {
	y, rows := w.Y, s.rows.Counted(row, s.countPadding)
	inner, outer := s.cols.Interior()
	for c := 0; c < s.cols.Out; c += w.Count {
		w.Count = 1
		if c == inner && inner < outer {
			w.Count = outer - inner
		}
		w.Y, w.First = y[c*w.YStride:], s.cols.Source(c, 0)
		w.Divisor = float32(max(rows*s.cols.Counted(c, s.countPadding), 1))
		runPaced(pacer, &w)
	}
}

// runPaced computes a row, and a long one in pieces between which the step may end.
func runPaced(pacer *pace.Pacer, w *simd.WindowRow) {
	const channelsInANanosecond, short = 16, 1 << 17
	each := max(w.Rows, 1) * w.Kernel * (w.Channels/channelsInANanosecond + 1)
	if work := int64(each) * int64(w.Count); work < short {
		pacer.Spend(int(work))
		w.Run()
		return
	}
	for lo, hi := range pacer.Spans(w.Count, each) {
		piece := *w
		piece.Y, piece.First, piece.Count = w.Y[lo*w.YStride:], w.First+lo*w.Stride, hi-lo
		piece.Run()
	}
}
