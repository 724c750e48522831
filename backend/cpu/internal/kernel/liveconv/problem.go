package liveconv

import (
	"cmp"
	"iter"

	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

// problem is a convolution of a batch of channels-last images.
type problem struct {
	window.Geometry
	batch, groups   int
	inputs, outputs int // the channels of one group
}

// problemOf takes dims in ONNX's order.
func problemOf(op operator.Conv, x, w, y []int) problem {
	groups := cmp.Or(op.Group, 1)
	return problem{window.Spec(op.Window).Over(x[2:], w[2:], y[2:]), x[0], groups, w[1], w[0] / groups}
}

func (p *problem) taps() int {
	_, _, taps := p.Sizes()
	return taps
}

// pixels returns the number in the whole output.
func (p *problem) pixels() int {
	_, out, _ := p.Sizes()
	return p.batch * out
}

func (p *problem) width() int { return p.Geometry[len(p.Geometry)-1].Out }

func (p *problem) isEmpty() bool {
	in, out, _ := p.Sizes()
	return min(p.batch, p.inputs, p.outputs, in, out) == 0
}

func (p *problem) isDepthwise() bool { return p.groups > 1 && p.inputs == 1 && p.outputs == 1 }

// isPointwise reports whether each output pixel is made from the input pixel at the same place alone.
func (p *problem) isPointwise() bool {
	for _, a := range p.Geometry {
		if a.Kernel != 1 || a.Stride != 1 || a.Before != 0 || a.In != a.Out {
			return false
		}
	}
	return true
}

// runs yields the runs of a tap among count output pixels, which it numbers from first on.
// Where the tap reads padding, a run has a Source of -1.
func (p *problem) runs(tap, first, count int) iter.Seq[window.Run] {
	return func(yield func(window.Run) bool) {
		width := p.width()
		for row := first / width; row*width < first+count; row++ {
			run, start := p.Run(row, tap), row*width-first
			from, to := max(start, 0), min(start+width, count)
			lo := min(max(start+run.Lo, from), to)
			hi := max(min(start+run.Hi, to), lo)
			if from < lo && !yield(window.Run{Lo: from, Hi: lo, Source: -1}) ||
				lo < hi && !yield(window.Run{Lo: lo, Hi: hi, Source: run.Source + (lo-start-run.Lo)*run.Step, Step: run.Step}) ||
				hi < to && !yield(window.Run{Lo: hi, Hi: to, Source: -1}) {
				return
			}
		}
	}
}

// gather writes part of the matrix that has a row for each output pixel, and a column for each input of each tap.
func gather[T tensor.Float](p *problem, to matrix.Rows[T], x []T, group int, at matrix.Window) {
	channels := p.groups * p.inputs
	last := p.Geometry[len(p.Geometry)-1]
	for col := at.Col; col < at.Col+at.Cols; {
		tap, input := col/p.inputs, col%p.inputs
		if line := last.Kernel * p.inputs; p.inputs < shallow && p.groups == 1 && last.Dilation == 1 && col%line == 0 && col+line <= at.Col+at.Cols {
			gatherLine(p, to.From(0, col-at.Col), x, tap/last.Kernel, at)
			col += line
			continue
		}
		cols := min(p.inputs-input, at.Col+at.Cols-col)
		for run := range p.runs(tap, at.Row, at.Rows) {
			if rows := to.From(run.Lo, col-at.Col); run.Source < 0 {
				matrix.Clear(rows, run.Hi-run.Lo, cols)
			} else {
				matrix.Copy(rows, matrix.At(x, run.Source*channels+group*p.inputs+input, run.Step*channels), run.Hi-run.Lo, cols)
			}
		}
		col += cols
	}
}

// gatherLine is [gather] for a line of taps along the last axis, whose inputs follow each other.
func gatherLine[T tensor.Float](p *problem, to matrix.Rows[T], x []T, line int, at matrix.Window) {
	a := p.Geometry[len(p.Geometry)-1]
	cols := a.Kernel * p.inputs
	inner, outer := a.Interior()
	for row := at.Row / a.Out; row*a.Out < at.Row+at.Rows; row++ {
		start := row*a.Out - at.Row
		pixel, inside := p.Line(row, line)
		for i, end := max(-start, 0), min(a.Out, at.Rows-start); i < end; i++ {
			if inside && i >= inner && i < outer {
				count := min(outer, end) - i
				matrix.Copy(to.From(start+i, 0), matrix.At(x, (pixel+a.Source(i, 0))*p.inputs, a.Stride*p.inputs), count, cols)
				i += count - 1
				continue
			}
			edge := to.Row(start+i, cols)
			clear(edge)
			if lo, hi := a.Taps(i); inside && lo < hi {
				copy(edge[lo*p.inputs:hi*p.inputs], x[(pixel+a.Source(i, lo))*p.inputs:])
			}
		}
	}
}
