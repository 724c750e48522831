package linear

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/reduce"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type fcBackward[T tensor.Float] struct {
	backend.Sig[operator.FC, func(T, T, T, T) T]
}

func (fcBackward[T]) Bind(op operator.FC, n *backend.Node) (backend.Step, error) {
	depth, width, _, _ := weightShape(op, n.In[fcWeight])
	rows, _, _ := n.In[n.OutGradient(0)].Around(-1)
	x, w, dy := matrix.In[T](fcInput), matrix.In[T](fcWeight), matrix.In[T](n.OutGradient(0))
	dbias, steps := matrix.Wanted[T](n, fcBias), []backend.Step(nil)
	if n.Out[fcWeight].Present() {
		product := matrix.Outer[T]{Groups: 1, M: depth, N: width, Depth: rows, A: x, B: matrix.Plain(dy, 1, width), Result: matrix.Out[T](fcWeight)}
		if op.TransposeW {
			product.M, product.N, product.A, product.B = width, depth, dy, matrix.Plain(x, 1, depth)
			product.SumsOfA, dbias = dbias, nil
		}
		steps = append(steps, product.Bind(n))
	}
	steps = append(steps, matrix.BindColumnSums(n, dbias, dy, rows, width))
	if n.Out[fcResidual].Present() {
		steps = append(steps, matrix.BindCopy(matrix.Out[T](fcResidual), dy, rows*width))
	}
	if n.Out[fcInput].Present() && rows*depth > 0 {
		product := newBatched[T](n, nil, geometry{batches: 1, m: rows, k: width, n: depth, transposeB: !op.TransposeW})
		steps = append(steps, product.step(func(f *backend.Frame) operands[T] {
			return operands[T]{a: dy(f), b: w(f), y: backend.Out[T](f, fcInput)}
		}))
	}
	return backend.Sequential(steps...), nil
}

type matMulBackward[T tensor.Float] struct {
	backend.In2[operator.MatMul, T, T, T]
}

// factor is an operand of a product, as a batch of matrices.
type factor[T tensor.Float] struct {
	memory     matrix.Memory[T]
	dims       []int
	transposed bool
}

func (x factor[T]) flipped() factor[T] {
	x.transposed = !x.transposed
	return x
}

func (x factor[T]) batch() []int { return x.dims[:len(x.dims)-2] }

func (matMulBackward[T]) Bind(op operator.MatMul, n *backend.Node) (backend.Step, error) {
	a, b := factor[T]{matrix.In[T](0), n.In[0].Dims(), op.TransposeA}, factor[T]{matrix.In[T](1), n.In[1].Dims(), op.TransposeB}
	dy := factor[T]{memory: matrix.In[T](n.OutGradient(0)), dims: n.In[n.OutGradient(0)].Dims()}
	if len(b.dims) == 1 {
		b.dims, b.transposed, dy.dims = []int{b.dims[0], 1}, false, slices.Concat(dy.dims, []int{1})
	}
	if len(a.dims) == 1 {
		a.dims, a.transposed, dy.dims = []int{1, a.dims[0]}, false, slices.Insert(slices.Clone(dy.dims), len(dy.dims)-1, 1)
	}
	if len(b.dims) == 2 && !a.transposed {
		// One matrix meets every row, so its gradient is one product.
		rows := ints.Product(a.dims[:len(a.dims)-1])
		a.dims, dy.dims = []int{rows, a.dims[len(a.dims)-1]}, []int{rows, dy.dims[len(dy.dims)-1]}
	}
	var steps []backend.Step
	for i, g := range []struct{ of, left, right factor[T] }{{a, dy, b.flipped()}, {b, a.flipped(), dy}} {
		if g.of.transposed {
			g.left, g.right = g.right.flipped(), g.left.flipped()
		}
		switch gradient := matrix.Out[T](i); {
		case !n.Out[i].Present():
		case n.Out[i].Len() == 0 || n.In[n.OutGradient(0)].Len() == 0:
			steps = append(steps, gradient.Clear())
		default:
			steps = append(steps, bindSummedProduct(n, factor[T]{memory: gradient, dims: g.of.dims}, g.left, g.right, op.Scale, dy.batch()))
		}
	}
	return backend.Sequential(steps...), nil
}

// bindSummedProduct sets y to a batch of products, summed over the axes along which y broadcasts to it.
func bindSummedProduct[T tensor.Float](n *backend.Node, y, a, b factor[T], scale float32, batch []int) backend.Step {
	rows, cols := y.dims[len(y.dims)-2], y.dims[len(y.dims)-1]
	if len(batch) == 0 && a.transposed && !b.transposed && scale == 0 {
		return matrix.Outer[T]{Groups: 1, M: rows, N: cols, Depth: a.dims[0], A: a.memory, B: matrix.Plain(b.memory, 1, cols), Result: y.memory}.Bind(n)
	}
	product := newBatched[T](n, nil, newGeometry(operator.MatMul{TransposeA: a.transposed, TransposeB: b.transposed}, a.dims, b.dims))
	product.scale = scale
	terms, sum := y.memory, backend.Step(nil)
	if dims := slices.Concat(batch, []int{rows, cols}); ints.Product(dims) > ints.Product(y.dims) {
		terms = backend.NewScratch[T](n, ints.Product(dims)).Of
		sum = reduce.SumTo(n, y.dims, dims, y.memory, terms)
	}
	return backend.Sequential(product.step(func(f *backend.Frame) operands[T] { return operands[T]{a: a.memory(f), b: b.memory(f), y: terms(f)} }), sum)
}
