// Package limit refuses memory before it is asked for, since Go cannot recover from running out.
package limit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/tensor"
)

const (
	// most keeps a size, and the sum of two, within an int and the address space.
	most = min(1<<46, math.MaxInt/2)
	// assumed stands in for the machine's memory where that is not known.
	assumed = 32 << 30
)

// Memory is a limit in bytes. The zero value refuses nothing.
type Memory int64

// Of returns the limit that a setting asks for. For 0 that is half of the machine's memory.
func Of(bytes int64) Memory {
	if bytes <= 0 {
		bytes = cmp.Or(physical(), assumed) / 2
	}
	return Memory(min(bytes, most))
}

// Allows reports whether a size is within the limit.
func (m Memory) Allows(bytes int64) bool { return m == 0 || bytes <= int64(m) }

// Check returns an error that names the limit if the size of something is past it.
func (m Memory) Check(what string, bytes int64) error {
	if m.Allows(bytes) {
		return nil
	}
	return fmt.Errorf("%s would take %d bytes, want at most %d (MaxMemory)", what, bytes, m)
}

// CheckTensor is [Memory.Check] for a tensor that is yet to be made. It allocates only for an error.
func (m Memory) CheckTensor(dtype tensor.DType, dims []int) error {
	bytes := float64(dtype.Size())
	for _, d := range dims {
		bytes *= float64(d)
	}
	if m != 0 && bytes > float64(m) {
		return fmt.Errorf("%v%v would take %.0f bytes, want at most %d (MaxMemory)", dtype, slices.Clone(dims), bytes, m)
	}
	_, err := tensor.Count(dims)
	return err
}
