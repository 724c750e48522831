package attention

import "github.com/tenon/tenon/operator"

// layout says where each head of a sequence lies in a tensor.
type layout struct {
	batches, heads, length, size int

	offset                  int
	batchStride, headStride int
	stride                  int // from one position in the sequence to the next
}

// position names a query.
type position struct{ batch, head, query int }

// layoutOf describes a tensor of [batch, sequence, heads*size] or [batch, heads, sequence, size].
func layoutOf(v operator.Info, heads int) layout {
	switch d := v.Dims(); len(d) {
	case 3:
		return columnsOf(d, heads, columns{0, d[2]})
	case 4:
		return layout{
			batches: d[0], heads: d[1], length: d[2], size: d[3],
			batchStride: d[1] * d[2] * d[3], headStride: d[2] * d[3], stride: d[3],
		}
	}
	return layout{}
}

// sequenceFirst describes a tensor of [sequence, batch, heads, size].
func sequenceFirst(v operator.Info) layout {
	d := v.Dims()
	if d == nil {
		return layout{}
	}
	return layout{
		batches: d[1], heads: d[2], length: d[0], size: d[3],
		batchStride: d[2] * d[3], headStride: d[3], stride: d[1] * d[2] * d[3],
	}
}

// columnsOf describes the heads in some columns of [batch, sequence, width].
func columnsOf(dims []int, heads int, c columns) layout {
	return layout{
		batches: dims[0], heads: heads, length: dims[1], size: c.Count / heads,
		offset: c.First, batchStride: dims[1] * dims[2], headStride: c.Count / heads, stride: dims[2],
	}
}

// start returns the index of the first element of a head's row.
func (l *layout) start(batch, head, position int) int {
	return l.offset + batch*l.batchStride + head*l.headStride + position*l.stride
}

// from returns data from the start of a head's row on.
func (l *layout) from(data []float32, batch, head, position int) []float32 {
	return data[l.start(batch, head, position):]
}

// row returns a head's elements at one position.
func (l *layout) row(data []float32, batch, head, position int) []float32 {
	return l.from(data, batch, head, position)[:l.size]
}
