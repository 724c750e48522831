package gpu

import "github.com/tenon/tenon/operator"

// form says how the b of a product lies in memory. The order is that of product.h.
type form uint8

const (
	plain form = iota
	patches
	patchesTransposed
	readers
	forms
)

// line is places that are a step apart, except that each period of them starts a leap after the last.
type line struct {
	step   int
	period divisor
	leap   int
}

func straight(step int) line { return line{period: 1, leap: step, step: step} }

// product is a batch of c = activation(scale·a·b + bias + residual), where a is m by k and b is k by n.
type product struct {
	m, n, k                   int
	aRow                      int
	aDepth                    line // straight unless the form is patchesTransposed or readers
	bDepth, bColumn, bImage   int
	window                    [2]slide
	cRow                      int
	cColumn                   line
	biasRow, biasColumn       int
	scale                     float32
	activation                operator.Activation
	narrowA, narrowB, narrowC bool

	// The rest is for multiply to fill in.
	batch                            walk
	batches                          int
	tileRows, tileColumns, partDepth int
	down, across, parts              divisor
}

// factors is the memory of a product.
type factors struct {
	a, b              operand
	bias, residual, c span
	batch             path // of a, b, c and the bias
}

// matrices describes a product of dense matrices, each of which may be stored transposed.
func matrices(m, n, k int, transposeA, transposeB bool) product {
	q := product{
		m: m, n: n, k: k, aRow: k, aDepth: straight(1), bDepth: n, bColumn: 1,
		cRow: n, cColumn: line{1, divisor(n), 0}, biasColumn: 1, scale: 1,
	}
	if transposeA {
		q.aRow, q.aDepth = 1, straight(m)
	}
	if transposeB {
		q.bDepth, q.bColumn = 1, k
	}
	return q
}

// multiply launches a product, whose c has the dtype of a.
func (p *plan) multiply(f form, q product, of factors) {
	q.narrowA = narrow(of.a.Info)
	q.narrowB = narrow(of.b.Info)
	q.narrowC = narrow(of.a.Info)
	q.batch, q.batches = p.walk(of.batch), of.batch.count()
	if q.m*q.n*q.batches == 0 {
		return
	}
	program, entry := p.tile(f, &q)
	p.cutDepth(&q)
	groups, reads := q.tiles()*int(q.parts), spans{of.a.span, of.b.span, of.bias, of.residual}
	if q.parts == 1 {
		p.launchGroups(program, entry, groups, q, reads, spans{of.c})
		return
	}
	count := q.batches * q.m * q.n
	sums := p.scratch(count * int(q.parts))
	p.launchGroups(program, entry, groups, q, reads, spans{sums})
	p.launchItems(partsProgram, "add_parts", count, q, spans{sums, of.bias, of.residual}, spans{of.c})
}

func (q *product) tiles() int { return int(q.down*q.across) * q.batches }

func (q *product) setTile(rows, columns int) {
	q.tileRows = rows
	q.tileColumns = columns
	q.down = divisor(ceilDiv(q.m, rows))
	q.across = divisor(ceilDiv(q.n, columns))
}

// tile chooses the largest tile that keeps every unit busy, and is not mostly outside c.
func (p *plan) tile(f form, q *product) (program *Program, entry string) {
	const thinRows, thinColumns, fewRows = 4, 32, 16
	if p.thin != nil && f == plain && q.m <= fewRows {
		q.setTile(thinRows, thinColumns)
		return p.thin, "multiply_thin"
	}
	if p.tensor != nil && f == plain && q.narrowA && q.narrowB && (q.aRow == 1 || q.aDepth.step == 1) && (q.bDepth == 1 || q.bColumn == 1) {
		const side = 128
		q.setTile(side, side)
		return p.tensor, "multiply"
	}
	for i := len(p.tilings) - 1; ; i-- {
		t := p.tilings[i]
		q.setTile(ceilDiv(ceilDiv(q.m, ceilDiv(q.m, t.rows)), t.rowUnit)*t.rowUnit, t.columns)
		if covered := int(q.down*q.across) * q.tileRows * q.tileColumns; i == 0 || q.tiles() >= p.traits.Units && 3*covered <= 4*q.m*q.n {
			return t.programs[f], "multiply"
		}
	}
}

// cutDepth shares k among several groups if there are too few tiles for the device.
func (p *plan) cutDepth(q *product) {
	const leastDepth, unit = 512, 128
	wanted := p.traits.Units
	if !p.traits.CPULike {
		wanted *= 2
	}
	parts := max(min(wanted/q.tiles(), q.k/leastDepth), 1)
	q.partDepth = max(ceilDiv(ceilDiv(q.k, parts), unit), 1) * unit
	q.parts = divisor(max(ceilDiv(q.k, q.partDepth), 1))
}
