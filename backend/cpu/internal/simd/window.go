package simd

import "math"

// WindowOp says how a [WindowRow] combines the pixels of a window.
type WindowOp int

// The ways to combine pixels. Each keeps NaN.
const (
	WindowWeigh WindowOp = iota // the bias plus each pixel times its weight
	WindowSum                   // their sum over Divisor
	WindowMax
)

// WindowRow is one output row of a depthwise convolution or a pool, over pixels
// whose channels are adjacent. Strides and offsets are in elements.
type WindowRow struct {
	Op       WindowOp
	Channels int

	Y       []float32 // it may not overlap X
	YStride int       // between pixels
	Count   int       // of pixels

	// X is a ring: the window covers Rows rows, the first at RowStart, and each
	// RowStep further on modulo the length of X.
	X                       []float32
	XStride, Width          int
	RowStart, RowStep, Rows int

	// Tap t of output i reads pixel First + i*Stride + t*Dilation of each row, if that is in 0..Width.
	First, Kernel, Stride, Dilation int

	// For each vector of channels, WeightStride apart, Weights has a whole vector
	// for each tap of each row. Bias too is padded to whole vectors.
	Weights, Bias []float32
	WeightStride  int
	// If Group is above 1, it divides the lanes and the channels, and each output weighs every channel of
	// its group. A row then has, for each member of a group, its [MemberLanes] and a vector for each tap.
	Group int

	Divisor float32
	Lo, Hi  float32 // results are clamped to these
}

// WindowWeights returns the length of the weights of one row and one vector of channels.
func WindowWeights(kernel, group int) int {
	if group > 1 {
		return group * (1 + kernel) * level.Lanes()
	}
	return kernel * level.Lanes()
}

// MemberLanes sets a vector to the permutation that gives each lane the given member of its group.
func MemberLanes(vector []float32, group, member int) {
	for lane := range level.Lanes() {
		source := uint32(lane/group*group + member)
		if level == NEON { // it permutes bytes
			source = source*0x04040404 + 0x03020100
		}
		vector[lane] = math.Float32frombits(source)
	}
}

// Run computes the row.
func (w *WindowRow) Run() {
	if w.Count <= 0 || w.Channels <= 0 {
		return
	}
	vectors := w.check()
	const maxCallWork = 8 * maxSpan // operations on vectors
	perPixel := vectors * w.Kernel * max(w.Rows, 1) * max(w.Group, 1)
	if w.Count*perPixel <= maxCallWork {
		w.run()
		return
	}
	part, step := *w, max(maxCallWork/perPixel, 1)
	for done := 0; done < w.Count; done += step {
		part.Y, part.First, part.Count = w.Y[done*w.YStride:], w.First+done*w.Stride, min(step, w.Count-done)
		part.run()
	}
}

// check panics unless the row lies inside every operand, and returns the number of vectors in a pixel.
func (w *WindowRow) check() int {
	lanes := level.Lanes()
	vectors := (w.Channels*4-1)>>level.log2Bytes() + 1
	ok := min(w.XStride, w.YStride, w.RowStep, w.WeightStride, w.Rows, w.Width) >= 0 && min(w.Kernel, w.Stride, w.Dilation) >= 1 &&
		(w.Count-1)*w.YStride+w.Channels <= len(w.Y)
	for r, at := 0, w.RowStart; r < w.Rows && w.Width > 0; r, at = r+1, w.nextRow(at) {
		ok = ok && at >= 0 && at+(w.Width-1)*w.XStride+w.Channels <= len(w.X)
	}
	if w.Op == WindowWeigh {
		ok = ok && vectors*lanes <= len(w.Bias) && (vectors-1)*w.WeightStride+w.Rows*WindowWeights(w.Kernel, w.Group) <= len(w.Weights)
	}
	if !ok {
		panic("simd: the window is outside its operands")
	}
	return vectors
}

func (w *WindowRow) nextRow(at int) int {
	at += w.RowStep
	if at >= len(w.X) {
		at -= len(w.X)
	}
	return at
}

func (w *WindowRow) run() {
	// The kernels for one size check only the pixels that the usual padding would cover.
	usual := w.Dilation == 1 && w.Rows > 0 && w.First >= -(w.Kernel/2) && w.First+(w.Count-1)*w.Stride+(w.Kernel-1)/2 < w.Width
	switch {
	case w.Op == WindowMax:
		windowMax(w)
	case w.Op == WindowSum:
		windowSum(w)
	case w.Group > 1 && usual && w.Kernel == 3 && w.Stride <= 2:
		grouped3By(w, tileWidth(w.Count), w.Stride)
	case w.Group > 1:
		windowGo(w)
	case usual && w.Kernel == 3 && w.Stride <= 2:
		depthwise3By(w, tileWidth(w.Count), w.Stride)
	case usual && w.Kernel == 5 && w.Stride <= 2:
		depthwise5By(w, tileWidth(w.Count), w.Stride)
	case usual && w.Kernel == 7 && w.Stride == 1:
		depthwise7By1(w, min(tileWidth(w.Count), 7))
	default:
		windowWeigh(w)
	}
}

// tileWidth returns how many of count pixels to compute at once. The last tile overlaps the one before.
func tileWidth(count int) int {
	switch {
	case count < 4:
		return 1
	case count < 7 || count > 8 && count <= 12:
		return 4
	case (count+6)/7 == (count+7)/8:
		return 7
	}
	return 8
}

func depthwise3ByGo(w *WindowRow, _, _ int) { windowGo(w) }
func depthwise5ByGo(w *WindowRow, _, _ int) { windowGo(w) }
func depthwise7By1Go(w *WindowRow, _ int)   { windowGo(w) }
func grouped3ByGo(w *WindowRow, _, _ int)   { windowGo(w) }
func windowWeighGo(w *WindowRow)            { windowGo(w) }
func windowSumGo(w *WindowRow)              { windowGo(w) }
func windowMaxGo(w *WindowRow)              { windowGo(w) }

func windowGo(w *WindowRow) {
	for i := range w.Count {
		y := w.Y[i*w.YStride:][:w.Channels]
		switch w.Op {
		case WindowWeigh:
			copy(y, w.Bias)
		case WindowSum:
			clear(y)
		case WindowMax:
			for c := range y {
				y[c] = -infinity
			}
		}
		for r, at := 0, w.RowStart; r < w.Rows; r, at = r+1, w.nextRow(at) {
			for t := range w.Kernel {
				if pixel := w.First + i*w.Stride + t*w.Dilation; pixel >= 0 && pixel < w.Width {
					w.combine(y, w.X[at+pixel*w.XStride:][:len(y)], r, t)
				}
			}
		}
		for c, v := range y {
			if w.Op == WindowSum {
				v /= w.Divisor
			}
			y[c] = min(max(v, w.Lo), w.Hi)
		}
	}
}

func (w *WindowRow) combine(y, x []float32, row, tap int) {
	switch w.Op {
	case WindowWeigh:
		w.weigh(y, x, row*WindowWeights(w.Kernel, w.Group)+tap*level.Lanes())
	case WindowSum:
		addRowsGo(y, y, x)
	case WindowMax:
		maxRowsGo(y, y, x)
	}
}

func (w *WindowRow) weigh(y, x []float32, at int) {
	lanes := level.Lanes()
	for first := 0; first < len(x); first, at = first+lanes, at+w.WeightStride {
		sums := y[first:min(first+lanes, len(x))]
		if w.Group <= 1 {
			for lane, weight := range w.Weights[at:][:len(sums)] {
				sums[lane] += x[first+lane] * weight
			}
			continue
		}
		for member := range w.Group {
			for lane, weight := range w.Weights[at+(member*(1+w.Kernel)+1)*lanes:][:len(sums)] {
				sums[lane] += x[first+lane&^(w.Group-1)+member] * weight
			}
		}
	}
}
