package conv

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/operator/window"
)

// bindIndirect convolves any run of output pixels, through the whole batch, as a
// matrix product that looks up in a table where each tap lies.
func bindIndirect(n *backend.Node, w *filter, g window.Geometry) (backend.Step, error) {
	if n.In[0].Len() > math.MaxInt32 {
		return nil, fmt.Errorf("the input is %v, want at most %d elements", n.In[0], math.MaxInt32)
	}
	_, _, taps := g.Sizes()
	v := volume{window.Unit(), window.Unit(), window.Unit()}
	copy(v[len(v)-len(g):], g)
	p := newFlat(n, w, denseResidual)
	tables, zero := backend.NewWorkerScratch[int32](n, p.tiles.tallest()*taps), make([]float32, w.groups[0].K/taps)
	return p.bind(n, func(f *backend.Frame, worker int, t tile, fresh bool) (gemm.Rows[float32], []float32) {
		table := tables.Of(f, worker)[:(t.end-t.row)*taps]
		if fresh {
			v.fillTable(table, t.row, w.inputs)
		}
		return gemm.Rows[float32]{Data: backend.In[float32](f, 0), Table: gemm.NewTable(table, taps), Zero: zero}, nil
	}), nil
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
