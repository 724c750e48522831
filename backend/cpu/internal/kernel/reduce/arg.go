package reduce

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type arg[T tensor.Number] struct {
	backend.In1[operator.Operator, T, int64]
}

func (arg[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	attributes, smallest := op.(operator.ArgMin)
	if !smallest {
		attributes = operator.ArgMin(op.(operator.ArgMax))
	}
	return bindSearch[T](n, attributes.Axis, smallest, attributes.Last, func(f *backend.Frame, first int, found []int64) {
		copy(backend.Out[int64](f, 0)[first:], found)
	}), nil
}

// maxVectorSearch is the longest line that a micro-kernel searches.
const maxVectorSearch = 1024

// bindSearch returns a step that finds where each line along the axis has its extreme:
// first the value, by a reduction, and then its place. It reports neighbouring lines together.
func bindSearch[T tensor.Number](n *backend.Node, axis int, smallest, last bool, report func(f *backend.Frame, first int, found []int64)) backend.Step {
	l, loops := around(n.In[0], axis), extremeOf[T](smallest)
	values, indices := backend.NewWorkerScratch[T](n, stripWidth), backend.NewWorkerScratch[int64](n, stripWidth)
	if l.inner > 1 {
		return l.overStrips(3*loops.cost, func(f *backend.Frame, worker int, s strip) {
			x := backend.In[T](f, 0)[l.top(s):]
			extremes := values.Of(f, worker)[:s.width]
			found := indices.Of(f, worker)[:s.width]
			loops.columns(extremes, x, l.size, l.inner)
			findInColumns(found, extremes, x, l.size, l.inner, last)
			report(f, s.outer*l.inner+s.col, found)
		})
	}
	return l.overBatches(3*loops.cost, func(f *backend.Frame, worker, first, count int) {
		x := backend.In[T](f, 0)[first*l.size:]
		room := values.Of(f, worker)
		found := indices.Of(f, worker)[:count]
		if l.size <= maxVectorSearch {
			loops.rows(room[:count], x, l.size)
			findInRows(found, room[:count], x, l.size, last)
		} else {
			for r := range found {
				found[r] = findInLongRow(pace.Of(f), loops, x[r*l.size:][:l.size], room, last)
			}
		}
		report(f, first, found)
	})
}

func extremeOf[T tensor.Number](smallest bool) fold[T] {
	if smallest {
		return foldOf[T](foldMin)
	}
	return foldOf[T](foldMax)
}

func findInColumns[T tensor.Number](found []int64, extremes, x []T, rows, stride int, last bool) {
	if wanted, ok := any(extremes).([]float32); ok && rows <= maxVectorSearch {
		simd.FindColumns(wanted, any(x).([]float32), rows, stride, last)
		asIndices(found, wanted)
		return
	}
	for step := range rows {
		r := rows - 1 - step
		if last {
			r = step
		}
		for c, v := range x[r*stride:][:len(found)] {
			if v == extremes[c] || isNaN(v) {
				found[c] = int64(r)
			}
		}
	}
}

func findInRows[T tensor.Number](found []int64, extremes, x []T, size int, last bool) {
	if wanted, ok := any(extremes).([]float32); ok {
		simd.FindEachRow(wanted, any(x).([]float32), size, last)
		asIndices(found, wanted)
		return
	}
	for r, extreme := range extremes {
		found[r] = int64(indexOf(extreme, x[r*size:][:size], last))
	}
}

func asIndices(found []int64, x []float32) {
	for i, v := range x {
		found[i] = int64(v)
	}
}

func indexOf[T tensor.Number](extreme T, row []T, last bool) (found int) {
	for i, v := range row {
		if v == extreme || isNaN(v) {
			found = i
			if !last {
				break
			}
		}
	}
	return found
}

// findInLongRow narrows a row down to the part that holds its extreme, and looks at single elements only there.
func findInLongRow[T tensor.Number](pacer pace.Pacer, loops fold[T], row, room []T, last bool) int64 {
	const parts, minPart = 32, 64
	start, extreme := 0, room[parts:][:1]
	for len(row) >= 2*minPart {
		size := max((len(row)+parts-1)/parts, minPart)
		whole := (len(row) - 1) / size
		for lo, hi := range pacer.Spans(whole, size/4) {
			loops.rows(room[lo:hi], row[lo*size:], size)
		}
		loops.rows(room[whole:whole+1], row[whole*size:], len(row)-whole*size)
		loops.rows(extreme, room, whole+1)
		from := indexOf(extreme[0], room[:whole+1], last) * size
		start, row = start+from, row[from:min(from+size, len(row))]
	}
	return int64(start + indexOf(extreme[0], row, last))
}

type hardmax[T tensor.Float] struct {
	backend.In1[operator.Hardmax, T, T]
}

func (hardmax[T]) Bind(op operator.Hardmax, n *backend.Node) (backend.Step, error) {
	l := around(n.In[0], op.Axis)
	mark := bindSearch[T](n, op.Axis, false, false, func(f *backend.Frame, first int, found []int64) {
		y := backend.Out[T](f, 0)
		for i, index := range found {
			outer, col := (first+i)/l.inner, (first+i)%l.inner
			y[(outer*l.size+int(index))*l.inner+col] = 1
		}
	})
	return func(f *backend.Frame) error {
		clear(backend.Out[T](f, 0))
		return mark(f)
	}, nil
}
