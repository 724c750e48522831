package movement

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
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
		x := as[Part](backend.In[T](f, 0))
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
	return func(f *backend.Frame) error {
		const bytesOfAnItem = 80 // in the lists below
		if err := pace.Afford(f, "its lists", int64(size)*bytesOfAnItem); err != nil {
			return err
		}
		pacer := pace.Of(f)
		groups := equalGroups(size, func(a, b int) int {
			pacer.Spend(50 + outer*inner)
			return compare(f, a, b)
		})
		if !op.Sorted {
			slices.SortFunc(groups, func(a, b []int) int {
				pacer.Spend(20)
				return cmp.Compare(a[0], b[0])
			})
		}
		dims := slices.Clone(inputDims)
		dims[(op.Axis+len(dims))%len(dims)] = len(groups)
		if err := errors.Join(f.Allocate(0, dims...), f.Allocate(1, len(groups)), f.Allocate(3, len(groups))); err != nil {
			return err
		}
		first, inverse, counts := make([]int64, len(groups)), make([]int64, size), make([]int64, len(groups))
		for i, group := range groups {
			first[i], counts[i] = int64(group[0]), int64(len(group))
			for _, place := range group {
				pacer.Spend(20)
				inverse[place] = int64(i)
			}
		}
		for row := range outer {
			e.take(backend.Out[byte](f, 0), row*len(groups)*inner, backend.In[byte](f, 0), row*size*inner, first, size, inner)
		}
		for i, list := range [][]int64{first, inverse, counts} {
			copy(backend.Out[int64](f, 1+i), list)
		}
		return nil
	}
}

// equalGroups sorts the places 0 to size into groups that compare equal, each in ascending order.
func equalGroups(size int, compare func(a, b int) int) (groups [][]int) {
	order := make([]int, size)
	for i := range order {
		order[i] = i
	}
	groups = make([][]int, 0, size) // at once, since growing it could not be cancelled
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(compare(a, b), a-b) })
	for start, end := 0, 1; end <= size; end++ {
		if end == size || compare(order[start], order[end]) != 0 {
			groups, start = append(groups, order[start:end]), end
		}
	}
	return groups
}
