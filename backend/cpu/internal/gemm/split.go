package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

const (
	// Of each stepDepth elements of a row or a column, element i shares a word with element i+stepWords.
	stepDepth, stepWords = 32, 16
	// maxSlabParts is the depth of a slab times the parts of its weights. A strip of them then fills half of the first cache.
	maxSlabParts = 384
	// maxUnitRows, a multiple of every tile's height, stay in the second cache once they are split.
	maxUnitRows = 288
	maxParts    = 3
	// MaxPanelWidth is the most columns in a panel at any level.
	MaxPanelWidth = 64
)

// noSums is what a unit's sums start from.
var noSums [MaxPanelWidth]float32

// termOrder lists the products of a part of A with a part of B. The largest comes last, so that the others
// are not rounded one by one at its scale, and the next is at most one load away.
var termOrder = [...]struct{ a, b int }{{2, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 2}, {0, 0}}

// room is the memory of a product on a unit.
type room struct {
	stagedA, stagedB []float32 // operands that cannot be read where they lie, filled up with zeros to whole steps
	splitA, splitB   []float32
	sums             []float32
	magnitudes       []float32 // a [simd.Magnitudes] for each row
	terms            []float32 // a [simd.Term] for each of termOrder
}

// layOut cuts memory, unless it is nil, into the room for slabs of a depth in whole steps, and returns the length of that.
func (u *Unit) layOut(r *room, memory []float32, rows, depth int) (length int) {
	rows = ints.RoundUp(rows, u.MR)
	take := func(count int) []float32 {
		start := length
		length += ints.RoundUp(count, simd.CacheLine/4)
		if memory == nil {
			return nil
		}
		return memory[start:length]
	}
	r.terms = take(len(termOrder) * int(unsafe.Sizeof(simd.Term{})) / 4)
	r.magnitudes = take(rows * int(unsafe.Sizeof(simd.Magnitudes{})) / 4)
	r.sums = take(rows * u.NR)
	r.splitB = take(maxParts * depth / 2 * u.NR)
	r.splitA = take(rows * oddLines(maxParts*2*depth) / 4)
	r.stagedB = take(depth * MaxPanelWidth)
	r.stagedA = take(rows * depth)
	return length
}

// unitSlab is some rows of a product on a unit, and some of their columns.
type unitSlab struct {
	room
	row, rows    int
	k, depth     int
	padded       int // the depth in whole steps
	a            simd.Strided
	aParts       int
	aMagnitudes  simd.Magnitudes
	rowsAreKnown bool // room.magnitudes is filled
	splitAStride int  // in bytes
}

// runOnUnit computes a block that has been checked.
func runOnUnit(p *Product[float32], rowLo, rowHi, panelLo, panelHi int) {
	u, weightParts := p.B.unit, maxParts
	if u.known || u.rounds {
		weightParts = u.parts(&u.weights)
	}
	depth := ints.RoundUp(ints.CeilDiv(p.B.K, ints.CeilDiv(p.B.K, maxSlabParts/weightParts)), stepDepth)
	rows := ints.CeilDiv(rowHi-rowLo, ints.CeilDiv(rowHi-rowLo, maxUnitRows))
	rows = min(ints.RoundUp(rows, u.MR), rowHi-rowLo)
	var s unitSlab
	u.layOut(&s.room, p.Room, rows, depth)
	for s.row = rowLo; s.row < rowHi; s.row += rows {
		s.rows = min(rows, rowHi-s.row)
		for s.k = 0; s.k < p.B.K; s.k += depth {
			s.depth = min(depth, p.B.K-s.k)
			s.padded = ints.RoundUp(s.depth, stepDepth)
			s.splitRows(p)
			for panel := panelLo; panel < panelHi; panel++ {
				next := panel + 1
				ahead := s.k
				if next == panelHi {
					next, ahead = panelLo, s.k+depth
				}
				s.multiplyPanel(p, panel, next*p.B.panelStride+ahead*p.B.rowStride)
			}
		}
	}
}

// splitRows converts the slab's part of A.
func (s *unitSlab) splitRows(p *Product[float32]) {
	u := p.B.unit
	if p.A.isPlain() && s.depth == s.padded {
		s.a = simd.Strided{Data: p.A.Data[s.row*p.A.Stride+s.k:], Stride: p.A.Stride}
	} else {
		s.a = simd.Strided{Data: s.stagedA, Stride: s.padded}
		for r := range s.rows {
			row := s.stagedA[r*s.padded:][:s.padded]
			p.A.copyRow(row[:s.depth], s.row+r, s.k, p.B.K)
			clear(row[s.depth:])
		}
	}
	s.aMagnitudes, s.rowsAreKnown = simd.NoMagnitudes(), false
	s.aMagnitudes.Include(s.a.Data, s.rows, s.depth, s.a.Stride)
	s.aParts = u.parts(&s.aMagnitudes)
	s.splitAStride = oddLines(s.aParts * 2 * s.padded)
	simd.Split(&simd.SplitArgs{
		Blocks: s.rows, Lines: s.padded / stepDepth, Words: stepWords, Parts: s.aParts,
		From: unsafe.Pointer(&s.a.Data[0]), FromBlock: 4 * s.a.Stride, FromLine: 4 * stepDepth, Partner: 4 * stepWords,
		To: unsafe.Pointer(&s.splitA[0]), ToBlock: s.splitAStride, ToLine: 4 * stepWords, ToPart: 2 * s.padded,
	})
	if u.Pack != nil {
		u.Pack(s.tileArgs())
	}
}

func (s *unitSlab) tileArgs() simd.TileArgs {
	return simd.TileArgs{
		A: (*uint8)(unsafe.Pointer(&s.splitA[0])), AStride: s.splitAStride, Rows: s.rows, Depth: 2 * s.padded,
		B: unsafe.Pointer(&s.splitB[0]), Initial: unsafe.Pointer(&noSums), Sums: unsafe.Pointer(&s.sums[0]),
	}
}

// multiplyPanel multiplies the slab with a panel, a strip of a tile's width at a time. Meanwhile it fetches the weights from element ahead on.
func (s *unitSlab) multiplyPanel(p *Product[float32], panel, ahead int) {
	b, u := &p.B, p.B.unit
	cols, start := min(b.width, b.N-panel*b.width), panel*b.panelStride+s.k*b.rowStride
	var weights simd.Strided // none while they are read as bfloat16
	switch whole := s.depth == s.padded && ints.RoundUp(cols, u.Lanes) <= ints.RoundUp(cols, lanes[float32]()); {
	case whole && b.format == 0:
		weights = simd.Strided{Data: b.data[start:], Stride: b.rowStride}
	case !whole || b.format != simd.BFloat16 || !u.known:
		weights = s.stageWeights(b, start, cols)
	}
	for col := 0; col < cols; col += u.NR {
		count, magnitudes := min(u.NR, cols-col), u.weights
		if !u.known {
			magnitudes = simd.NoMagnitudes()
			magnitudes.Include(weights.Data[col:], s.depth, count, weights.Stride)
		}
		args := s.tileArgs()
		args.Cols, args.SumsStride = ints.RoundUp(count, u.Lanes), 4*u.NR
		split := simd.SplitArgs{Blocks: s.padded / stepDepth, Lines: stepWords, Words: args.Cols, To: args.B}
		if weights.Data == nil {
			split.From, split.FromLine = unsafe.Pointer(&b.halves[start+col]), 2*b.rowStride
		} else {
			split.From, split.FromLine, split.Parts = unsafe.Pointer(&weights.Data[col]), 4*weights.Stride, u.parts(&magnitudes)
		}
		s.splitStrip(&split, &args)
		s.aimPrefetch(&args, b, ahead+col*s.depth)
		u.Run(args)

		if !Multipliable(&s.aMagnitudes, &magnitudes) {
			if weights.Data == nil {
				weights = s.stageWeights(b, start, cols)
			}
			s.redoByFMA(simd.Strided{Data: weights.Data[col:], Stride: weights.Stride}, count, u.NR, &magnitudes)
		}
		s.store(p, panel*b.width+col, count)
	}
}

// stageWeights returns a copy in float32 of the slab's part of a panel.
func (s *unitSlab) stageWeights(b *Packed[float32], start, cols int) simd.Strided {
	staged := simd.Strided{Data: s.stagedB, Stride: MaxPanelWidth}
	if b.format == 0 {
		simd.CopyRows(staged.Data, staged.Stride, b.data[start:], b.rowStride, s.depth, cols)
	} else {
		staged.Stride = b.width
		b.format.Widen(staged.Data, b.halves[start:][:s.depth*b.width])
	}
	clear(staged.Data[s.depth*staged.Stride : s.padded*staged.Stride])
	return staged
}

// splitStrip completes and runs the split of some columns, and gives args the products of parts that are not 0.
func (s *unitSlab) splitStrip(split *simd.SplitArgs, args *simd.TileArgs) {
	split.FromBlock, split.Partner = stepDepth*split.FromLine, stepWords*split.FromLine
	split.ToLine = 4 * args.Cols
	split.ToBlock = stepWords * split.ToLine
	split.ToPart = split.Blocks * split.ToBlock
	simd.Split(split)

	terms := simd.View[simd.Term](s.terms)[:len(termOrder)]
	for _, t := range termOrder {
		if t.a < s.aParts && t.b < max(split.Parts, 1) {
			terms[args.TermCount] = simd.Term{A: t.a * args.Depth, B: t.b * split.ToPart}
			args.TermCount++
		}
	}
	args.Terms = &terms[0]
}

// aimPrefetch has the kernel fetch as many weights as it uses, from an element of b on, if they are packed.
func (s *unitSlab) aimPrefetch(args *simd.TileArgs, b *Packed[float32], first int) {
	args.Ahead = uintptr(args.B)
	if b.rowStride != b.width || first >= max(len(b.data), len(b.halves)) {
		return
	}
	size := 4
	if b.format == 0 {
		args.Ahead = uintptr(unsafe.Pointer(&b.data[first]))
	} else {
		args.Ahead, size = uintptr(unsafe.Pointer(&b.halves[first])), 2
	}
	args.AheadStep = ints.CeilDiv(b.unit.KR/2*args.Cols*size, ints.CeilDiv(s.rows, b.unit.MR))
}

// redoByFMA replaces the sums of the rows that the unit may have got wrong. Each row is judged
// alone, so that it depends neither on its neighbours' values nor on how rows are shared between tasks.
func (s *unitSlab) redoByFMA(weights simd.Strided, cols, sumsStride int, magnitudes *simd.Magnitudes) {
	ofRows := simd.View[simd.Magnitudes](s.magnitudes)[:s.rows]
	if !s.rowsAreKnown {
		for r := range ofRows {
			ofRows[r] = simd.NoMagnitudes()
			ofRows[r].Include(s.a.Data[r*s.a.Stride:], 1, s.depth, 0)
		}
		s.rowsAreKnown = true
	}
	g := simd.GemmArgs{
		AStride: 4 * s.a.Stride, Taps: 1, Depth: s.depth, Spacing: 4,
		B: unsafe.Pointer(&weights.Data[0]), BStride: 4 * weights.Stride, Cols: cols, CStride: 4 * sumsStride,
	}
	g.Ahead = uintptr(g.B)
	for first := 0; first < s.rows; first += g.Rows + 1 {
		g.Rows = 0
		for first+g.Rows < s.rows && !Multipliable(&ofRows[first+g.Rows], magnitudes) {
			g.Rows++
		}
		if g.Rows > 0 {
			g.A, g.C = unsafe.Pointer(&s.a.Data[first*s.a.Stride]), unsafe.Pointer(&s.sums[first*sumsStride])
			simd.Gemm[float32](&g)
		}
	}
}

// store adds a strip's sums to C. The other terms go with the first slab, since the residual may be C itself.
func (s *unitSlab) store(p *Product[float32], col, cols int) {
	c := p.C[s.row*p.CStride+col:]
	g := simd.GemmArgs{
		A: unsafe.Pointer(&s.sums[0]), AStride: 4 * p.B.unit.NR, Rows: s.rows, Cols: cols, C: unsafe.Pointer(&c[0]), CStride: 4 * p.CStride,
	}
	if s.k > 0 || p.Accumulate {
		g.Accumulate = 1
	}
	if s.k == 0 && p.Bias != nil {
		g.Bias = unsafe.Pointer(&p.Bias[col])
	}
	if s.k == 0 && p.Residual != nil {
		g.Residual, g.ResidualStride = unsafe.Pointer(&p.Residual[s.row*p.ResidualStride+col]), 4*p.ResidualStride
	}
	simd.StoreSums(&g)
	if s.k+s.depth == p.B.K {
		p.activate(c, s.rows, cols)
	}
}
