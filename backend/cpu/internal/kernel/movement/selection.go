package movement

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func selectionKernels() []backend.Kernel {
	return slices.Concat(
		backend.Forward(nonZero[bool]{}, nonZero[float32]{}, nonZero[float64]{}, nonZero[int32]{}, nonZero[int64]{},
			nonZero[uint64]{}, nonZero[complex128]{}, nonZero[string]{}),
		backend.Forward(unique[float32, float32]{}, unique[float64, float64]{}, unique[int64, int64]{}, unique[uint64, uint64]{},
			unique[string, string]{}, unique[complex128, float64]{}),
	)
}

type nonZero[T tensor.Elem] struct {
	backend.In1[operator.NonZero, T, int64]
}

func (nonZero[T]) Bind(_ operator.NonZero, n *backend.Node) (backend.Step, error) {
	dims := n.In[0].Dims()
	return func(f *backend.Frame) error {
		var zero T
		x, count := backend.In[T](f, 0), 0
		pacer := pace.Of(f)
		for lo, hi := range pacer.Spans(len(x), 2) {
			for _, v := range x[lo:hi] {
				if v != zero {
					count++
				}
			}
		}
		if err := f.Allocate(0, len(dims), count); err != nil || len(dims) == 0 {
			return err
		}
		y := backend.Out[int64](f, 0)
		places := y[:0]
		for lo, hi := range pacer.Spans(len(x), 2) {
			for i, v := range x[lo:hi] {
				if v != zero {
					places = append(places, int64(lo+i))
				}
			}
		}
		spreadPlaces(&pacer, y, count, dims)
		return nil
	}, nil
}

// spreadPlaces turns the count places in the first row of y into a row of coordinates for each axis.
func spreadPlaces(pacer *pace.Pacer, y []int64, count int, dims []int) {
	for at := len(dims) - 1; at > 0; at-- {
		row, size := y[at*count:], int64(dims[at])
		for i, place := range y[:count] {
			pacer.Spend(5)
			y[i], row[i] = place/size, place%size
		}
	}
}

// unique orders elements by their parts, of which a complex number has two.
type unique[T tensor.Elem, Part tensor.Number | string] struct {
	backend.In1[operator.Unique, T, T]
}

func (unique[T, Part]) Bind(op operator.Unique, n *backend.Node) (backend.Step, error) {
	outer, size, inner := n.In[0].Around(op.Axis)
	inner *= tensor.DTypeOf[T]().Size() / tensor.DTypeOf[Part]().Size()
	return bindUnique(op, n, func(f *backend.Frame, a, b int) int {
		x := simd.View[Part](backend.In[T](f, 0))
		for row := range outer {
			if order := slices.Compare(x[(row*size+a)*inner:][:inner], x[(row*size+b)*inner:][:inner]); order != 0 {
				return order
			}
		}
		return 0
	}), nil
}

// bindUnique needs only to compare the input's slices at two places of the axis.
func bindUnique(op operator.Unique, n *backend.Node, compare func(f *backend.Frame, a, b int) int) backend.Step {
	e, inputDims := elementOf(n.In[0].DType), n.In[0].Dims()
	outer, size, inner := n.In[0].Around(op.Axis)
	order, leading := backend.NewScratch[int64](n, size), backend.NewScratch[int64](n, size)
	return func(f *backend.Frame) error {
		pacer := pace.Of(f)
		places, leaders := order.Of(f), leading.Of(f)
		for lo, hi := range pacer.Spans(size, 4) {
			for i := lo; i < hi; i++ {
				places[i] = int64(i)
			}
		}
		paced := func(a, b int64) int {
			pacer.Spend(50 + outer*inner)
			return compare(f, int(a), int(b))
		}
		slices.SortFunc(places, func(a, b int64) int { return cmp.Or(paced(a, b), cmp.Compare(a, b)) })
		// Each group of equals is known by where it starts among the places.
		starts := leaders[:0]
		for i := range places {
			if i == 0 || paced(places[i-1], places[i]) != 0 {
				starts = append(starts, int64(i))
			}
		}
		if !op.Sorted {
			slices.SortFunc(starts, func(a, b int64) int {
				pacer.Spend(20)
				return cmp.Compare(places[a], places[b])
			})
		}
		dims := slices.Clone(inputDims)
		dims[(op.Axis+len(dims))%len(dims)] = len(starts)
		if err := errors.Join(f.Allocate(0, dims...), f.Allocate(1, len(starts)), f.Allocate(3, len(starts))); err != nil {
			return err
		}
		first := backend.Out[int64](f, 1)
		inverse := backend.Out[int64](f, 2)
		counts := backend.Out[int64](f, 3)
		for group, start := range starts {
			end := start
			for ; end < int64(size) && paced(places[start], places[end]) == 0; end++ {
				put(inverse, int(places[end]), int64(group))
			}
			put(first, group, places[start])
			put(counts, group, end-start)
			starts[group] = places[start]
		}
		for row := range outer {
			for lo, hi := range pacer.Spans(len(starts), 10+inner) {
				e.take(backend.Out[byte](f, 0), (row*len(starts)+lo)*inner, backend.In[byte](f, 0), row*size*inner, starts[lo:hi], size, inner)
			}
		}
		return nil
	}
}

// put sets an element of an output, unless nobody wants that output.
func put(list []int64, i int, value int64) {
	if list != nil {
		list[i] = value
	}
}
