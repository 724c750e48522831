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

// Counted returns the number of an output's taps that lie inside the input, or also inside its padding.
func (a Axis) Counted(out int, padding bool) int {
	lo, hi := a.Taps(out)
	if padding {
		lo, hi = within(out*a.Stride, a.Dilation, a.Kernel, a.Before+a.In+a.After)
	}
	return hi - lo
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

// Unit returns an axis of one pixel, along which a window does nothing.
func Unit() Axis { return Axis{In: 1, Out: 1, Kernel: 1, Stride: 1, Dilation: 1} }

// Plane returns a geometry of one or two axes as one of two.
func (g Geometry) Plane() (rows, cols Axis) {
	if len(g) == 1 {
		return Unit(), g[0]
	}
	return g[0], g[1]
}

// Run is where one tap lies inside the input, along one row of the output: for
// outputs Lo to Hi of the row, it reads every Step-th pixel from Source on.
type Run struct{ Tap, Lo, Hi, Source, Step int }

// Runs yields, in the order of their taps, the runs of a row of the output. A row lies along the last axis.
func (g Geometry) Runs(row int) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		last := g[len(g)-1]
		_, _, taps := g[:len(g)-1].Sizes()
		for tap := range taps {
			line, inside := g.Line(row, tap)
			for t := 0; inside && t < last.Kernel; t++ {
				lo, hi := last.Outputs(t)
				if lo < hi && !yield(Run{tap*last.Kernel + t, lo, hi, line + last.Source(lo, t), last.Stride}) {
					return
				}
			}
		}
	}
}

// Line returns the first pixel of the input row that a row of taps reads for a row of the
// output, unless that is padding. Rows and pixels are numbered through a whole batch.
func (g Geometry) Line(row, taps int) (pixel int, inside bool) {
	pixels := g[len(g)-1].In
	for i := len(g) - 2; i >= 0; i-- {
		a := &g[i]
		source := a.Source(row%a.Out, taps%a.Kernel)
		if source < 0 || source >= a.In {
			return 0, false
		}
		pixel, pixels, row, taps = pixel+source*pixels, pixels*a.In, row/a.Out, taps/a.Kernel
	}
	return pixel + row*pixels, true // what is left of the row's number counts images
}

// Run returns the run of one tap along a row of the output, numbered as for [Geometry.Line]. It may be empty.
func (g Geometry) Run(row, tap int) Run {
	last := &g[len(g)-1]
	run := Run{Tap: tap, Step: last.Stride}
	if pixel, inside := g.Line(row, tap/last.Kernel); inside {
		run.Lo, run.Hi = last.Outputs(tap % last.Kernel)
		run.Source = pixel + last.Source(run.Lo, tap%last.Kernel)
	}
	return run
}
