// Package resize resamples tensors on the CPU. It works along any axes, so one
// kernel serves images with their channels first or last.
package resize

import (
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/resample"
	"github.com/tenon/tenon/tensor"
)

// Kernels returns the kernels of Resize.
func Kernels() []backend.Kernel {
	return backend.Forward[operator.Resize](resize[float32]{blend: simd.Blend[float32]}, resize[float64]{blend: simd.Blend[float64]},
		resize[uint8]{}, resize[int8]{}, resize[int64]{}, resize[uint64]{}, resize[complex128]{})
}

type element interface {
	float32 | float64 | uint8 | int8 | int64 | uint64 | complex128
}

type resize[T element] struct {
	backend.In1[operator.Resize, T, T]
	blend func(y, x []T, size int, sources []int32, weights []T, taps int) // nil unless T is a float
}

func (k resize[T]) Bind(op operator.Resize, n *backend.Node) (backend.Step, error) {
	axes, err := resample.Axes(op, n.In, n.Out[0])
	if err != nil {
		return nil, err
	}
	if len(axes) == 0 {
		n.View(0, 0, 0)
		return nil, nil
	}
	var steps []backend.Step
	dims, from := n.In[0].Dims(), matrix.In[T](0)
	for rest := axes; len(rest) > 0; {
		p := pass[T]{blend: k.blend, from: from, to: matrix.Out[T](0)}
		rest = p.take(rest, dims)
		if len(rest) > 0 {
			p.to = backend.NewScratch[T](n, ints.Product(dims)).Of
		}
		steps, from = append(steps, p.bind(n)), p.to
	}
	for _, s := range axes {
		if len(s.Outside) > 0 {
			steps = append(steps, extrapolate[T](n.Out[0], s, op.Extrapolation))
		}
	}
	return backend.Sequential(steps...), nil
}

// pass resamples one axis, or two neighbours, of a tensor [outer, rows, cols, size].
type pass[T element] struct {
	blend       func(y, x []T, size int, sources []int32, weights []T, taps int)
	from, to    matrix.Memory[T]
	outer, size int
	rows, cols  *resample.Sampling // rows is nil if there is one axis
}

// take claims the first axes, updates dims, and returns the axes that are left.
func (p *pass[T]) take(axes []*resample.Sampling, dims []int) []*resample.Sampling {
	p.outer = ints.Product(dims[:axes[0].Axis])
	if len(axes) > 1 && axes[1].Axis == axes[0].Axis+1 {
		p.rows, axes = axes[0], axes[1:]
		dims[p.rows.Axis] = p.rows.Out
	}
	p.cols = axes[0]
	dims[p.cols.Axis], p.size = p.cols.Out, ints.Product(dims[p.cols.Axis+1:])
	return axes[1:]
}

func (p *pass[T]) bind(n *backend.Node) backend.Step {
	rows, cols := p.rows, p.cols
	if rows == nil {
		rows = &resample.Sampling{In: 1, Out: 1, Taps: 1, Sources: []int32{0}}
	}
	inRow, outRow := cols.In*p.size, cols.Out*p.size
	rowWeights, colWeights := narrow[T](rows.Weights), narrow[T](cols.Weights)
	blended := backend.NewWorkerScratch[T](n, min(len(rowWeights), 1)*inRow)
	cost := float64(cols.Taps) * (float64(cols.Out) + float64(outRow)/16)
	return backend.Split(p.outer*rows.Out, cost, func(f *backend.Frame, worker, lo, hi int) {
		x, y := p.from(f), p.to(f)
		for i := lo; i < hi; i++ {
			r, image, out := i%rows.Out, x[i/rows.Out*rows.In*inRow:][:rows.In*inRow], y[i*outRow:][:outRow]
			switch {
			case rowWeights != nil:
				row := blended.Of(f, worker)
				p.blend(row, image, inRow, rows.Sources[r*rows.Taps:][:rows.Taps], rowWeights[r*rows.Taps:], rows.Taps)
				p.blend(out, row, p.size, cols.Sources, colWeights, cols.Taps)
			case colWeights != nil:
				p.blend(out, image, p.size, cols.Sources, colWeights, cols.Taps)
			case i > lo && r > 0 && rows.Sources[r] == rows.Sources[r-1]:
				copy(out, y[(i-1)*outRow:])
			default:
				pick(out, image[int(rows.Sources[r])*inRow:], p.size, cols.Sources)
			}
		}
	})
}

// narrow returns the weights as T, which is a float unless there are none.
func narrow[T element](weights []float64) []T {
	if len(weights) == 0 || unsafe.Sizeof(T(0)) == 8 {
		same, _ := any(weights).([]T)
		return same
	}
	single := make([]float32, len(weights))
	for i, w := range weights {
		single[i] = float32(w)
	}
	return any(single).([]T)
}

func pick[T element](y, x []T, size int, sources []int32) {
	if size == 1 {
		for i, source := range sources {
			y[i] = x[source]
		}
		return
	}
	for i, source := range sources {
		copy(y[i*size:][:size], x[int(source)*size:])
	}
}

// extrapolate returns a step that overwrites the outputs that lie outside the input along one axis.
func extrapolate[T element](out operator.Info, s *resample.Sampling, value float32) backend.Step {
	var filler T
	if cast, err := tensor.Cast(tensor.Scalar(value), tensor.DTypeOf[T]()); err == nil {
		filler = *(*T)(cast.Pointer())
	}
	outer, size, inner := out.Around(s.Axis)
	return backend.Split(outer, float64(len(s.Outside)*inner), func(f *backend.Frame, _, lo, hi int) {
		for i := lo; i < hi; i++ {
			for _, at := range s.Outside {
				broadcast.Fill(backend.Out[T](f, 0)[(i*size+at)*inner:][:inner], filler)
			}
		}
	})
}
