package conv

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/window"
)

// wideRow pixels fill enough tiles to be a product of their own.
const wideRow = 16

// direct convolves a band of output rows at a time, as a matrix product that reads
// windows at fixed offsets. That suits pixels of few channels, since a whole row
// of the kernel is then one run. Rows that need padding are copied between zeros first.
type direct struct {
	*filter
	rows, cols        window.Axis
	planar, pointwise bool

	staged backend.WorkerScratch[float32]
	rowLen int
	// If keepsPlanes, a staged row is that row of each plane in turn, so that pixelLen is 1.
	keepsPlanes bool
	pixelLen    int
	taps        []int32
	offsets     []int32 // of each tap of each pixel in a band, if rows are narrow
}

// planeOf returns a geometry as rows and columns. A line becomes a column, since bands are cut from rows.
func planeOf(g window.Geometry) (rows, cols window.Axis) {
	if len(g) == 1 {
		return g[0], window.Unit()
	}
	return g[0], g[1]
}

// newDirect prepares for bands of at most so many rows.
func newDirect(n *backend.Node, f *filter, g window.Geometry, planar bool, band int) (*direct, error) {
	d := &direct{filter: f, planar: planar}
	d.rows, d.cols = planeOf(g)
	_, _, taps := g.Sizes()
	d.pixelLen = f.inputs
	d.keepsPlanes = planar && d.cols.Stride <= 2 && d.cols.Out >= wideRow
	if d.keepsPlanes {
		d.pixelLen = 1
	}
	d.rowLen = max(d.cols.Reach(), d.cols.Before+d.cols.In) * f.inputs
	covered := (band-1)*d.rows.Stride + d.rows.Span()
	if float64(covered)*float64(d.rowLen) > math.MaxInt32 {
		return nil, fmt.Errorf("the windows cover %d rows of %d elements, want at most %d in all", covered, d.rowLen, math.MaxInt32)
	}
	padded := d.rows.Padded() || d.cols.Padded()
	d.pointwise = taps == 1 && d.rows.Stride == 1 && d.cols.Stride == 1 && !padded && !planar
	if d.pointwise {
		return d, nil
	}
	if padded || planar {
		d.staged = backend.NewWorkerScratch[float32](n, covered*d.rowLen)
	}
	d.placeTaps(band)
	return d, nil
}

func (d *direct) placeTaps(band int) {
	runs, planes := d.cols.Kernel, d.inputs/d.pixelLen
	if d.cols.Dilation == 1 && len(d.groups) == 1 && !d.keepsPlanes {
		runs = 1
	}
	for r := range d.rows.Kernel {
		for c := range runs {
			for plane := range planes {
				d.taps = append(d.taps, int32(r*d.rows.Dilation*d.rowLen+plane*d.rowLen/planes+c*d.cols.Dilation*d.pixelLen))
			}
		}
	}
	if d.cols.Out == 1 || d.cols.Out >= wideRow {
		return
	}
	d.offsets = make([]int32, 0, band*d.cols.Out*len(d.taps))
	for r := range band {
		for c := range d.cols.Out {
			for _, tap := range d.taps {
				d.offsets = append(d.offsets, int32(r*d.rows.Stride*d.rowLen+c*d.cols.Stride*d.inputs)+tap)
			}
		}
	}
}

func (d *direct) imageLen() int { return d.rows.In * d.cols.In * d.inputs }

// windows returns the windows of output rows lo to hi, as the left operand of a
// product. If fresh is false, the worker's last call was for the same rows.
func (d *direct) windows(f *backend.Frame, worker int, image []float32, lo, hi int, fresh bool) gemm.Rows[float32] {
	top, bottom := d.rows.Source(lo, 0), d.rows.Source(hi-1, d.rows.Kernel-1)+1
	inRow, pixels := d.cols.In*d.inputs, (hi-lo)*d.cols.Out
	if d.pointwise {
		return gemm.Rows[float32]{Data: image[lo*inRow:], Stride: d.inputs}
	}
	a := gemm.Rows[float32]{Data: d.staged.Of(f, worker), Stride: d.cols.Stride * d.pixelLen, Taps: d.taps}
	if !d.planar && !d.cols.Padded() && top >= 0 && bottom <= d.rows.In {
		a.Data = image[top*inRow:]
	} else if fresh {
		d.stage(a.Data, image, top, bottom)
	}
	if d.cols.Out == 1 {
		a.Stride = d.rows.Stride * d.rowLen
	} else if d.offsets != nil {
		a.Taps, a.Table, a.Zero = nil, gemm.NewTable(d.offsets[:pixels*len(d.taps)], len(d.taps)), a.Data // no tap is padding
	}
	return a
}

// stage copies input rows top to bottom, with their padding and with channels last.
func (d *direct) stage(staged, image []float32, top, bottom int) {
	left, inRow := d.cols.Before*d.inputs, d.cols.In*d.inputs
	for r := top; r < bottom; r++ {
		row := staged[(r-top)*d.rowLen:][:d.rowLen]
		switch {
		case r < 0 || r >= d.rows.In:
			clear(row)
			continue
		case d.keepsPlanes:
			for plane, length := 0, d.rowLen/d.inputs; plane < d.inputs; plane++ {
				part := row[plane*length:][:length]
				clear(part[:d.cols.Before])
				clear(part[d.cols.Before+copy(part[d.cols.Before:], image[(plane*d.rows.In+r)*d.cols.In:][:d.cols.In]):])
			}
			continue
		case d.planar && d.inputs > 1:
			simd.Transpose(row[left:], d.inputs, image[r*d.cols.In:], d.rows.In*d.cols.In, d.inputs, d.cols.In)
		default:
			copy(row[left:], image[r*inRow:][:inRow])
		}
		clear(row[:left])
		clear(row[left+inRow:])
	}
}

// multiplyRows computes so many output rows from their windows.
func (d *direct) multiplyRows(a gemm.Rows[float32], rows int, to target) {
	if a.Taps == nil || d.cols.Out == 1 {
		d.multiply(a, rows*d.cols.Out, to)
		return
	}
	for r := range rows {
		if r > 0 {
			step := d.cols.Out * to.stride
			a.Data, to.y, to.residual = a.Data[d.rows.Stride*d.rowLen:], to.y[step:], gemm.From(to.residual, step)
		}
		d.multiply(a, d.cols.Out, to)
	}
}
