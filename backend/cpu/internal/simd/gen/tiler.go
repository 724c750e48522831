package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// tiler is what the kernels that take a simd.TileArgs share.
type tiler struct {
	*vec.Kernel
	args, ahead vec.Int
	row         vec.Mem // the tile's first; on the stack, to leave x86 a register for each row
}

func newTiler(k *vec.Kernel) tiler {
	t := tiler{Kernel: k, args: k.Arg("args"), row: k.Scratch(8)}
	t.ahead = k.Int(t.field("Ahead"))
	return t
}

func (t *tiler) field(name string) vec.Mem { return t.args.Field("TileArgs_" + name) }

// eachTile emits body for each of some falling heights. Together the tiles cover the rows, rounded up to the last height.
func (t *tiler) eachTile(heights []int, body func(height int)) {
	t.StoreScalar(vec.Int64, t.row, t.Int(0))
	for _, height := range heights {
		top, end := t.NewLabel(), t.NewLabel()
		t.Place(top)
		t.JumpIf(t.Plus(t.row, height-heights[len(heights)-1]).AtLeast(t.field("Rows")), end)
		body(height)
		t.StoreScalar(vec.Int64, t.row, t.Plus(t.row, height))
		t.Jump(top)
		t.Place(end)
	}
}

// packedRows returns the addresses of the tile's first rows in a packed A.
func (t *tiler) packedRows(count int) []vec.Int {
	rows := []vec.Int{t.Plus(t.Times(t.row, t.field("AStride")), t.field("A"))}
	for r := 1; r < count; r++ {
		rows = append(rows, t.Plus(rows[r-1], t.field("AStride")))
	}
	return rows
}

// sumsOfTile returns the address of the first row's sums.
func (t *tiler) sumsOfTile() vec.Int {
	return t.Plus(t.Times(t.row, t.field("SumsStride")), t.field("Sums"))
}

func (t *tiler) initialSums(rows, vectors int) [][]vec.Vec {
	sums, initial := make([][]vec.Vec, rows), t.Int(t.field("Initial"))
	for r := range sums {
		sums[r] = loadVectors(t.Kernel, initial.At(0), vectors)
	}
	return sums
}

func (t *tiler) storeSums(sums [][]vec.Vec) {
	out := t.sumsOfTile()
	for _, row := range sums {
		for v, sum := range row {
			t.Store(out.At(v*t.Bytes()), sum)
		}
		t.Inc(out, t.field("SumsStride"))
	}
}

// nextWeights loads so many vectors, and moves b past them.
func (t *tiler) nextWeights(b vec.Int, vectors int) []vec.Vec {
	weights := loadVectors(t.Kernel, b.At(0), vectors)
	t.Inc(b, vectors*t.Bytes())
	return weights
}

// prefetchLine serves a loop whose AheadStep is at most a cache line.
func (t *tiler) prefetchLine() {
	t.Prefetch(2, t.ahead.At(0))
	t.Inc(t.ahead, t.field("AheadStep"))
}

// prefetchLines serves any AheadStep.
func (t *tiler) prefetchLines() {
	line := t.Int(t.ahead)
	t.Inc(t.ahead, t.field("AheadStep"))
	t.DoWhile(func() {
		t.Prefetch(2, line.At(0))
		t.Inc(line, 64)
	}, line.Below(t.ahead))
}
