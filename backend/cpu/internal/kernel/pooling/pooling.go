// Package pooling computes pools on the CPU, in ONNX's own layout and for any
// rank. Package conv has faster ones for images that have their channels last.
package pooling

import (
	"iter"
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

// Kernels returns the kernels of pools.
func Kernels() []backend.Kernel {
	negativeInfinity := math.Inf(-1)
	globals := []operator.Operator{operator.GlobalAveragePool{}, operator.GlobalMaxPool{}, operator.GlobalLpPool{}}
	gradients := backend.Shared{poolBackward[float32]{}, poolBackward[float64]{}}
	return slices.Concat(
		backend.Forward(maxPool[float32]{least: float32(negativeInfinity)}, maxPool[float64]{least: negativeInfinity},
			maxPool[int8]{least: math.MinInt8}, maxPool[uint8]{}),
		backend.Forward(averagePool[float32]{}, averagePool[float64]{}),
		backend.Forward(lpPool[float32]{}, lpPool[float64]{}),
		backend.Shared{globalPool[float32]{}, globalPool[float64]{}}.Forward(globals...),
		backend.Forward(maxUnpool[float32]{}, maxUnpool[float64]{}),
		gradients.Backward(operator.MaxPool{}, operator.AveragePool{}, operator.LpPool{}),
		gradients.Backward(globals...),
		backend.Shared{poolBackward[float32]{}}.Backward(PixelPool{}),
	)
}

// row is one row of a pool's output.
type row[T tensor.Number] struct {
	plane, out []T
	index      int // among the rows of its plane
	planeStart int // in the input
	start      int // in the output
}

func geometryOf(w operator.Window, n *backend.Node) window.Geometry {
	return window.Spec(w).Over(n.In[0].Dims()[2:], w.Kernel, n.Out[0].Dims()[2:])
}

// runs is [window.Geometry.Runs] in pieces between which the step may end.
func runs(f *backend.Frame, g window.Geometry, row int) iter.Seq[window.Run] {
	return func(yield func(window.Run) bool) {
		pacer := pace.Of(f)
		for run := range g.Runs(row) {
			for lo, hi := range pacer.Spans(run.Hi-run.Lo, 4) {
				if !yield(window.Run{Tap: run.Tap, Lo: run.Lo + lo, Hi: run.Lo + hi, Source: run.Source + lo*run.Step, Step: run.Step}) {
					return
				}
			}
		}
	}
}

// overRows returns a step that calls pool on each row of the output.
func overRows[T tensor.Number](n *backend.Node, g window.Geometry, pool func(f *backend.Frame, r row[T])) backend.Step {
	inPixels, outPixels, taps := g.Sizes()
	width := g[len(g)-1].Out
	rows := outPixels / width
	return backend.Split(n.Out[0].Len()/width, float64(taps*width), func(f *backend.Frame, _, lo, hi int) {
		x, y := backend.In[T](f, 0), backend.Out[T](f, 0)
		for i := lo; i < hi; i++ {
			first := i / rows * inPixels
			pool(f, row[T]{plane: x[first:][:inPixels], out: y[i*width:][:width], index: i % rows, planeStart: first, start: i * width})
		}
	})
}

type maxPool[T tensor.Number] struct {
	backend.In1[operator.MaxPool, T, T]
	least T
}

func (k maxPool[T]) Bind(op operator.MaxPool, n *backend.Node) (backend.Step, error) {
	g := geometryOf(op.Window, n)
	return overRows(n, g, func(f *backend.Frame, r row[T]) {
		broadcast.Fill(r.out, k.least)
		for run := range runs(f, g, r.index) {
			for i, best := range r.out[run.Lo:run.Hi] {
				r.out[run.Lo+i] = max(best, r.plane[run.Source+i*run.Step])
			}
		}
		if indices := backend.Out[int64](f, 1); indices != nil {
			locate(f, indices[r.start:][:len(r.out)], r, g, op.ColumnMajor)
		}
	}), nil
}

// locate finds the first place of each maximum. A window that is all padding gets -1.
func locate[T tensor.Number](f *backend.Frame, indices []int64, r row[T], g window.Geometry, columnMajor bool) {
	broadcast.Fill(indices, -1)
	for run := range runs(f, g, r.index) {
		for i, best := range r.out[run.Lo:run.Hi] {
			pixel := run.Source + i*run.Step
			if v := r.plane[pixel]; indices[run.Lo+i] >= 0 || v != best && !math.IsNaN(float64(v)) {
				continue
			}
			if columnMajor {
				pixel = reverseAxes(pixel, g)
			}
			indices[run.Lo+i] = int64(r.planeStart + pixel)
		}
	}
}

func reverseAxes(pixel int, g window.Geometry) (reversed int) {
	for _, a := range slices.Backward(g) {
		reversed, pixel = reversed*a.In+pixel%a.In, pixel/a.In
	}
	return reversed
}

type averagePool[T tensor.Float] struct {
	backend.In1[operator.AveragePool, T, T]
}

func (averagePool[T]) Bind(op operator.AveragePool, n *backend.Node) (backend.Step, error) {
	g := geometryOf(op.Window, n)
	return overRows(n, g, func(f *backend.Frame, r row[T]) {
		clear(r.out)
		for run := range runs(f, g, r.index) {
			for i := range run.Hi - run.Lo {
				r.out[run.Lo+i] += r.plane[run.Source+i*run.Step]
			}
		}
		count, last := linesCounted(g, r.index, op.CountPadding), g[len(g)-1]
		for i := range r.out {
			r.out[i] /= T(max(count*last.Counted(i, op.CountPadding), 1))
		}
	}), nil
}

// linesCounted returns how many lines along the last axis count towards the averages in a row of the output.
func linesCounted(g window.Geometry, row int, countPadding bool) int {
	count := 1
	for _, a := range slices.Backward(g[:len(g)-1]) {
		count *= a.Counted(row%a.Out, countPadding)
		row /= a.Out
	}
	return count
}

type lpPool[T tensor.Float] struct {
	backend.In1[operator.LpPool, T, T]
}

func (lpPool[T]) Bind(op operator.LpPool, n *backend.Node) (backend.Step, error) {
	g, p := geometryOf(op.Window, n), float64(op.P)
	return overRows(n, g, func(f *backend.Frame, r row[T]) {
		clear(r.out)
		for run := range runs(f, g, r.index) {
			for i := range run.Hi - run.Lo {
				r.out[run.Lo+i] += T(power(float64(r.plane[run.Source+i*run.Step]), p))
			}
		}
		for i, sum := range r.out {
			r.out[i] = T(power(float64(sum), 1/p))
		}
	}), nil
}

// power returns |x| to the power p.
func power(x, p float64) float64 {
	if p == 2 {
		return x * x
	}
	return math.Pow(math.Abs(x), p)
}
