package linear

import "github.com/tenon/tenon/operator"

// geometry is a batch of products of an m by k and a k by n matrix.
type geometry struct {
	batches, m, k, n       int
	transposeA, transposeB bool
	axes                   []batchAxis // innermost first
}

// batchAxis has a stride of 0 for an operand that it broadcasts.
type batchAxis struct{ size, aStride, bStride int }

func newGeometry(op operator.MatMul, a, b []int) geometry {
	g := geometry{batches: 1, transposeA: op.TransposeA && len(a) > 1, transposeB: op.TransposeB && len(b) > 1}
	if len(a) == 1 {
		a = []int{1, a[0]}
	}
	if len(b) == 1 {
		b = []int{b[0], 1}
	}
	g.m, g.k, g.n = a[len(a)-2], a[len(a)-1], b[len(b)-1]
	if g.transposeA {
		g.m, g.k = g.k, g.m
	}
	if g.transposeB {
		g.n = b[len(b)-2]
	}
	// A single row or column lies the same way whether or not it is transposed.
	g.transposeA, g.transposeB = g.transposeA && g.m > 1, g.transposeB || g.n == 1

	aStride, bStride := g.m*g.k, g.k*g.n
	for fromEnd := 3; fromEnd <= max(len(a), len(b)); fromEnd++ {
		aSize, bSize := dimFromEnd(a, fromEnd), dimFromEnd(b, fromEnd)
		if bSize == 1 && len(g.axes) == 0 && !g.transposeA {
			g.m *= aSize // the same B meets more rows
		} else if size := max(aSize, bSize); size > 1 {
			g.axes = append(g.axes, batchAxis{size, aStride * min(aSize-1, 1), bStride * min(bSize-1, 1)})
			g.batches *= size
		}
		aStride, bStride = aStride*aSize, bStride*bSize
	}
	return g
}

func dimFromEnd(dims []int, i int) int {
	if i > len(dims) {
		return 1
	}
	return dims[len(dims)-i]
}

// starts returns where a batch's matrices start.
func (g *geometry) starts(batch int) (a, b, y int) {
	y = batch * g.m * g.n
	for _, axis := range g.axes {
		i := batch % axis.size
		a, b, batch = a+i*axis.aStride, b+i*axis.bStride, batch/axis.size
	}
	return a, b, y
}

// aStrides returns the distances between the rows, and between the columns, of A.
func (g *geometry) aStrides() (mStride, kStride int) {
	if g.transposeA {
		return 1, g.m
	}
	return g.k, 1
}

// bStrides is aStrides for B.
func (g *geometry) bStrides() (kStride, nStride int) {
	if g.transposeB {
		return 1, g.k
	}
	return g.n, 1
}
