package scheduler

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/internal/link"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// stack gathers one tensor from each trip.
type stack struct {
	dims    []int // the count of trips, and then each tensor's dims
	bytes   []byte
	strings []string
}

func (s *stack) reset() { s.dims, s.bytes, s.strings = s.dims[:0], s.bytes[:0], s.strings[:0] }

func (s *stack) push(c *link.Cell) error {
	if len(s.dims) == 0 {
		s.dims = append(append(s.dims, 0), c.Dims...)
	}
	if c.Value != nil || !slices.Equal(s.dims[1:], c.Dims) {
		return fmt.Errorf("a stacked output is %v, want a tensor with the first trip's dims %v", c.Get(), s.dims[1:])
	}
	s.dims[0]++
	if c.DType == tensor.String {
		s.strings = append(s.strings, unsafe.Slice((*string)(c.Data), c.Bytes/tensor.String.Size())...)
	} else {
		s.bytes = append(s.bytes, unsafe.Slice((*byte)(c.Data), c.Bytes)...)
	}
	return nil
}

// drain writes the stack to a cell. With no trips, the dims that are not known are 0.
func (s *stack) drain(to *link.Cell, declared operator.Info, reversed bool) error {
	if len(s.dims) == 0 {
		s.dims = append(s.dims, 0)
		for axis := 1; axis < declared.Rank(); axis++ {
			size, _ := declared.Shape[axis].Int()
			s.dims = append(s.dims, size)
		}
	}
	if err := to.Allocate(declared.DType, s.dims); err != nil || to.Bytes == 0 {
		return err
	}
	if to.DType == tensor.String {
		copyRows(unsafe.Slice((*string)(to.Data), len(s.strings)), s.strings, s.dims[0], reversed)
	} else {
		copyRows(unsafe.Slice((*byte)(to.Data), to.Bytes), s.bytes, s.dims[0], reversed)
	}
	return nil
}

func copyRows[T any](dst, src []T, rows int, reversed bool) {
	if !reversed {
		copy(dst, src)
		return
	}
	width := len(src) / rows
	for row := range rows {
		copy(dst[(rows-1-row)*width:], src[row*width:][:width])
	}
}
