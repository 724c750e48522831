package reduce

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// softmaxOf returns the axis of a Softmax or a LogSoftmax, and whether it is the latter.
func softmaxOf(op operator.Operator) (axis int, logarithmic bool) {
	if op, ok := op.(operator.LogSoftmax); ok {
		return op.Axis, true
	}
	return op.(operator.Softmax).Axis, false
}

type softmax struct {
	backend.In1[operator.Operator, float32, float32]
}

func (k softmax) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	const (
		cost     = 0.6
		shortRow = 8       // shorter ones are transposed, so that a vector holds an element from each of many
		longRow  = 1 << 19 // longer ones take a millisecond
	)
	rows, columns := softmaxRows, softmaxColumns
	axis, logarithmic := softmaxOf(op)
	if logarithmic {
		rows, columns = logSoftmaxRows, logSoftmaxColumns
	}
	l := around(n.In[0], axis)
	n.InPlace(0, 0)
	switch {
	case l.inner > 1:
		return l.overStrips(cost, func(f *backend.Frame, _ int, s strip) {
			x, y := k.Args(f)
			columns(y[l.top(s):], x[l.top(s):], grid{s.width, l.size, l.inner})
		}), nil
	case l.size > longRow && !logarithmic:
		return l.overBatches(cost, func(f *backend.Frame, _, first, _ int) {
			x, y := k.Args(f)
			softmaxLongRow(pace.Of(f), y[first*l.size:], x[first*l.size:][:l.size])
		}), nil
	case l.size < shortRow && l.outer >= 64:
		room := backend.NewWorkerScratch[float32](n, l.size*stripWidth)
		return layout{1, l.size, l.outer}.overStrips(2*cost, func(f *backend.Frame, worker int, s strip) {
			x, y := k.Args(f)
			turned := room.Of(f, worker)
			simd.Transpose(turned, s.width, x[s.col*l.size:], l.size, s.width, l.size)
			columns(turned, turned, grid{s.width, l.size, s.width})
			simd.Transpose(y[s.col*l.size:], l.size, turned, s.width, l.size, s.width)
		}), nil
	}
	return l.overBatches(cost, func(f *backend.Frame, _, first, count int) {
		x, y := k.Args(f)
		rows(y[first*l.size:], x[first*l.size:], count, l.size)
	}), nil
}

func softmaxRows(y, x []float32, rows, size int) {
	if rows == 1 {
		simd.Softmax(y[:size], x[:size])
		return
	}
	var room [batchRows]float32
	each := room[:rows]
	simd.PeakEachRow(each, x, size)
	simd.ExpEachRow(y, x, each, size)
	simd.ScalarDiv(each, 1, each)
	simd.ScaleEachRow(y, y, each, size)
}

// softmaxLongRow is [simd.Softmax] in pieces between which the step may end.
func softmaxLongRow(pacer pace.Pacer, y, x []float32) {
	peak, total := x[0], 0.0
	for lo, hi := range pacer.Spans(len(x), 1) {
		peak = max(peak, simd.ReduceMax(x[lo:hi]))
	}
	for lo, hi := range pacer.Spans(len(x), 1) {
		total += float64(simd.ExpSum(y[lo:hi], x[lo:hi], 1, peak))
	}
	for lo, hi := range pacer.Spans(len(x), 1) {
		simd.MulScalar(y[lo:hi], y[lo:hi], float32(1/total))
	}
}

// logSoftmaxRows takes the peak off by itself, since it could swallow the logarithm.
func logSoftmaxRows(y, x []float32, rows, size int) {
	var peaks, sums, ones [batchRows]float32
	simd.PeakEachRow(peaks[:rows], x, size)
	if rows == 1 {
		sums[0] = logSumAbout(x[:size], peaks[0])
	} else {
		var exponentials [batchElements]float32
		sums = peaks
		simd.ExpEachRow(exponentials[:], x, sums[:rows], size)
		simd.Log(sums[:rows], sums[:rows])
	}
	simd.Neg(sums[:rows], sums[:rows])
	simd.AddScalar(ones[:rows], ones[:rows], 1)
	simd.NormalizeEachRow(y, x, peaks[:rows], ones[:], sums[:], size)
}

// grid is a strip's extent: rows of width elements that start stride apart.
type grid struct{ width, rows, stride int }

func (g grid) row(x []float32, r int) []float32 { return x[r*g.stride:][:g.width] }

func softmaxColumns(y, x []float32, g grid) {
	var room [stripWidth]float32
	each := room[:g.width]
	simd.MaxColumns(each, x, g.rows, g.stride)
	for r := range g.rows {
		simd.Sub(g.row(y, r), g.row(x, r), each)
		simd.Exp(g.row(y, r), g.row(y, r))
	}
	simd.SumColumns(each, y, g.rows, g.stride)
	simd.ScalarDiv(each, 1, each)
	for r := range g.rows {
		simd.Mul(g.row(y, r), g.row(y, r), each)
	}
}

func logSoftmaxColumns(y, x []float32, g grid) {
	var peaks, logSums [stripWidth]float32
	simd.MaxColumns(peaks[:g.width], x, g.rows, g.stride)
	logSumColumnsAbout(logSums[:g.width], x, peaks[:], g.rows, g.stride)
	for r := range g.rows {
		simd.Sub(g.row(y, r), g.row(x, r), peaks[:])
		simd.Sub(g.row(y, r), g.row(y, r), logSums[:])
	}
}

type preciseSoftmax struct {
	backend.In1[operator.Operator, float64, float64]
}

func (k preciseSoftmax) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	axis, logarithmic := softmaxOf(op)
	l := around(n.In[0], axis)
	n.InPlace(0, 0)
	return l.overStrips(20, func(f *backend.Frame, _ int, s strip) {
		x, y := k.Args(f)
		for c := range s.width {
			top := l.top(s) + c
			peak := foldLine(foldMax, x[top:], l.size, l.inner)
			sum := 0.0
			end := top + l.size*l.inner
			for i := top; i < end; i += l.inner {
				sum += math.Exp(x[i] - peak)
			}
			logSum := math.Log(sum)
			for i := top; i < end; i += l.inner {
				if logarithmic {
					y[i] = x[i] - peak - logSum
				} else {
					y[i] = math.Exp(x[i]-peak) / sum
				}
			}
		}
	}), nil
}
