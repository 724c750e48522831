package scheduler

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// stack gathers one tensor from each trip.
type stack struct {
	dims    []int // the count of trips, and then each tensor's dims
	bytes   pile[byte]
	strings pile[string]
}

func (s *stack) reset() { s.dims, s.bytes, s.strings = s.dims[:0], s.bytes[:0], s.strings[:0] }

func (s *stack) push(c *backend.Cell) error {
	if len(s.dims) == 0 {
		s.dims = append(append(s.dims, 0), c.Dims...)
	}
	if c.Value != nil || !slices.Equal(s.dims[1:], c.Dims) {
		return fmt.Errorf("a stacked output is %v, want a tensor with the first trip's dims %v", c.Get(), s.dims[1:])
	}
	s.dims[0]++
	if c.DType == tensor.String {
		s.strings.add(stringsOf(c))
	} else {
		s.bytes.add(unsafe.Slice((*byte)(c.Data), c.Bytes))
	}
	return nil
}

// drain writes the stack to a cell. With no trips, the dims that are not known are 0.
func (s *stack) drain(to *backend.Cell, declared operator.Info, reversed bool) error {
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
		s.strings.copyTo(stringsOf(to), s.dims[0], reversed)
	} else {
		s.bytes.copyTo(unsafe.Slice((*byte)(to.Data), to.Bytes), s.dims[0], reversed)
	}
	return nil
}

// pile holds rows in blocks, since one slice would take several times its size as it grew.
type pile[T any] [][]T

func (p *pile[T]) add(row []T) {
	const blockLen = 1 << 20
	last := len(*p) - 1
	if last < 0 || len((*p)[last]) >= blockLen {
		last++
		*p = slices.Grow(*p, 1)[:last+1]
		(*p)[last] = (*p)[last][:0] // an earlier run's block
	}
	(*p)[last] = append((*p)[last], row...)
}

func (p pile[T]) copyTo(dst []T, rows int, reversed bool) {
	width := len(dst) / rows
	for _, block := range p {
		if !reversed {
			dst = dst[copy(dst, block):]
			continue
		}
		for row := range slices.Chunk(block, width) {
			dst = dst[:len(dst)-copy(dst[len(dst)-width:], row)]
		}
	}
}

func stringsOf(c *backend.Cell) []string {
	return unsafe.Slice((*string)(c.Data), c.Bytes/tensor.String.Size())
}
