package conv

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/internal/window"
)

// bindIndirect convolves any run of output pixels, through the whole batch, as a
// matrix product that looks up in a table where each tap lies.
func (k denseGemm) bindIndirect(n *backend.Node, g window.Geometry) (backend.Step, error) {
	if n.In[0].Len() > math.MaxInt32 {
		return nil, fmt.Errorf("the input is %v, want at most %d elements", n.In[0], math.MaxInt32)
	}
	w := k.filter
	_, _, taps := g.Sizes()
	v := volume{window.Unit(), window.Unit(), window.Unit()}
	copy(v[len(v)-len(g):], g)
	pixels := n.Out[0].Len() / w.outputs
	tiles, held := newTiling(n, w, 1, pixels, 1), newMemo(n)
	tables, zero := backend.NewWorkerScratch[int32](n, tiles.band*taps), make([]float32, w.groups[0].K/taps)
	return held.before(overTasks(tiles.bands*tiles.parts, func(f *backend.Frame, worker, lo, hi int) {
		x, y := k.Args(f)
		for i := lo; i < hi; i++ {
			band, _, first, channel := tiles.task(i)
			count, at := min(tiles.band, pixels-first), first*w.outputs+channel
			table := tables.Of(f, worker)[:count*taps]
			if held.swap(f, worker, band) != band {
				v.fillTable(table, first, w.inputs)
			}
			w.multiply(gemm.Rows[float32]{Data: x, Table: gemm.NewTable(table, taps), Zero: zero}, count, target{
				y: y[at:], residual: from(backend.In[float32](f, denseResidual), at),
				stride: w.outputs, lo: channel, hi: min(channel+tiles.part, w.outputs),
			})
		}
	})), nil
}

// volume is a geometry of three axes.
type volume [3]window.Axis

// fillTable gives the offset of each tap of the output pixels from first on.
func (v *volume) fillTable(table []int32, first, channels int) {
	layers, rows, cols := v[0], v[1], v[2]
	taps := layers.Kernel * rows.Kernel * cols.Kernel
	for line, col := first/cols.Out, first%cols.Out; len(table) > 0; line, col = line+1, 0 {
		row, layer, image := line%rows.Out, line/rows.Out%layers.Out, line/rows.Out/layers.Out
		count, tap := min(cols.Out-col, len(table)/taps), 0
		for layerTap := range layers.Kernel {
			for rowTap := range rows.Kernel {
				l, r := layers.Source(layer, layerTap), rows.Source(row, rowTap)
				start, width := ((image*layers.In+l)*rows.In+r)*cols.In, cols.In
				if l < 0 || l >= layers.In || r < 0 || r >= rows.In {
					width = 0
				}
				for colTap := range cols.Kernel {
					for i, c := 0, cols.Source(col, colTap); i < count; i, c = i+1, c+cols.Stride {
						table[i*taps+tap] = gemm.Padding
						if c >= 0 && c < width {
							table[i*taps+tap] = int32((start + c) * channels)
						}
					}
					tap++
				}
			}
		}
		table = table[count*taps:]
	}
}
