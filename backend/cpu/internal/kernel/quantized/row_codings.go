package quantized

import "github.com/tenon/tenon/backend"

// rowCodings serves an IntegerLayer whose rows each have a zero and a scale, as when they were quantised by different runs.
type rowCodings struct {
	shifts backend.Scratch[int32]         // for each row, the center of the kernel's codes less its zero
	scale  backend.WorkerScratch[float32] // of one row's columns in a strip
}

// newRowCodings returns nil if all rows have one coding.
func newRowCodings(n *backend.Node, rows, stripWidth int) *rowCodings {
	if n.In[layerZero].Len() <= 1 && n.In[layerScale].Len() <= 1 {
		return nil
	}
	return &rowCodings{backend.NewScratch[int32](n, rows), backend.NewWorkerScratch[float32](n, stripWidth)}
}

func (c *rowCodings) prepare(f *backend.Frame, center int32) {
	shifts := c.shifts.Of(f)
	for row := range shifts {
		shifts[row] = center - int32(ofRow(backend.In[uint8](f, layerZero), row, 0))
	}
}

// ofRow broadcasts a list, which may be absent, over the rows.
func ofRow[T any](values []T, row int, fallback T) T {
	if values == nil {
		return fallback
	}
	return values[row%len(values)]
}
