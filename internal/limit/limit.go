// Package limit gives the limits their defaults, and refuses memory before it is asked for.
package limit

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/tensor"
)

const (
	// most keeps a size, and the sum of two, within an int and the address space.
	most = min(1<<46, math.MaxInt/2)
	// assumed stands in for the machine's memory where that is not known.
	assumed = 32 << 30
	// deepest keeps the recursion into bodies far within a goroutine's stack.
	deepest = 1000
)

// Available returns the bytes of the machine's memory, or of the container's if that is less.
var Available = sync.OnceValue(func() int64 { return cmp.Or(physical(), assumed) })

// Complete returns s with the default in each field that is 0.
func Complete(s limits.Set) (limits.Set, error) {
	for field, value := range reflect.ValueOf(s).Fields() {
		if value.Int() < 0 {
			return s, fmt.Errorf("Limits.%s is %d, want 0 or more", field.Name, value.Int())
		}
	}
	if s.Nesting > deepest {
		return s, fmt.Errorf("Limits.Nesting is %d, want at most %d", s.Nesting, deepest)
	}
	memory := Available()
	s.TensorBytes = min(cmp.Or(s.TensorBytes, memory/2), most)
	s.RunBytes = min(cmp.Or(s.RunBytes, memory/2), most)
	s.WeightBytes = min(cmp.Or(s.WeightBytes, memory/10*9), most)
	s.FoldedBytes = min(cmp.Or(s.FoldedBytes, memory/8), most)
	s.FoldedOperations = cmp.Or(s.FoldedOperations, 1<<35)
	s.Nodes = min(cmp.Or(s.Nodes, 1_000_000), math.MaxInt32/2)
	s.ExpandedNodes = min(cmp.Or(s.ExpandedNodes, s.Nodes), math.MaxInt32/2)
	s.Nesting = cmp.Or(s.Nesting, 64)
	return s, nil
}

// Check returns a [*limits.Error] if got is past the named limit.
func Check[T int | int64](name, what string, got, allowed T) error {
	if got <= allowed {
		return nil
	}
	return &limits.Error{Limit: name, What: what, Got: int64(got), Max: int64(allowed)}
}

// Memory holds the limits of a run, in bytes. The zero value refuses nothing.
type Memory struct {
	Tensor, Run int64
	Held        int64 // by the run already
}

// Of returns the limits of a run, from a complete set.
func Of(s limits.Set) Memory { return Memory{Tensor: s.TensorBytes, Run: s.RunBytes} }

// Check refuses memory that a run would hold.
func (m Memory) Check(what string, bytes int64) error {
	if m.Run == 0 || m.Held+bytes <= m.Run {
		return nil
	}
	if m.Held > 0 {
		what = "a run, with " + what + ","
	}
	return Check("RunBytes", "the bytes of "+what, m.Held+bytes, m.Run)
}

// CheckValue is [Memory.Check] for one value.
func (m Memory) CheckValue(what string, bytes int64) error {
	if m.Tensor == 0 || bytes <= m.Tensor {
		return m.Check(what, bytes)
	}
	return Check("TensorBytes", "the bytes of "+what, bytes, m.Tensor)
}

// CheckTensor is [Memory.CheckValue] for a tensor that is yet to be made. It allocates only for an error.
func (m Memory) CheckTensor(dtype tensor.DType, dims []int) error {
	if bytes := Bytes(dtype, dims); m.Tensor != 0 && bytes > min(m.Tensor, m.Run-m.Held) {
		return m.CheckValue(fmt.Sprintf("%v%v", dtype, slices.Clone(dims)), bytes)
	}
	_, err := tensor.Count(dims)
	return err
}

// Bytes returns the size of a tensor, or else one that is past every limit but can still be added to.
func Bytes(dtype tensor.DType, dims []int) int64 {
	if slices.Contains(dims, 0) {
		return 0
	}
	bytes := float64(dtype.Size())
	for _, d := range dims {
		bytes *= float64(d)
	}
	return int64(max(min(bytes, math.MaxInt64/4), 0))
}
