package tensor

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"unsafe"
)

// Tensor is a dense, row-major array. The zero Tensor has no dtype and no
// elements, and is ready for [Tensor.Resize].
type Tensor struct {
	data     unsafe.Pointer
	len      int
	capacity int // in bytes
	dims     []int
	err      error
	dtype    DType
	fewDims  [4]int // backs dims at the usual ranks, which saves an allocation
}

const (
	cacheLine = 64
	alignFrom = 256                     // smaller tensors are not worth padding
	maxBytes  = min(1<<46, math.MaxInt) // past this, make panics
)

var errNil = errors.New("the tensor is nil")

// Of wraps data as a tensor, without copying it. With no dims, one element
// makes a scalar and any other number a vector. If data does not fit dims, the
// tensor carries the fault: see [Tensor.Err].
func Of[T Elem](data []T, dims ...int) *Tensor {
	if len(dims) == 0 && len(data) != 1 {
		dims = []int{len(data)}
	}
	return view(DTypeOf[T](), unsafe.Pointer(unsafe.SliceData(data)), len(data), dims)
}

// Scalar returns a tensor of rank 0.
func Scalar[T Elem](v T) *Tensor { return Of([]T{v}) }

// Vector returns a tensor of rank 1.
func Vector[T Elem](v ...T) *Tensor { return Of(v, len(v)) }

// New returns a tensor of zeros, aligned to 64 bytes if it takes 256 or more.
// A bad dtype or dim is reported by [Tensor.Err].
func New(dtype DType, dims ...int) *Tensor {
	t := new(Tensor)
	t.Resize(dtype, dims...)
	return t
}

// FromBytes wraps elements in their in-memory form, without copying or aligning
// them. With no dims the tensor is a scalar.
func FromBytes(dtype DType, data []byte, dims ...int) (*Tensor, error) {
	if dtype == String {
		return nil, errors.New("a string tensor cannot be made from bytes")
	}
	t := Wrap(dtype, unsafe.Pointer(unsafe.SliceData(data)), dims)
	if t.err != nil {
		return nil, t.err
	}
	if t.capacity != len(data) {
		return nil, fmt.Errorf("%v takes %d bytes, got %d", t, t.capacity, len(data))
	}
	return t, nil
}

// Wrap returns a view of the elements at p, which the caller vouches for.
func Wrap(dtype DType, p unsafe.Pointer, dims []int) *Tensor {
	t := &Tensor{data: p}
	t.describe(dtype, dims)
	t.capacity = t.len * dtype.Size()
	return t
}

// view wraps the n elements at p, and records a fault unless they fit dims.
func view(dtype DType, p unsafe.Pointer, n int, dims []int) *Tensor {
	t := Wrap(dtype, p, dims)
	if t.err == nil && t.len != n {
		t.err = fmt.Errorf("%v takes %d elements, got %d", t, t.len, n)
		t.len, t.capacity = 0, 0
	}
	return t
}

// describe sets everything but the storage. A faulty tensor has no elements.
func (t *Tensor) describe(dtype DType, dims []int) {
	if t.dims == nil {
		t.dims = t.fewDims[:0]
	}
	t.dtype, t.dims = dtype, append(t.dims[:0], dims...)
	t.len, t.err = Count(t.dims)
	if !dtype.Valid() {
		t.len, t.err = 0, fmt.Errorf("%v has no valid dtype", t)
	} else if over, size := bits.Mul64(uint64(t.len), uint64(dtype.Size())); over != 0 || size > maxBytes {
		t.len, t.err = 0, fmt.Errorf("%v is too large to address", t)
	}
}

// Count returns the number of elements in a tensor with the given dims. It
// refuses a negative dim, and dims whose strides would overflow.
func Count(dims []int) (int, error) {
	product, empty := uint64(1), false
	for _, d := range dims {
		if d < 0 {
			return 0, fmt.Errorf("dims %v include a negative one", slices.Clone(dims))
		}
		empty = empty || d == 0
		var over uint64
		over, product = bits.Mul64(product, uint64(max(d, 1)))
		if over != 0 || product > math.MaxInt {
			return 0, fmt.Errorf("dims %v give too many elements to count", slices.Clone(dims))
		}
	}
	if empty {
		return 0, nil
	}
	return int(product), nil
}

// Data returns the elements of v, which must be a tensor of T, without copying them.
func Data[T Elem](v Value) ([]T, error) {
	t, ok := v.(*Tensor)
	want := DTypeOf[T]()
	switch {
	case !ok || t == nil:
		return nil, fmt.Errorf("got %s, want a %v tensor", show(v), want)
	case t.err != nil:
		return nil, t.err
	case t.dtype != want:
		return nil, fmt.Errorf("got %v, want a %v tensor", t, want)
	}
	return elems[T](t.data, t.len), nil
}

func elems[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

// Err returns the fault that t was made with, if any.
func (t *Tensor) Err() error {
	if t == nil {
		return errNil
	}
	return t.err
}

// DType returns the type of the elements.
func (t *Tensor) DType() DType { return t.dtype }

// Dims returns the size of each axis. The caller must not change it.
func (t *Tensor) Dims() []int { return t.dims[:len(t.dims):len(t.dims)] }

// Rank returns the number of axes.
func (t *Tensor) Rank() int { return len(t.dims) }

// Len returns the number of elements.
func (t *Tensor) Len() int { return t.len }

// Pointer returns the address of the first element. It may be nil if there is none.
func (t *Tensor) Pointer() unsafe.Pointer { return t.data }

// Bytes returns a view of the elements' memory, or nil for strings.
func (t *Tensor) Bytes() []byte {
	if t.dtype == String {
		return nil
	}
	return elems[byte](t.data, t.len*t.dtype.Size())
}

// String gives the dtype and dims, such as "float32[1 63]".
func (t *Tensor) String() string {
	if t == nil {
		return "nil"
	}
	return fmt.Sprintf("%v%v", t.dtype, t.dims)
}

// Clone returns a copy that shares no memory with t.
func (t *Tensor) Clone() *Tensor {
	if t == nil {
		return nil
	}
	c := new(Tensor)
	c.CopyFrom(t)
	return c
}

// Reshape returns a view of the same elements with other dims. If they do not
// fit, the view carries the fault.
func (t *Tensor) Reshape(dims ...int) *Tensor {
	if t.err != nil {
		return t.Clone()
	}
	return view(t.dtype, t.data, t.len, dims)
}

// Equal reports whether t and u have the same dtype, dims and bits.
func (t *Tensor) Equal(u *Tensor) bool {
	switch {
	case t == nil || u == nil:
		return t == u
	case t.dtype != u.dtype || t.len != u.len || !slices.Equal(t.dims, u.dims):
		return false
	case t.dtype == String:
		return slices.Equal(elems[string](t.data, t.len), elems[string](u.data, u.len))
	}
	return bytes.Equal(t.Bytes(), u.Bytes())
}

// Resize gives t a new dtype and dims, and leaves its contents unspecified. It
// allocates only if t's storage does not suffice; the storage of a tensor from
// [Of] ends at the length of its slice.
func (t *Tensor) Resize(dtype DType, dims ...int) {
	// The collector knows whether memory holds pointers, so strings and numbers never share it.
	if (dtype == String) != (t.dtype == String) {
		t.data, t.capacity = nil, 0
	}
	t.describe(dtype, dims)
	size := t.len * dtype.Size()
	if size == 0 || size <= t.capacity && uintptr(t.data)&uintptr(min(dtype.Size(), 8)-1) == 0 {
		return
	}
	t.capacity = size
	if dtype == String {
		t.data = unsafe.Pointer(&make([]string, t.len)[0])
		return
	}
	if size < alignFrom {
		t.data = unsafe.Pointer(&make([]uint64, (size+7)/8)[0])
		return
	}
	p := unsafe.Pointer(&make([]byte, size+cacheLine-1)[0])
	t.data = unsafe.Add(p, -uintptr(p)&(cacheLine-1))
}

// Capacity returns the bytes of storage that [Tensor.Resize] may use without allocating.
func (t *Tensor) Capacity() int { return t.capacity }

// CopyFrom resizes t to match src, and copies src's elements.
func (t *Tensor) CopyFrom(src *Tensor) {
	if src.err != nil || src.dtype == Undefined {
		*t = Tensor{dtype: src.dtype, dims: slices.Clone(src.dims), err: src.err}
		return
	}
	from := src.data
	t.Resize(src.dtype, src.dims...)
	move(t.dtype, t.data, from, t.len)
}

// move copies n elements.
func move(dtype DType, dst, src unsafe.Pointer, n int) {
	if dtype == String {
		copy(elems[string](dst, n), elems[string](src, n))
		return
	}
	copy(elems[byte](dst, n*dtype.Size()), elems[byte](src, n*dtype.Size()))
}

// Ints returns a copy of the elements of an integer, bool or float tensor.
// Fractions are dropped, NaN gives 0, and values out of range give the nearest
// int. For other dtypes it returns nil.
func (t *Tensor) Ints() []int {
	if !t.dtype.isReal() {
		return nil
	}
	ints := make([]int, t.len)
	if t.dtype.IsFloat() {
		for i, x := range t.Floats() {
			ints[i] = int(min(max(truncate(x), math.MinInt), math.MaxInt))
		}
		return ints
	}
	wide := make([]int64, t.len)
	loadInts(wide, t.dtype, t.data)
	for i, x := range wide {
		if x < 0 && t.dtype == Uint64 {
			x = math.MaxInt64
		}
		ints[i] = int(min(max(x, math.MinInt), math.MaxInt))
	}
	return ints
}

// Floats returns a copy of the elements of an integer, bool or float tensor.
// For other dtypes it returns nil.
func (t *Tensor) Floats() []float64 {
	if !t.dtype.isReal() {
		return nil
	}
	floats := make([]float64, t.len)
	castReals(Float64, t.dtype, CastMode{}, unsafe.Pointer(unsafe.SliceData(floats)), t.data, t.len)
	return floats
}
