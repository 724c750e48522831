package elementwise

import (
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type cast struct {
	backend.In1[operator.Cast, backend.Any, backend.Any]
}

func (k cast) Bind(op operator.Cast, n *backend.Node) (backend.Step, error) {
	from, to, count := n.In[0].DType, op.To, n.Out[0].Len()
	switch [2]tensor.DType{from, to} {
	case [2]tensor.DType{to, to}:
		n.View(0, 0, 0)
		return nil, nil
	case [2]tensor.DType{tensor.Float16, tensor.Float32}:
		return vectorised(count, simd.FromFloat16), nil
	case [2]tensor.DType{tensor.Float32, tensor.Float16}:
		return vectorised(count, simd.ToFloat16), nil
	case [2]tensor.DType{tensor.BFloat16, tensor.Float32}:
		return vectorised(count, simd.FromBFloat16), nil
	case [2]tensor.DType{tensor.Float32, tensor.BFloat16}:
		return vectorised(count, simd.ToBFloat16), nil
	}
	convert, err := tensor.Caster(from, to, op.Mode)
	if err != nil {
		return nil, err
	}
	part := func(f *backend.Frame, lo, hi int) error {
		x, y := k.Args(f)
		return convert(unsafe.Pointer(&y[lo*to.Size()]), unsafe.Pointer(&x[lo*from.Size()]), hi-lo)
	}
	if from == tensor.String {
		return func(f *backend.Frame) error { return part(f, 0, count) }, nil
	}
	return backend.Split(count, 1, func(f *backend.Frame, _, lo, hi int) {
		_ = part(f, lo, hi) // only a string can fail to convert
	}), nil
}

func vectorised[From, To backend.Elem](count int, convert func(y []To, x []From)) backend.Step {
	return backend.Split(count, 0.15, func(f *backend.Frame, _, lo, hi int) {
		convert(backend.Out[To](f, 0)[lo:hi], backend.In[From](f, 0)[lo:hi])
	})
}
