package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("lean", func(f *vec.File) {
	f.Family("lean(args *GemmArgs)", panelWidths, func(k *vec.Kernel, vectors int) { newLean(k, vectors).emitRuns(false) })
	f.Family("planes(args *GemmArgs)", panelWidths, func(k *vec.Kernel, vectors int) {
		l := newLean(k, vectors)
		tallest := min(16, (k.Registers()-vectors-2)/vectors)
		for _, stride := range []int{4, 8} {
			k.If(k.Int(l.field("AStride")).Is(stride), func() {
				l.tiles([]int{tallest, 4, 1}, func(sums [][]vec.Vec, b vec.Int) { l.multiplyPlanes(sums, b, stride) })
			})
		}
	})
	f.Family("pairs(args *GemmArgs)", map[int][]vec.Target{1: {vec.AVX512}, 2: {vec.AVX512}, 3: {vec.AVX512}}, func(k *vec.Kernel, vectors int) {
		l := newLean(k, (vectors+1)/2)
		l.pairs = vectors
		l.tiles([]int{8, 4, 2, 1}, l.multiplyRuns)
	})
})

// lean emits the product of rows with a packed panel, with as little as it can around each tile.
type lean struct {
	panel
	pairs int // if not 0, B has two rows interleaved in so many vectors
	row   vec.Int
	next  vec.Mem // to prefetch
}

func newLean(k *vec.Kernel, vectors int) *lean {
	l := &lean{panel: panel{Kernel: k, vectors: vectors, args: k.Arg("args")}, row: k.Int(0), next: k.Scratch(8)}
	k.StoreScalar(vec.Int64, l.next, k.Int(l.field("Ahead")))
	return l
}

func (l *lean) emitRuns(dots bool) {
	l.dots = dots
	tallest := min(8, (l.Registers()-l.vectors-2)/l.vectors)
	l.tiles([]int{tallest, 4, 2, 1}, l.multiplyRuns)
}

// at returns the address of the tile's first row in a matrix.
func (l *lean) at(matrix string) vec.Int {
	address := l.Times(l.row, l.field(matrix+"Stride"))
	l.Inc(address, l.field(matrix))
	return address
}

// tiles emits the loop over tiles of falling heights, and returns from the kernel.
func (l *lean) tiles(heights []int, multiply func(sums [][]vec.Vec, b vec.Int)) {
	biases := l.Scratch(l.vectors * l.Bytes())
	l.eachWidth(func(last *vec.Tail) {
		bias := l.Int(l.field("Bias"))
		for v := range l.vectors {
			value := l.Zero()
			l.If(bias.IsNot(0), func() { l.Set(value, l.LoadTail(bias.At(v*l.Bytes()), l.tailOf(v, last))) })
			l.Store(biases.Plus(v*l.Bytes()), value)
		}
	})
	for _, height := range heights {
		next, done := l.NewLabel(), l.NewLabel()
		l.Place(next)
		l.JumpIf(l.Plus(l.row, height).Above(l.field("Rows")), done)
		sums := make([][]vec.Vec, height)
		for r := range sums {
			switch {
			case l.pairs > 0:
				sums[r] = zeros(l.Kernel, l.width())
			case r == 0:
				sums[r] = loadVectors(l.Kernel, biases, l.width())
			default:
				sums[r] = several(l.width(), func(v int) vec.Vec { return l.Copy(sums[0][v]) })
			}
		}
		if height >= 4 {
			l.prefetchResult(height, l.at)
		}
		multiply(sums, l.Int(l.field("B")))
		for r := 0; r < height && l.pairs > 0; r++ {
			sums[r] = l.addPairs(sums[r], biases)
		}
		l.finish(sums)
		l.Inc(l.row, height)
		l.Jump(next)
		l.Place(done)
	}
	l.Return()
}

// width returns the number of vectors that a step takes from B.
func (l *lean) width() int { return max(l.vectors, l.pairs) }

// addPairs returns a row of C, from the sums of its even and odd products.
func (l *lean) addPairs(sums []vec.Vec, biases vec.Mem) (row []vec.Vec) {
	const evenLanes, oddLanes, swapNeighbours = 0x88, 0xdd, 0xb1
	if len(sums) >= 2 {
		row = append(row, l.Add(l.X86("VSHUFPS", evenLanes, sums[1], sums[0]), l.X86("VSHUFPS", oddLanes, sums[1], sums[0])))
	}
	if last := sums[len(sums)-1]; len(sums)%2 == 1 {
		both, half := l.Add(last, l.X86("VPERMILPS", swapNeighbours, last)), l.NewVec()
		l.Raw("VPMOVQD %v, %v", both, half.As("Y"))
		row = append(row, half)
	}
	for v, sum := range row {
		l.Raw("VADDPS %v, %v, %v", biases.Plus(v*l.Bytes()), sum, sum)
	}
	return row
}

// step adds the products of row k of B with an element of each row of A.
func (l *lean) step(sums [][]vec.Vec, b vec.Int, k int, element func(row int) vec.Mem) {
	weights := loadVectors(l.Kernel, b.At(k*l.width()*l.Bytes()), l.width())
	for r, row := range sums {
		if l.foldsLoads() {
			l.Raw("VFMADD231PS.BCST %v, %v, %v", element(r), weights[0], row[0])
			continue
		}
		var factor vec.Vec
		if l.pairs > 0 {
			factor = l.X86("VBROADCASTSD", element(r))
		} else {
			factor = l.Factor(element(r))
		}
		for v, sum := range row {
			accumulate(l.Kernel, l.dots, sum, weights[v], factor)
		}
	}
}

// foldsLoads reports whether an element of A, being used once, is best loaded by its multiplication.
func (l *lean) foldsLoads() bool { return l.IsAVX512() && l.vectors == 1 && l.pairs == 0 && !l.dots }

// multiplyPlanes serves runs of one element, whose rows are stride bytes apart.
func (l *lean) multiplyPlanes(sums [][]vec.Vec, b vec.Int, stride int) {
	a, offset := l.at("A"), l.Int(l.field("TapOffsets"))
	l.Repeat(l.field("Taps"), func() {
		tap := l.Address(a.At(0).Indexed(l.LoadScalar(vec.Int32, offset.At(0)), 4))
		l.step(sums, b, 0, func(row int) vec.Mem { return tap.At(row * stride) })
		l.Inc(offset, 4)
		l.Inc(b, l.vectors*l.Bytes())
	})
}

func (l *lean) multiplyRuns(sums [][]vec.Vec, b vec.Int) {
	tap := l.Int(0)
	l.DoWhile(func() {
		ends := []vec.Int{l.at("A")}
		l.Inc(ends[0], l.Times(l.LoadScalar(vec.Int32, l.Int(l.field("TapOffsets")).At(0).Indexed(tap, 4)), 4))
		l.multiplyRun(sums, b, ends)
		l.Inc(tap, 1)
	}, tap.Below(l.field("Taps")))
}

// multiplyRun adds the products of one run, given where it starts in the first row.
func (l *lean) multiplyRun(sums [][]vec.Vec, b vec.Int, rows []vec.Int) {
	// An index would split a folded load from its multiplication, and NEON has none: those move each row's pointer.
	indexed, offset := !l.foldsLoads() && !l.IsNEON(), l.Times(l.field("Depth"), -4)
	if indexed {
		l.Dec(rows[0], offset)
	}
	for r := 1; r < len(sums); r++ {
		rows = append(rows, l.Plus(rows[r-1], l.field("AStride")))
	}
	size := 4 << min(l.pairs, 1)
	round := func(steps int) {
		for k := range steps {
			l.step(sums, b, k, func(r int) vec.Mem {
				if indexed {
					return rows[r].At(size*k).Indexed(offset, 1)
				}
				return rows[r].At(size * k)
			})
		}
		for r := 0; r < len(rows) && !indexed; r++ {
			l.Inc(rows[r], size*steps)
		}
		l.Inc(b, steps*l.width()*l.Bytes())
		l.Inc(offset, size*steps)
	}
	unroll := 4
	if l.foldsLoads() {
		unroll = 8
	}
	if len(sums) >= 4 {
		l.While(offset.AtMost(-size*unroll), func() {
			ahead := l.Int(l.next)
			for range unroll * size / 16 {
				l.Prefetch(2, ahead.At(0))
				l.Inc(ahead, l.field("AheadStep"))
			}
			l.StoreScalar(vec.Int64, l.next, ahead)
			round(unroll)
		})
	}
	l.While(offset.Below(0), func() { round(1) })
}

func (l *lean) finish(sums [][]vec.Vec) {
	l.eachWidth(func(last *vec.Tail) {
		each := func(matrix string, body func(sum vec.Vec, m vec.Mem, tail *vec.Tail)) {
			at := l.at(matrix)
			for _, row := range sums {
				for v, sum := range row {
					body(sum, at.At(v*l.Bytes()), l.tailOf(v, last))
				}
				l.Inc(at, l.field(matrix+"Stride"))
			}
		}
		l.If(l.Int(l.field("Residual")).IsNot(0), func() {
			each("Residual", func(sum vec.Vec, m vec.Mem, tail *vec.Tail) { l.Set(sum, l.Add(sum, l.LoadTail(m, tail))) })
		})
		l.If(l.Int(l.field("Clamp")).IsNot(0), func() {
			bound := func(name string, op binaryOp) {
				limit := l.Broadcast(l.field(name))
				for _, row := range sums {
					for _, sum := range row {
						l.Set(sum, op(l.Kernel, limit, sum))
					}
				}
			}
			bound("Lo", (*vec.Kernel).Max)
			const infinity = 0x7f800000
			l.If(l.LoadScalar(vec.Uint32, l.field("Hi")).IsNot(infinity), func() { bound("Hi", (*vec.Kernel).Min) })
		})
		each("C", func(sum vec.Vec, m vec.Mem, tail *vec.Tail) { l.StoreTail(m, sum, tail) })
	})
}
