package window

import "iter"

// Axis is a window's path along one spatial axis.
type Axis struct {
	In, Out                  int // the sizes of the input and the output
	Kernel, Stride, Dilation int
	Before, After            int // padding
}

// Span returns the number of inputs from a window's first tap to its last.
func (a Axis) Span() int { return (a.Kernel-1)*a.Dilation + 1 }

// Reach returns the number of inputs and padding that all the windows cover.
func (a Axis) Reach() int { return (a.Out-1)*a.Stride + a.Span() }

// Padded reports whether any window leaves the input.
func (a Axis) Padded() bool { return a.Before > 0 || a.Reach() > a.In }

// Source returns the input that a tap of an output reads, which may lie outside 0..In.
func (a Axis) Source(out, tap int) int { return out*a.Stride + tap*a.Dilation - a.Before }

// Taps returns the range of an output's taps that lie inside the input.
func (a Axis) Taps(out int) (lo, hi int) { return within(a.Source(out, 0), a.Dilation, a.Kernel, a.In) }

// Outputs returns the range of outputs for which a tap lies inside the input.
func (a Axis) Outputs(tap int) (lo, hi int) { return within(a.Source(0, tap), a.Stride, a.Out, a.In) }

// Interior returns the range of outputs whose taps all lie inside the input.
func (a Axis) Interior() (lo, hi int) {
	lo, _ = a.Outputs(0)
	_, hi = a.Outputs(a.Kernel - 1)
	return lo, max(lo, hi)
}

// PaddedTaps returns the number of an output's taps that lie inside the input or its padding.
func (a Axis) PaddedTaps(out int) int {
	_, hi := within(out*a.Stride, a.Dilation, a.Kernel, a.Before+a.In+a.After)
	return hi
}

// within returns the range of i below count for which first+i*step is in 0..size.
func within(first, step, count, size int) (lo, hi int) {
	hi = count
	if first < 0 {
		lo = min((step-1-first)/step, count)
	}
	if first+(count-1)*step >= size {
		hi = (size - first + step - 1) / step
	}
	return lo, max(lo, hi)
}

// Geometry is a window's path along each spatial axis. Pixels and taps are numbered in row-major order.
type Geometry []Axis

// Sizes returns the number of input pixels, of output pixels and of taps.
func (g Geometry) Sizes() (in, out, taps int) {
	in, out, taps = 1, 1, 1
	for _, a := range g {
		in, out, taps = in*a.In, out*a.Out, taps*a.Kernel
	}
	return in, out, taps
}

// Plane returns a geometry of one or two axes as one of two.
func (g Geometry) Plane() (rows, cols Axis) {
	if len(g) == 1 {
		return Axis{In: 1, Out: 1, Kernel: 1, Stride: 1, Dilation: 1}, g[0]
	}
	return g[0], g[1]
}

// Sources yields each tap of an output pixel that lies inside the input, and the pixel that it reads.
func (g Geometry) Sources(out int) iter.Seq2[int, int] {
	return func(yield func(tap, pixel int) bool) {
		_, pixels, _ := g.Sizes()
		g.walk(out, pixels, 0, 0, yield)
	}
}

func (g Geometry) walk(out, pixels, tap, pixel int, yield func(tap, pixel int) bool) bool {
	a := &g[0]
	pixels /= a.Out
	along := out / pixels
	lo, hi := a.Taps(along)
	for t := lo; t < hi; t++ {
		tap, pixel := tap*a.Kernel+t, pixel*a.In+a.Source(along, t)
		if len(g) == 1 && !yield(tap, pixel) || len(g) > 1 && !g[1:].walk(out%pixels, pixels, tap, pixel, yield) {
			return false
		}
	}
	return true
}
