package pb

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// maxDenseBytes bounds what a few bytes of sparse tensor can make us allocate.
const maxDenseBytes = 1<<31 - 1

// SparseTensor is a SparseTensorProto. Its name is that of its Values.
type SparseTensor struct {
	Values, Indices *Tensor
	Dims            []int
}

// Dense returns the whole tensor, which may take less than 2 GiB.
func (s *SparseTensor) Dense() (*tensor.Tensor, error) {
	values, err := s.Values.Value()
	if err != nil {
		return nil, err
	}
	dense, err := s.scatter(values)
	if err != nil {
		return nil, fmt.Errorf("sparse tensor %q (%v%v): %w", s.Values.Name, s.Values.DType, s.Dims, err)
	}
	return dense, nil
}

func (s *SparseTensor) scatter(values *tensor.Tensor) (*tensor.Tensor, error) {
	n, err := tensor.Count(s.Dims)
	if err != nil {
		return nil, err
	}
	size := values.DType().Size()
	if n > maxDenseBytes/size {
		return nil, errors.New("it would take 2 GiB or more when dense")
	}
	offsets, err := s.offsets(values.Len(), n)
	if err != nil {
		return nil, err
	}
	dense := tensor.New(values.DType(), s.Dims...)
	if texts, err := tensor.Data[string](dense); err == nil {
		for i, at := range offsets {
			texts[at] = s.Values.Strings[i]
		}
		return dense, nil
	}
	for i, at := range offsets {
		copy(dense.Bytes()[at*size:][:size], values.Bytes()[i*size:])
	}
	return dense, nil
}

// offsets returns where each of count values goes among n elements.
func (s *SparseTensor) offsets(count, n int) ([]int, error) {
	if count == 0 {
		return nil, nil
	}
	if s.Indices == nil {
		return nil, fmt.Errorf("there are %d values but no indices", count)
	}
	indices, err := s.Indices.Value()
	if err != nil {
		return nil, err
	}
	limits := s.Dims
	if slices.Equal(indices.Dims(), []int{count}) && indices.DType().IsInteger() {
		limits = []int{n}
	} else if !slices.Equal(indices.Dims(), []int{count, len(s.Dims)}) || !indices.DType().IsInteger() {
		return nil, fmt.Errorf("the indices are %v, want int64[%d] or int64[%d %d]", indices, count, count, len(s.Dims))
	}
	offsets := make([]int, count)
	for i, index := range indices.Clone().Ints() {
		limit := limits[i%len(limits)]
		if index < 0 || index >= limit {
			return nil, fmt.Errorf("value %d has index %d, want 0 to %d", i/len(limits), index, limit-1)
		}
		offsets[i/len(limits)] = offsets[i/len(limits)]*limit + index
	}
	return offsets, nil
}
