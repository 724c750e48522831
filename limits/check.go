package limits

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/tensor"
)

const (
	// most keeps a size, and the sum of two, within an int and the address space.
	most = min(1<<46, math.MaxInt/2)
	// deepest keeps the recursion into bodies far within a goroutine's stack.
	deepest = 1000
)

// WithDefaults returns s with the default in each field that is 0.
func (s Set) WithDefaults() (Set, error) {
	for field, value := range reflect.ValueOf(s).Fields() {
		if value.Int() < 0 {
			return s, fmt.Errorf("Limits.%s is %d, want 0 or more", field.Name, value.Int())
		}
	}
	if s.Nesting > deepest {
		return s, fmt.Errorf("Limits.Nesting is %d, want at most %d", s.Nesting, deepest)
	}
	available := memory.Available()
	s.TensorBytes = min(cmp.Or(s.TensorBytes, available/2), most)
	s.RunBytes = min(cmp.Or(s.RunBytes, available/2), most)
	s.WeightBytes = min(cmp.Or(s.WeightBytes, available/10*9), most)
	s.FoldedBytes = min(cmp.Or(s.FoldedBytes, available/8), most)
	s.FoldedOperations = cmp.Or(s.FoldedOperations, 1<<35)
	s.Nodes = min(cmp.Or(s.Nodes, 1_000_000), math.MaxInt32/2)
	s.ExpandedNodes = min(cmp.Or(s.ExpandedNodes, s.Nodes), math.MaxInt32/2)
	s.Nesting = cmp.Or(s.Nesting, 64)
	return s, nil
}

// Check returns a [*Error] if got is past the named limit.
func Check[T int | int64](name, what string, got, allowed T) error {
	if got <= allowed {
		return nil
	}
	return &Error{Limit: name, What: what, Got: int64(got), Max: int64(allowed)}
}

// Allowance holds the limits of a run, in bytes. The zero value refuses nothing.
type Allowance struct {
	Tensor, Run int64
	Held        int64 // by the run already
}

// Allowance returns the limits of a run, from a set that has its defaults.
func (s Set) Allowance() Allowance { return Allowance{Tensor: s.TensorBytes, Run: s.RunBytes} }

// Check refuses memory that a run would hold.
func (a Allowance) Check(what string, bytes int64) error {
	if a.Run == 0 || a.Held+bytes <= a.Run {
		return nil
	}
	if a.Held > 0 {
		what = "a run, with " + what + ","
	}
	return Check("RunBytes", "the bytes of "+what, a.Held+bytes, a.Run)
}

// CheckValue is [Allowance.Check] for one value.
func (a Allowance) CheckValue(what string, bytes int64) error {
	if a.Tensor == 0 || bytes <= a.Tensor {
		return a.Check(what, bytes)
	}
	return Check("TensorBytes", "the bytes of "+what, bytes, a.Tensor)
}

// CheckTensor is [Allowance.CheckValue] for a tensor that is yet to be made. It allocates only for an error.
func (a Allowance) CheckTensor(dtype tensor.DType, dims []int) error {
	if bytes := Bytes(dtype, dims); a.Tensor != 0 && bytes > min(a.Tensor, a.Run-a.Held) {
		return a.CheckValue(fmt.Sprintf("%v%v", dtype, slices.Clone(dims)), bytes)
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
