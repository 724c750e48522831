package gpu

import "slices"

// chunk is the elements in 16 bytes, to which tensor cores want rows aligned.
const chunk = 8

// packSource is the matrices of a factor. A line is a row of a, or a column of b.
type packSource struct {
	line, depth          line
	lines, length, pitch int
	step, matrices       int
	alongK, narrow       bool
	down, across         divisor
}

// matrixList is a factor as tensor cores read it: dense matrices of 16-bit elements, in one plane or several.
type matrixList struct {
	packSource
	inPlace bool // it lies so already
}

func (l matrixList) elements() int {
	if l.inPlace {
		return 0
	}
	return l.matrices * l.lines * l.pitch
}

// isDense reports whether the matrices are float16, one after another, and each so many rows of a width.
func (l matrixList) isDense(rows, width, rowStep int) bool {
	return l.narrow && width%chunk == 0 && rowStep == width && (l.matrices == 1 || l.step == rows*width)
}

// packer says what must be copied before a product on tensor cores.
type packer struct {
	a, b   matrixList
	form   form // of b, if its patches are written out
	planes int
	batch  path // with the numbers of matrices, in place of their places
}

func (k packer) elements() int { return k.planes * (k.a.elements() + k.b.elements()) }

// describeFactors returns a product as tensor cores do it, and how its factors get there.
func describeFactors(f form, q product, batch path, planes int) (tensorProduct, packer) {
	k := packer{form: f, planes: planes, batch: path{batch.start, slices.Clone(batch.axes)}}
	a, b, pitch := &k.a, &k.b, roundUp(q.k, chunk)
	a.packSource = packSource{line: straight(q.aRow), depth: q.aDepth, lines: q.m, length: q.k, pitch: pitch, alongK: q.aDepth.step == 1, narrow: q.narrowA}
	b.packSource = packSource{line: straight(q.bColumn), depth: straight(q.bDepth), lines: q.n, length: q.k, pitch: pitch, alongK: q.bDepth == 1, narrow: q.narrowB}
	a.step, a.matrices = k.batch.number(0)
	b.step, b.matrices = k.batch.number(1)
	if f <= patches {
		a.depth = straight(q.aDepth.step)
	}
	if f != plain {
		b.alongK = f == patchesTransposed
	}
	t := tensorProduct{product: q, aMatrices: a.matrices, bMatrices: b.matrices}
	if f == patches {
		k.putChannelsLast(&t)
	}
	t.product.aRow, t.product.bDepth, t.product.bColumn = a.lines/q.m*a.pitch, 1, b.pitch
	t.aSize, t.bSize = a.lines*a.pitch, b.lines*b.pitch
	if planes > 1 || t.implicit {
		return t, k
	}
	a.inPlace = a.depth == straight(1) && a.isDense(q.m, q.k, q.aRow)
	switch {
	case f != plain:
	case q.bDepth == 1:
		b.inPlace = b.isDense(q.n, q.k, q.bColumn)
	case q.bColumn == 1 && b.isDense(q.k, q.n, q.bDepth):
		b.inPlace = true
		t.product.bDepth, t.product.bColumn, t.bSize = q.n, 1, q.k*q.n
	}
	return t, k
}

// putChannelsLast has a convolution's images transposed, if that serves better than writing out their patches.
func (k *packer) putChannelsLast(t *tensorProduct) {
	const leastChannels = 24
	rows, columns := t.product.window[0], t.product.window[1]
	taps, pixels := int(rows.taps*columns.taps), int(rows.in*columns.in)
	channels := t.product.k / taps
	pointwise := rows.isPointwise() && columns.isPointwise()
	t.implicit = taps > 1 && channels >= leastChannels && rows.suitsIm2col() && columns.suitsIm2col()
	if !pointwise && !t.implicit {
		return
	}
	k.form, t.images = plain, t.product.n/int(rows.out*columns.out)
	a, b := &k.a, &k.b
	b.line, b.depth = line{1, divisor(pixels), t.product.bImage}, straight(pixels)
	b.lines, b.length, b.pitch = t.images*pixels, channels, roundUp(channels, chunk)
	if t.implicit {
		a.line, a.depth, a.alongK = line{1, divisor(taps), t.product.aRow}, straight(taps), false
		a.lines, a.length, a.pitch = t.product.m*taps, channels, roundUp(channels, slabDepth)
		t.tapDepth, t.product.k = divisor(a.pitch), taps*a.pitch
	}
}

func (s slide) isPointwise() bool {
	return s.taps == 1 && s.stride == 1 && s.before == 0 && s.in == s.out
}

// number makes a stream count matrices, which are a step apart in memory.
func (t path) number(stream int) (step, matrices int) {
	for _, a := range t.axes {
		if a.size > 1 {
			step = greatestDivisor(step, a.step[stream])
		}
	}
	matrices = 1
	for i := range t.axes {
		a := &t.axes[i]
		a.step[stream] /= max(step, 1)
		matrices += int(a.size-1) * a.step[stream]
	}
	return step, matrices
}

func greatestDivisor(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

type packing struct {
	product         product
	a, b            packSource
	aGroups, planes int
}

// pack copies the factors that are not in place, by one launch, and returns where both are then.
func (p *plan) pack(k packer, q product, a, b span) (packedA, packedB span) {
	const tileLines, tileDepth = 32, 64
	lists, places, written := []*matrixList{&k.a, &k.b}, spans{a, b}, spans{absent, absent}
	var groups [2]int
	for i, l := range lists {
		if !l.inPlace {
			l.down, l.across = divisor(ceilDiv(l.lines, tileLines)), divisor(ceilDiv(l.pitch, tileDepth))
			groups[i] = l.matrices * int(l.down*l.across)
			written[i] = p.scratch(k.planes * l.elements() / 2)
			places[i] = written[i]
		}
	}
	params := packing{q, k.a.packSource, k.b.packSource, groups[0], k.planes}
	p.launchGroups(p.packing[k.form], "pack", groups[0]+groups[1], params, spans{a, b}, written)
	return places[0], places[1]
}
