package linear

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// depthParts returns how many parts to cut the weights' rows into. With few rows
// of input a task is a panel, and a handful of panels cannot be shared evenly.
// The answer decides the order of additions, so it does not depend on the threads.
func (l *layer[T]) depthParts() int {
	const fewRows, enoughTasks, minTaskWeights = 6, 16, 16 << 10
	w, parts := l.weights, 1
	if l.rows > fewRows || !floats.IsSingle[T]() {
		return 1
	}
	abreast := w.Abreast(l.rows)
	for w.Panels()*parts < enoughTasks*abreast && w.K*w.Width()*abreast/(2*parts) >= minTaskWeights {
		parts *= 2
	}
	return parts
}

// bindByDepth returns a step whose tasks each take a part of a panel. The first
// part's sums go to the output, and the others are added to them afterwards.
func (l *layer[T]) bindByDepth(n *backend.Node, parts int) backend.Step {
	size, panels, abreast := l.rows*l.weights.N, l.weights.Panels(), l.weights.Abreast(l.rows)
	partials := backend.NewScratch[T](n, (parts-1)*size)
	multiply := func(f *backend.Frame, _, lo, hi int) {
		for task := lo; task < hi; task++ {
			var p gemm.Product[T]
			l.describe(&p, f)
			panel, part := task/parts*abreast, task%parts
			from, to := part*p.B.K/parts, (part+1)*p.B.K/parts
			p.A.Data, p.B, p.Activation = p.A.Data[from:], p.B.Sub(from, to, 0, p.B.N), simd.Activation{}
			if part > 0 {
				p.C, p.Bias, p.Residual = partials.Of(f)[(part-1)*size:], nil, nil
			}
			p.RunBlock(0, l.rows, panel, min(panel+abreast, panels))
		}
	}
	return func(f *backend.Frame) error {
		f.Parallel((panels+abreast-1)/abreast*parts, 1, multiply)
		y := floats.Singles(backend.Out[T](f, 0))
		for rest := floats.Singles(partials.Of(f)); len(rest) > 0; rest = rest[size:] {
			simd.Add(y, y, rest)
		}
		l.activation.ApplyRows(y, 1, size, size)
		return nil
	}
}
