package abacus

import (
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

func floats(s backend.Span) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(bytesOf(s)))), s.Size/4)
}

// launch returns a step that has the device compute one output from up to two inputs.
func launch(compute func(a, b, y []float32)) backend.Step {
	return func(f *backend.Frame) error {
		a, b, y := f.InSpan(0), f.InSpan(1), f.OutSpan(0)
		return f.Launch(backend.Work{
			Task:   func() { compute(floats(a), floats(b), floats(y)) },
			Reads:  []backend.Span{a, b},
			Writes: []backend.Span{y},
		})
	}
}

type relu struct {
	backend.In1[operator.Relu, float32, float32]
}

func (relu) Bind(_ operator.Relu, n *backend.Node) (backend.Step, error) {
	n.InPlace(0, 0)
	return launch(func(x, _, y []float32) {
		for i := range y {
			y[i] = max(x[i], 0)
		}
	}), nil
}

type addBias struct {
	backend.In2[operator.Add, float32, float32, float32]
}

func (addBias) Bind(_ operator.Add, n *backend.Node) (backend.Step, error) {
	if x, bias := n.In[0].Shape, n.In[1].Shape; len(bias) > len(x) || !bias.Same(x[len(x)-len(bias):]) {
		return nil, backend.Decline("it broadcasts only along leading axes")
	}
	return launch(func(x, bias, y []float32) {
		for i := range y {
			y[i] = x[i] + bias[i%len(bias)]
		}
	}), nil
}

type matMul struct {
	backend.In2[operator.MatMul, float32, float32, float32]
}

func (matMul) Bind(op operator.MatMul, n *backend.Node) (backend.Step, error) {
	if op.TransposeA || op.Scale != 0 || n.In[1].Rank() != 2 {
		return nil, backend.Decline("it multiplies only rows by one matrix")
	}
	depth, width := n.In[1].Dims()[0], n.In[1].Dims()[1]
	down, across := width, 1
	if op.TransposeB {
		depth, width, down, across = width, depth, 1, width
	}
	return launch(func(a, b, y []float32) {
		for i := range y {
			y[i] = 0
			for k, x := range a[i/width*depth:][:depth] {
				y[i] += x * b[k*down+i%width*across]
			}
		}
	}), nil
}
