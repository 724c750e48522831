package movement

import (
	"fmt"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func bindScatterElements(op operator.ScatterElements, n *backend.Node) (backend.Step, error) {
	return scatterAt(n, locateElements(n, op.Axis), op.Mode)
}

func bindScatterND(op operator.ScatterND, n *backend.Node) (backend.Step, error) {
	return scatterAt(n, locateSlices(n, 0), op.Mode)
}

// scatterAt applies the updates on one thread, since those of one place count in order.
func scatterAt(n *backend.Node, l locator, mode operator.ScatterMode) (backend.Step, error) {
	dtype := n.In[0].DType
	e, combine := elementOf(dtype), combiners[dtype]
	if mode != operator.ScatterReplace && combine == nil {
		return nil, fmt.Errorf("the updates to combine are %v, want numbers of 8 bits or more, or bools", dtype)
	}
	if (dtype == tensor.Complex64 || dtype == tensor.Complex128) && (mode == operator.ScatterMax || mode == operator.ScatterMin) {
		return nil, fmt.Errorf("the updates to compare are %v, want real numbers", dtype)
	}
	return backend.Sequential(l.locate, startFromInput(n), func(f *backend.Frame) error {
		y, updates, places := backend.Out[byte](f, 0), backend.In[byte](f, 2), l.places.Of(f)
		bytes, pacer := l.width*e.size(), pace.Of(f)
		for lo, hi := range pacer.Spans(len(places), 20+l.width) {
			if mode == operator.ScatterReplace {
				e.put(y, updates[lo*bytes:], places[lo:hi], l.width)
				continue
			}
			for i := lo; i < hi; i++ {
				combine(y[int(places[i])*bytes:][:bytes], updates[i*bytes:][:bytes], mode)
			}
		}
		return nil
	}), nil
}

// startFromInput returns a step that gives the output the first input's elements, for free if it can have their memory.
func startFromInput(n *backend.Node) backend.Step {
	n.InPlace(0, 0)
	e := elementOf(n.In[0].DType)
	duplicate := backend.Split(n.In[0].Len(), elementTime(e), func(f *backend.Frame, _, lo, hi int) {
		e.copy(backend.Out[byte](f, 0), lo, backend.In[byte](f, 0), lo, hi-lo)
	})
	return func(f *backend.Frame) error {
		if &backend.In[byte](f, 0)[0] == &backend.Out[byte](f, 0)[0] {
			return nil
		}
		return duplicate(f)
	}
}

// combiners merge a run of updates into the output's elements.
var combiners = map[tensor.DType]func(y, updates []byte, mode operator.ScatterMode){
	tensor.Float32: combineRun[float32], tensor.Float64: combineRun[float64],
	tensor.Int8: combineRun[int8], tensor.Int16: combineRun[int16], tensor.Int32: combineRun[int32], tensor.Int64: combineRun[int64],
	tensor.Uint8: combineRun[uint8], tensor.Uint16: combineRun[uint16], tensor.Uint32: combineRun[uint32], tensor.Uint64: combineRun[uint64],
	tensor.Float16: combineHalves[tensor.F16], tensor.BFloat16: combineHalves[tensor.BF16],
	tensor.Complex64: combineComplex[complex64], tensor.Complex128: combineComplex[complex128],
	tensor.Bool: func(y, updates []byte, mode operator.ScatterMode) {
		for i, update := range updates {
			y[i] = min(combined(y[i], update, mode), 1)
		}
	},
}

func combined[T tensor.Number](a, b T, mode operator.ScatterMode) T {
	switch mode {
	case operator.ScatterAdd:
		return a + b
	case operator.ScatterMul:
		return a * b
	case operator.ScatterMax:
		return max(a, b)
	}
	return min(a, b)
}

func combineRun[T tensor.Number](dst, updates []byte, mode operator.ScatterMode) {
	y := simd.View[T](dst)
	for i, update := range simd.View[T](updates) {
		y[i] = combined(y[i], update, mode)
	}
}

func combineComplex[T complex64 | complex128](dst, updates []byte, mode operator.ScatterMode) {
	y := simd.View[T](dst)
	for i, update := range simd.View[T](updates) {
		if mode == operator.ScatterAdd {
			y[i] += update
		} else {
			y[i] *= update
		}
	}
}

func combineHalves[T interface {
	tensor.F16 | tensor.BF16
	Float32() float32
}](dst, updates []byte, mode operator.ScatterMode) {
	y := simd.View[T](dst)
	narrow, _ := tensor.Caster(tensor.Float32, tensor.DTypeOf[T](), tensor.CastMode{}) // floats always convert
	var wide float32
	for i, update := range simd.View[T](updates) {
		wide = combined(y[i].Float32(), update.Float32(), mode)
		_ = narrow(unsafe.Pointer(&y[i]), unsafe.Pointer(&wide), 1)
	}
}

func bindTensorScatter(op operator.TensorScatter, n *backend.Node) (backend.Step, error) {
	e := elementOf(n.In[0].DType)
	rows, size, inner := n.In[0].Around(op.Axis)
	_, length, _ := n.In[1].Around(op.Axis)
	rowsPerItem := rows / n.In[0].Dims()[0]
	check := func(f *backend.Frame) error {
		for _, position := range backend.In[int64](f, 2) {
			if position < 0 || !op.Circular && position > int64(size-length) {
				return fmt.Errorf("%d elements from position %d do not fit a cache of %d", length, position, size)
			}
		}
		return nil
	}
	write := backend.Split(rows, copyTime(length*inner*e.size()), func(f *backend.Frame, _, lo, hi int) {
		update := backend.In[byte](f, 1)
		positions := backend.In[int64](f, 2)
		y := backend.Out[byte](f, 0)
		for row := lo; row < hi; row++ {
			start := 0
			if positions != nil {
				start = int(positions[row/rowsPerItem] % int64(size))
			}
			unwrapped := min(length, size-start)
			e.copy(y, (row*size+start)*inner, update, row*length*inner, unwrapped*inner)
			e.copy(y, row*size*inner, update, (row*length+unwrapped)*inner, (length-unwrapped)*inner)
		}
	})
	return backend.Sequential(check, startFromInput(n), write), nil
}
