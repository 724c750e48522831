package recurrent

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/tensor"
)

// weights is w or r, packed as a matrix for each gate of each direction, so
// that a range of panels covers the same hidden units in every gate.
type weights[T simd.Float] struct {
	input                int
	count, depth, hidden int // the number of matrices, and their dims
	stride               int
	constant             []T
	scratch              backend.Scratch[T] // used if the input is no constant
	unit                 *gemm.Unit
}

func weightsOf[T simd.Float](n *backend.Node, input, gates int) weights[T] {
	dims := n.In[input].Dims()
	w := weights[T]{input: input, count: dims[0] * gates, depth: dims[2], hidden: dims[1] / gates}
	w.stride = gemm.PackedLen[T](w.depth, w.hidden)
	return w
}

// packConstant packs and releases an input that is constant, and otherwise returns nil.
func packConstant[T simd.Float](n *backend.Node, input, gates int) []T {
	if n.In[input].Const == nil || n.In[input].Len() == 0 {
		return nil
	}
	source, err := tensor.Data[T](n.In[input].Const)
	if err != nil {
		return nil
	}
	w := weightsOf[T](n, input, gates)
	packed := backend.NewWeights[T](n, w.count*w.stride)
	n.Parallel(w.count, func(lo, hi int) { w.pack(packed, source, lo, hi) })
	n.Release(input)
	n.Unpacks(input, func(into []byte) {
		for i := range w.count {
			gemm.PackedIn(packed[i*w.stride:], w.depth, w.hidden).Unpack(into[i*(len(into)/w.count):], 1, w.depth)
		}
	})
	return packed
}

func bindWeights[T simd.Float](n *backend.Node, input, gates int, constant []T) weights[T] {
	w := weightsOf[T](n, input, gates)
	w.constant = constant
	if constant == nil {
		w.scratch = backend.NewScratch[T](n, w.count*w.stride)
	}
	return w
}

func (w *weights[T]) pack(packed, source []T, lo, hi int) {
	for i := lo; i < hi; i++ {
		gemm.PackedIn(packed[i*w.stride:], w.depth, w.hidden).Pack(source[i*w.hidden*w.depth:], 1, w.depth)
	}
}

// prepare packs, for one run, weights that are no constant.
func (w *weights[T]) prepare(f *backend.Frame) {
	if w.constant == nil {
		clear(w.scratch.Of(f)) // simd.Gemv reads all of the padding
		w.pack(w.scratch.Of(f), backend.In[T](f, w.input), 0, w.count)
	}
}

// panels returns the memory of matrix i.
func (w *weights[T]) panels(f *backend.Frame, i int) []T {
	if w.constant == nil {
		return w.scratch.Of(f)[i*w.stride:]
	}
	return w.constant[i*w.stride:]
}

func (w *weights[T]) matrix(f *backend.Frame, i int) gemm.Packed[T] {
	return gemm.PackedIn(w.panels(f, i), w.depth, w.hidden).On(w.unit)
}
