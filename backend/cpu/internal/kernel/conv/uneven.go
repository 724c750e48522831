package conv

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/rewrite/rounding"
)

// Winograd's algorithm gives each output of a tile an error in proportion to the tile's largest
// pixel, whether or not its window holds that. So it serves only even tiles, and the others get the plain sums.

// maxEnergyRatio is the most that a pixel's sum of squares may be, as a multiple of any other's in an even tile.
const maxEnergyRatio = 16 * 16

// suitsWinograd reports whether each output's weights are like learned ones: of both signs, and too fine for exact sums.
func suitsWinograd(weights []float32, outputs int) bool {
	for w := range slices.Chunk(weights, len(weights)/outputs) {
		positive := slices.ContainsFunc(w, func(x float32) bool { return x > 0 })
		negative := slices.ContainsFunc(w, func(x float32) bool { return x < 0 })
		if positive != negative || rounding.Coarse(len(w), func(i int) float64 { return float64(w[i]) }) {
			return false
		}
	}
	return true
}

// inputGains tells how much each input channel counts in a layer's sums. One that is huge
// but hardly counts, as a time or an altitude may be, must not hide an outlier in another.
type inputGains struct{ most, least, row []float32 }

// inputGainsIn takes room for three numbers for each input.
func inputGainsIn(room []float32) inputGains {
	inputs := len(room) / 3
	return inputGains{room[:inputs], room[inputs:][:inputs], room[2*inputs:]}
}

// measure reports whether one gain for each input serves all outputs: none ignores an input that others heed.
func (g inputGains) measure(weights []float32, taps int) bool {
	const ignored = 0x1p-24 // of the most energy
	clear(g.most)
	broadcast.Fill(g.least, 1)
	for w := range slices.Chunk(weights, len(g.row)*taps) {
		clear(g.row)
		simd.SquaresEachRow(g.row, w, taps)
		if peak := simd.ReduceMax(g.row); peak > 0 {
			simd.DivScalar(g.row, g.row, peak)
			simd.Max(g.most, g.most, g.row)
			simd.Min(g.least, g.least, g.row)
		}
	}
	for i, most := range g.most {
		if g.least[i] < ignored*most {
			return false
		}
	}
	simd.Sqrt(g.most, g.most)
	return true
}

// factors returns the gains that were measured, or nil if they are all much alike.
func (g inputGains) factors() []float32 {
	const faint = 1.0 / 16
	if simd.ReduceMin(g.most) >= faint {
		return nil
	}
	return g.most
}

// keepTaps copies one input's rows, one for each tap and as wide as a panel, into a matrix that has each tap's inputs in turn.
func keepTaps(matrix gemm.Packed[float32], rows []float32, panel, input, taps int) {
	width, inputs := matrix.Width(), matrix.K/taps
	simd.CopyRows(matrix.Data()[(panel*matrix.K+input)*width:], inputs*width, rows, width, taps, width)
}

// findUneven marks the tiles of a run that hold a pixel that is not finite, or is far larger than another.
// It may overwrite scaled, which has room for a row of the run's pixels.
func (t *tiler) findUneven(uneven []bool, energies, scaled []float32, o *tileOperands, r tileRun) {
	broadcast.Fill(uneven, o.direct)
	t.markUneven(uneven, energies, r, func(start, pixels int) []float32 { return o.x[start:][:pixels*t.inputs] })
	if o.gains != nil {
		t.markUneven(uneven, energies, r, func(start, pixels int) []float32 {
			simd.ScaleChannels(scaled, o.x[start:][:pixels*t.inputs], o.gains)
			return scaled
		})
	}
}

// markUneven adds the marks for the pixels as read gives them, from an element of the input on.
func (t *tiler) markUneven(uneven []bool, energies []float32, r tileRun, read func(start, pixels int) []float32) {
	height, width := t.vertical.In, t.horizontal.In
	top, left := r.row-t.vertical.Before, r.col-t.horizontal.Before
	firstRow, firstCol := max(top, 0), max(left, 0)
	rows, cols := min(top+t.rows.Points, height)-firstRow, min(left+t.covered(r.count), width)-firstCol
	for row := 0; row < rows && cols > 0; row++ {
		line := energies[row*cols:][:cols]
		clear(line)
		simd.SquaresEachRow(line, read(((r.image*height+firstRow+row)*width+firstCol)*t.inputs, cols), t.inputs)
	}
	for i := range uneven {
		start := left + i*t.cols.Outputs - firstCol
		// The bits of numbers that are not negative are in their order, and those of NaN come last.
		least, most := uint32(math.MaxUint32), uint32(0)
		for row := range rows {
			for col := max(start, 0); col < min(start+t.cols.Points, cols); col++ {
				energy := math.Float32bits(energies[row*cols+col])
				least, most = min(least, energy), max(most, energy)
			}
		}
		if hasBlankWindow(&t.vertical) || hasBlankWindow(&t.horizontal) {
			least = 0
		}
		largest := math.Float32frombits(most)
		uneven[i] = uneven[i] || !(largest <= math.MaxFloat32 && largest/maxEnergyRatio <= math.Float32frombits(least))
	}
}

// hasBlankWindow reports whether the first or the last window along an axis holds nothing but padding.
func hasBlankWindow(a *window.Axis) bool { return a.Before >= a.Kernel || a.Source(a.Out-1, 0) >= a.In }

// computeDirectly computes one tile as the product of its windows with the taps.
func (t *tiler) computeDirectly(f *backend.Frame, o *tileOperands, to target, windows, sums []float32, r tileRun) {
	v, h := &t.vertical, &t.horizontal
	rows, cols := min(t.rows.Outputs, v.Out-r.row), min(t.cols.Outputs, h.Out-r.col)
	taps := v.Kernel * h.Kernel
	for pixel := range rows * cols {
		for tap := range taps {
			row, col := v.Source(r.row+pixel/cols, tap/h.Kernel), h.Source(r.col+pixel%cols, tap%h.Kernel)
			place := tap
			if t.mirrored {
				place = taps - 1 - tap
			}
			inputs := windows[(pixel*taps+place)*t.inputs:][:t.inputs]
			if row < 0 || row >= v.In || col < 0 || col >= h.In {
				clear(inputs)
			} else {
				copy(inputs, o.x[((r.image*v.In+row)*h.In+col)*t.inputs:])
			}
		}
	}
	p := gemm.Product[float32]{
		M: rows * cols, A: gemm.Rows[float32]{Data: windows, Stride: o.taps.K}, B: o.taps.Sub(0, o.taps.K, to.lo, to.hi),
		C: sums, CStride: t.width, Bias: gemm.From(o.bias, to.lo),
	}
	p.Run()
	for row := range rows {
		start := ((r.image*v.Out+r.row+row)*h.Out+r.col)*to.stride + to.lo
		simd.CopyRows(to.y[start:], to.stride, sums[row*cols*t.width:], t.width, cols, to.hi-to.lo)
		t.finishRow(f, to, t.activation, start, cols)
	}
}
