package conv

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/internal/rounding"
	"github.com/tenon/tenon/internal/window"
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

// keepTaps copies one input's rows, one for each tap and as wide as a panel, into a matrix that has each tap's inputs in turn.
func keepTaps(matrix gemm.Packed[float32], rows []float32, panel, input, taps int) {
	width, inputs := matrix.Width(), matrix.K/taps
	simd.CopyRows(matrix.Data()[(panel*matrix.K+input)*width:], inputs*width, rows, width, taps, width)
}

// findUneven marks the tiles of a run that hold a pixel that is not finite, or is far larger than another.
func (t *tiler) findUneven(uneven []bool, energies []float32, o *tileOperands, r tileRun) {
	height, width := t.vertical.In, t.horizontal.In
	top, left := r.row-t.vertical.Before, r.col-t.horizontal.Before
	firstRow, firstCol := max(top, 0), max(left, 0)
	rows, cols := min(top+t.rows.Points, height)-firstRow, min(left+t.covered(r.count), width)-firstCol
	for row := 0; row < rows && cols > 0; row++ {
		line := energies[row*cols:][:cols]
		clear(line)
		simd.SquaresEachRow(line, o.x[((r.image*height+firstRow+row)*width+firstCol)*t.inputs:], t.inputs)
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
		uneven[i] = o.direct || !(largest <= math.MaxFloat32 && largest/maxEnergyRatio <= math.Float32frombits(least))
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
		C: sums, CStride: t.width, Bias: from(o.bias, to.lo),
	}
	p.Run()
	for row := range rows {
		start := ((r.image*v.Out+r.row+row)*h.Out+r.col)*to.stride + to.lo
		simd.CopyRows(to.y[start:], to.stride, sums[row*cols*t.width:], t.width, cols, to.hi-to.lo)
		t.finishRow(f, to, t.activation, start, cols)
	}
}
