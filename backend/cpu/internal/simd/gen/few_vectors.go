package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("few_vectors", func(f *vec.File) {
	f.Kernel("dotRows(args *FewVectors)", vec.All, func(k *vec.Kernel) { eachCount(k, fewVectors.dot) })
	f.Kernel("weighRows(args *FewVectors)", vec.All, func(k *vec.Kernel) { eachCount(k, fewVectors.weigh) })
})

// fewVectors emits the kernels that take a simd.FewVectors, for one count of vectors.
type fewVectors struct {
	*vec.Kernel
	args  vec.Int
	count int
}

func eachCount(k *vec.Kernel, emit func(fewVectors)) {
	for count := 1; count <= k.Registers()/8; count++ {
		p := fewVectors{k, k.Arg("args"), count}
		k.If(k.Int(p.field("Count")).Is(count), func() { emit(p) })
	}
}

func (p fewVectors) field(name string) vec.Mem { return p.args.Field("FewVectors_" + name) }

// strided returns what finds up to count runs of floats from a pointer on, which lie a stride apart.
func (p fewVectors) strided(stride string, count int) func(first vec.Int, run int) vec.Mem {
	var bytes, third vec.Int
	if count > 1 {
		bytes = p.Times(p.field(stride), 4)
	}
	if count > 3 {
		third = p.Times(bytes, 3)
	}
	return func(first vec.Int, run int) vec.Mem {
		switch run {
		case 0:
			return first.At(0)
		case 3:
			return first.At(0).Indexed(third, 1)
		}
		return first.At(0).Indexed(bytes, run)
	}
}

// prefetcher returns what fetches the next row of those that are ahead.
func (p fewVectors) prefetcher() func() {
	row := p.Int(p.ahead("start"))
	return func() {
		line, end := p.Int(row), p.Plus(row, p.ahead("bytes"))
		p.While(line.Below(end), func() {
			p.Prefetch(1, line.At(0))
			p.Inc(line, 64)
		})
		p.Inc(row, p.ahead("stride"))
	}
}

func (p fewVectors) ahead(name string) vec.Mem {
	return p.args.Field("FewVectors_Ahead+RowsAhead_" + name)
}

// dot uses up the rows and the weights in its arguments, which spares registers.
func (p fewVectors) dot() {
	prefetch, rowAt, vectorAt := p.prefetcher(), p.strided("RowStride", 4), p.strided("VectorStride", p.count)
	rowsLeft := p.Int(p.field("RowCount"))
	for _, height := range []int{4, 1} {
		p.While(rowsLeft.AtLeast(height), func() {
			sums := zeros(p.Kernel, p.count*height)
			for range height {
				prefetch()
			}
			row, vector, left := p.Int(p.field("Rows")), p.Int(p.field("Vectors")), p.Int(p.field("Size"))
			multiply := func(tail *vec.Tail) {
				factors := several(p.count, func(v int) vec.Vec { return p.LoadTail(vectorAt(vector, v), tail) })
				for r := range height {
					elements := p.LoadTail(rowAt(row, r), tail)
					for v, factor := range factors {
						p.Accumulate(sums[v*height+r], factor, elements)
					}
				}
			}
			p.While(left.AtLeast(p.Lanes()), func() {
				multiply(nil)
				p.Inc(row, p.Bytes())
				p.Inc(vector, p.Bytes())
				p.Dec(left, p.Lanes())
			})
			p.If(left.Above(0), func() { multiply(p.Tail(left)) })
			weights, weightBytes := p.Int(p.field("Weights")), p.Times(p.field("WeightStride"), 4)
			p.StoreScalar(vec.Int64, p.field("Weights"), p.Plus(weights, 4*height))
			for v := range p.count {
				storeTotals(p.Kernel, weights, sums[v*height:][:height])
				p.Inc(weights, weightBytes)
			}
			p.StoreScalar(vec.Int64, p.field("Rows"), p.Plus(p.Times(p.field("RowStride"), 4*height), p.field("Rows")))
			p.Dec(rowsLeft, height)
		})
	}
}

// storeTotals stores the sum of each vector's lanes. On x86, four together take less than half the shuffles.
func storeTotals(k *vec.Kernel, y vec.Int, sums []vec.Vec) {
	if k.IsNEON() || len(sums) != 4 {
		for r, sum := range sums {
			k.StoreFirst(y.At(4*r), k.Fold(sum, k.Add))
		}
		return
	}
	merge := func(kind string, a, b vec.Vec) vec.Vec {
		return k.Add(k.X86("VUNPCKL"+kind, b, a), k.X86("VUNPCKH"+kind, b, a))
	}
	totals := merge("PD", merge("PS", sums[0], sums[1]), merge("PS", sums[2], sums[3])) // of each 16 bytes
	if k.IsAVX512() {
		const swapHalves, swapQuarters = 0x4e, 0xb1
		totals = k.Add(totals, k.X86("VSHUFF32X4", swapHalves, totals, totals))
		totals = k.Add(totals, k.X86("VSHUFF32X4", swapQuarters, totals, totals))
	} else {
		totals = k.Add(totals, k.X86("VPERM2F128", 1, totals, totals))
	}
	k.Raw("VMOVUPS %v, %v", totals.As("X"), y.At(0))
}

// weigh uses up the vectors and the rows in its arguments.
func (p fewVectors) weigh() {
	left := p.Int(p.field("Size"))
	strip := func(width int, tail *vec.Tail) {
		sums := make([]vec.Vec, p.count*width)
		eachSum := func(use func(i int, at vec.Mem)) {
			vector, bytes := p.Int(p.field("Vectors")), p.Times(p.field("VectorStride"), 4)
			for i := range sums {
				use(i, vector.At(i%width*p.Bytes()))
				if i%width == width-1 {
					p.Inc(vector, bytes)
				}
			}
		}
		eachSum(func(i int, at vec.Mem) { sums[i] = p.LoadTail(at, tail) })
		prefetch, weightAt := p.prefetcher(), p.strided("WeightStride", p.count)
		row, rowBytes, weight := p.Int(p.field("Rows")), p.Times(p.field("RowStride"), 4), p.Int(p.field("Weights"))
		p.Repeat(p.field("RowCount"), func() {
			prefetch()
			factors := several(p.count, func(v int) vec.Vec { return p.Factor(weightAt(weight, v)) })
			for column := range width {
				elements := p.LoadTail(row.At(column*p.Bytes()), tail)
				for v, factor := range factors {
					p.Accumulate(sums[v*width+column], elements, factor)
				}
			}
			p.Inc(row, rowBytes)
			p.Inc(weight, 4)
		})
		eachSum(func(i int, at vec.Mem) { p.StoreTail(at, sums[i], tail) })
		p.StoreScalar(vec.Int64, p.ahead("bytes"), p.Int(0)) // the first strip has fetched them
	}
	for _, width := range []int{8, 4, 2, 1} {
		if width*p.count > p.Registers()/2 {
			continue
		}
		p.While(left.AtLeast(width*p.Lanes()), func() {
			strip(width, nil)
			for _, name := range []string{"Vectors", "Rows"} {
				p.StoreScalar(vec.Int64, p.field(name), p.Plus(p.field(name), width*p.Bytes()))
			}
			p.Dec(left, width*p.Lanes())
		})
	}
	p.If(left.Above(0), func() { strip(1, p.Tail(left)) })
}
