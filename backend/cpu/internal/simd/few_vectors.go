package simd

import "unsafe"

// FewVectors is the operands of a product of a few vectors with rows that are read where they lie, once for them all.
// Each vector has a weight for each row.
type FewVectors struct {
	Count, RowCount, Size int // Count is from 1 to [MostVectors]

	Vectors, Weights, Rows                []float32
	VectorStride, WeightStride, RowStride int
	Ahead                                 RowsAhead
}

// MostVectors returns how many vectors the registers hold the sums of.
func MostVectors() int {
	if level == AVX2 {
		return 2
	}
	return 4
}

// RowsAhead is memory to bring into cache. For each row that it reads, a micro-kernel asks for
// so many bytes, and moves on by stride. The zero value is none.
type RowsAhead struct {
	start         uintptr
	bytes, stride int
}

// Ahead returns so many elements for each row, from an offset into data. They may pass its end.
func Ahead(data []float32, offset, each, stride int) RowsAhead {
	return RowsAhead{uintptr(unsafe.Pointer(unsafe.SliceData(data))) + uintptr(4*offset), 4 * each, 4 * stride}
}

// Dot sets each weight to the dot product of its vector and its row.
func (p *FewVectors) Dot() {
	for part := range p.parts {
		dotRows(&part)
	}
}

// Weigh adds to each vector the rows, each times its weight.
func (p *FewVectors) Weigh() {
	for part := range p.parts {
		weighRows(&part)
	}
}

// parts checks the extents, and cuts the rows into short runs.
func (p *FewVectors) parts(yield func(FewVectors) bool) {
	last := p.Count - 1
	if last < 0 || last >= MostVectors() || p.Size < 1 || min(p.VectorStride, p.WeightStride, p.RowStride) < 0 ||
		last*p.VectorStride+p.Size > len(p.Vectors) || last*p.WeightStride+p.RowCount > len(p.Weights) ||
		p.RowCount > 0 && (p.RowCount-1)*p.RowStride+p.Size > len(p.Rows) {
		panic("simd: a product of few vectors has a bad extent")
	}
	for lo, hi := range rowRuns(p.RowCount, p.Size) {
		part := *p
		part.RowCount, part.Weights, part.Rows = hi-lo, p.Weights[lo:], p.Rows[lo*p.RowStride:]
		part.Ahead.start += uintptr(lo * p.Ahead.stride)
		if !yield(part) {
			return
		}
	}
}

func dotRowsGo(p *FewVectors) {
	for v := range p.Count {
		for r := range p.RowCount {
			p.Weights[v*p.WeightStride+r] = dotGo(p.Vectors[v*p.VectorStride:][:p.Size], p.Rows[r*p.RowStride:])
		}
	}
}

func weighRowsGo(p *FewVectors) {
	for v := range p.Count {
		y := p.Vectors[v*p.VectorStride:][:p.Size]
		for r, weight := range p.Weights[v*p.WeightStride:][:p.RowCount] {
			axpyGo(y, p.Rows[r*p.RowStride:][:p.Size], weight)
		}
	}
}
