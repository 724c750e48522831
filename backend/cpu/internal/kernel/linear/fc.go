package linear

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/memo"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// The inputs of FC.
const (
	fcInput = iota
	fcWeight
	fcBias
	fcResidual
)

// fc computes in T with weights stored as W, which is T or 16 bits wide.
type fc[T tensor.Float, W tensor.Elem] struct {
	backend.Sig[operator.FC, func(T, W, T, T) T]
	choice  gemm.Choice
	unit    *gemm.Unit
	weights *gemm.Packed[T] // nil unless they are constant
	bias    []T             // likewise
}

func (k fc[T, W]) Name() string { return k.unit.Label("fc") }

// halfOf returns the 16-bit format that W is, if it is one.
func halfOf[W tensor.Elem]() simd.Half {
	return map[tensor.DType]simd.Half{tensor.Float16: simd.Float16, tensor.BFloat16: simd.BFloat16}[tensor.DTypeOf[W]()]
}

// view returns the elements of a tensor as a type of the same size.
func view[E any](t *tensor.Tensor) []E { return unsafe.Slice((*E)(t.Pointer()), t.Len()) }

// weightShape returns the weight's K and N, and the strides along them.
func weightShape(op operator.FC, w operator.Info) (k, n, kStride, nStride int) {
	dims := w.Dims()
	if op.TransposeW {
		return dims[1], dims[0], 1, dims[1]
	}
	return dims[0], dims[1], dims[1], 1
}

func (k fc[T, W]) Load(op operator.FC, n *backend.Node) (backend.Binder[operator.FC], error) {
	k.unit = k.choice.UnitOf(n)
	if n.In[fcWeight].Sized() {
		depth, width, _, _ := weightShape(op, n.In[fcWeight])
		choose := k.unit.For
		if n.In[fcWeight].Const != nil && halfOf[W]() != simd.Float16 {
			choose = k.unit.ForConstant
		}
		k.unit = choose(gemm.RowsOf(n.Out[0], width), depth, width)
	}
	if n.In[fcWeight].Const == nil {
		return k, nil
	}
	packed := packWeights[T](op, n, halfOf[W](), k.unit)
	k.weights = &packed
	if bias := n.In[fcBias].Const; bias != nil {
		k.bias = backend.NewWeights[T](n, bias.Len())
		copy(k.bias, view[T](bias))
		n.Release(fcBias)
	}
	return k, nil
}

// packWeights packs and releases a constant weight, whose format is 0 unless it is 16 bits wide. For a unit that rounds, it rounds one that is not.
func packWeights[T tensor.Float](op operator.FC, n *backend.Node, format simd.Half, unit *gemm.Unit) gemm.Packed[T] {
	w := n.In[fcWeight].Const
	depth, width, kStride, nStride := weightShape(op, n.In[fcWeight])
	var packed gemm.Packed[T]
	size := gemm.PackedLen[T](depth, width)
	pack := func(lo, hi int) { packed.PackPanels(view[T](w), kStride, nStride, lo, hi) }
	if format == 0 && unit.Rounds() {
		format = simd.BFloat16
		pack = func(lo, hi int) { packed.PackRoundedPanels(view[float32](w), kStride, nStride, lo, hi) }
	} else {
		n.Unpacks(fcWeight, func(into []byte) { packed.Unpack(into, kStride, nStride) })
		if format != 0 {
			pack = func(lo, hi int) { packed.PackHalfPanels(view[uint16](w), kStride, nStride, lo, hi) }
		}
	}
	if format != 0 {
		packed = any(gemm.PackedHalfIn(backend.NewWeights[uint16](n, size), format, depth, width)).(gemm.Packed[T])
	} else {
		packed = gemm.PackedIn(backend.NewWeights[T](n, size), depth, width)
	}
	// Few parts, since a wide one reads long runs of the source.
	const minPart = 1 << 15
	parts := min(n.Threads(), size/minPart+1)
	n.Parallel(parts, func(lo, hi int) { pack(lo*packed.Panels()/parts, hi*packed.Panels()/parts) })
	n.Release(fcWeight)
	packed = packed.ConstantOn(unit)
	return packed
}

func (k fc[T, W]) Bind(op operator.FC, n *backend.Node) (backend.Step, error) {
	if k.weights == nil {
		return k.bindUnpacked(op, n), nil
	}
	l := &layer[T]{weights: k.weights, bias: k.bias, rows: n.Out[0].Len() / k.weights.N, activation: simd.Activation(op.Activation)}
	depth, width := l.weights.K, l.weights.N
	unit := l.weights.UnitFor(l.rows)
	if l.weights.Interleaved() {
		return l.bindInterleaved(n), nil
	}
	if parts := l.depthParts(); parts > 1 && unit == nil {
		return l.bindByDepth(n, parts), nil
	}
	plan, room := newPlan[T](unit, n.Threads(), l.rows, depth, width), unit.NewRoom(n, l.rows, depth)
	return eachTask(plan.Tasks(), func(f *backend.Frame, worker, lo, hi int) {
		var p gemm.Product[T]
		l.describe(&p, f)
		p.Room = room.Of(f, worker)
		for task := lo; task < hi; task++ {
			p.RunTask(&plan, task)
		}
	}), nil
}

// bindInterleaved has FMA's small tasks. A worker keeps the rows that it has converted for its next.
func (l *layer[T]) bindInterleaved(n *backend.Node) backend.Step {
	w, held := l.weights, memo.New(n)
	plan := gemm.NewPlanFor[T](n.Threads(), l.rows, w.K/2, w.N)
	room := w.Unit().NewRoom(n, plan.Tallest(), w.K)
	return held.Before(eachTask(plan.Tasks(), func(f *backend.Frame, worker, lo, hi int) {
		var p gemm.Product[T]
		l.describe(&p, f)
		p.Room = room.Of(f, worker)
		for task := lo; task < hi; task++ {
			rowLo, rowHi, panelLo, panelHi := plan.Block(task)
			p.SameRows = held.Swap(f, worker, rowLo) == rowLo
			p.RunBlock(rowLo, rowHi, panelLo, panelHi)
		}
	}))
}

func newPlan[T tensor.Float](unit *gemm.Unit, threads, m, k, n int) gemm.Plan {
	if unit != nil {
		return gemm.NewUnitPlan(threads, m, k, n)
	}
	return gemm.NewPlanFor[T](threads, m, k, n)
}

// layer is an FC with packed weights and a known number of rows.
type layer[T tensor.Float] struct {
	weights    *gemm.Packed[T]
	bias       []T
	rows       int
	activation simd.Activation
}

// describe makes p, which is zero, the layer's whole product in a run.
func (l *layer[T]) describe(p *gemm.Product[T], f *backend.Frame) {
	p.M, p.A.Data, p.A.Stride, p.B = l.rows, backend.In[T](f, fcInput), l.weights.K, *l.weights
	p.C, p.CStride, p.Residual, p.ResidualStride = backend.Out[T](f, 0), p.B.N, backend.In[T](f, fcResidual), p.B.N
	p.Bias, p.Activation, p.AllRows = l.bias, l.activation, l.rows
	if p.Bias == nil {
		p.Bias = backend.In[T](f, fcBias)
	}
}

// eachTask returns a step that shares out tasks, each of which is worth a thread.
func eachTask(count int, body backend.Body) backend.Step {
	return backend.Split(count, math.Inf(1), body)
}

// bindUnpacked serves weights that are known only when the step runs.
func (k fc[T, W]) bindUnpacked(op operator.FC, n *backend.Node) backend.Step {
	depth, width, _, _ := weightShape(op, n.In[fcWeight])
	product := newBatched[T](n, k.unit, geometry{batches: 1, m: n.Out[0].Len() / width, k: depth, n: width, transposeB: op.TransposeW})
	product.activation = simd.Activation(op.Activation)
	format, widened := halfOf[W](), backend.Scratch[T]{}
	if format != 0 {
		widened = backend.NewScratch[T](n, depth*width)
	}
	step := product.step(func(f *backend.Frame) operands[T] {
		o := operands[T]{a: backend.In[T](f, fcInput), b: widened.Of(f), y: backend.Out[T](f, 0),
			bias: backend.In[T](f, fcBias), residual: backend.In[T](f, fcResidual)}
		if format == 0 {
			o.b = backend.In[T](f, fcWeight)
		}
		return o
	})
	if format == 0 {
		return step
	}
	return func(f *backend.Frame) error {
		format.Widen(floats.Singles(widened.Of(f)), backend.In[uint16](f, fcWeight))
		return step(f)
	}
}
