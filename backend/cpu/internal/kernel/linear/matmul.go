package linear

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type matMul[T tensor.Float] struct {
	backend.In2[operator.MatMul, T, T, T]
	choice gemm.Choice
	unit   *gemm.Unit
}

func (k matMul[T]) Name() string { return k.unit.Label("matMul") }

func (k matMul[T]) Load(op operator.MatMul, n *backend.Node) (backend.Binder[operator.MatMul], error) {
	k.unit = k.choice.UnitOf(n)
	if k.unit != nil && n.In[0].Sized() && n.In[1].Sized() {
		g := newGeometry(op, n.In[0].Dims(), n.In[1].Dims())
		k.unit = k.unit.For(g.m, g.k, g.n)
	}
	return k, nil
}

func (k matMul[T]) Bind(op operator.MatMul, n *backend.Node) (backend.Step, error) {
	product := newBatched[T](n, k.unit, newGeometry(op, n.In[0].Dims(), n.In[1].Dims()))
	product.scale = op.Scale
	return product.step(func(f *backend.Frame) (o operands[T]) {
		o.a, o.b, o.y = k.Args(f)
		return o
	}), nil
}

// integerMatMul wraps round on overflow.
type integerMatMul[T tensor.Integer] struct {
	backend.In2[operator.MatMul, T, T, T]
}

func (k integerMatMul[T]) Bind(op operator.MatMul, n *backend.Node) (backend.Step, error) {
	g := newGeometry(op, n.In[0].Dims(), n.In[1].Dims())
	aRow, aColumn := g.aStrides()
	bRow, bColumn := g.bStrides()
	return backend.Split(g.batches*g.m, float64(g.k*g.n), func(f *backend.Frame, _, lo, hi int) {
		a, b, y := k.Args(f)
		for i := lo; i < hi; i++ {
			aStart, bStart, _ := g.starts(i / g.m)
			sums := y[i*g.n:][:g.n]
			clear(sums)
			for step := range g.k {
				factor, row := a[aStart+i%g.m*aRow+step*aColumn], b[bStart+step*bRow:]
				for j := range sums {
					sums[j] += factor * row[j*bColumn]
				}
			}
		}
	}), nil
}
