package backend

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// DeviceTensor is a tensor that stays on a device between runs. It may be an input
// of a run, an output for RunInto to resize and fill, or both at once. Its owner frees it.
type DeviceTensor struct {
	tensor.Foreign

	device *Device
	buffer *Buffer
	dtype  tensor.DType
	dims   []int
	size   int
}

// NewTensor returns a tensor with no dtype and no memory, to be given to a run as an output.
func (d *Device) NewTensor() *DeviceTensor { return &DeviceTensor{device: d} }

// Upload returns a copy of t on the device.
func (d *Device) Upload(t *tensor.Tensor) (*DeviceTensor, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	copied := d.NewTensor()
	err := copied.Resize(t.DType(), t.Dims()...)
	if err == nil {
		err = d.Write(copied.Span(), t.Bytes())
	}
	if err != nil {
		copied.Free()
		return nil, err
	}
	return copied, nil
}

// Resize gives t a dtype and dims. It keeps its memory if that is enough, but perhaps not its contents.
func (t *DeviceTensor) Resize(dtype tensor.DType, dims ...int) error {
	like := tensor.Wrap(dtype, nil, dims)
	if err := like.Err(); err != nil {
		return err
	}
	if dtype == tensor.String {
		return fmt.Errorf("%v cannot lie on a device, want numbers", like)
	}
	size := like.Len() * dtype.Size()
	if t.buffer == nil || size > t.buffer.size {
		room := size
		if t.buffer != nil {
			room += size / 8 // a decoder's cache grows on every run
		}
		t.buffer.Free()
		t.buffer = t.device.NewBuffer(room)
	}
	t.dtype, t.dims, t.size = dtype, like.Dims(), size
	return nil
}

// Download returns a copy of t on the host.
func (t *DeviceTensor) Download() (*tensor.Tensor, error) {
	copied := tensor.New(t.dtype, t.dims...)
	if err := copied.Err(); err != nil {
		return nil, fmt.Errorf("the tensor on the device holds nothing: %w", err)
	}
	if err := t.device.Read(copied.Bytes(), t.Span()); err != nil {
		return nil, err
	}
	return copied, nil
}

// Device returns the device that t lies on.
func (t *DeviceTensor) Device() *Device { return t.device }

// DType returns the type of the elements.
func (t *DeviceTensor) DType() tensor.DType { return t.dtype }

// Dims returns a copy of the dims.
func (t *DeviceTensor) Dims() []int { return slices.Clone(t.dims) }

// Span returns where the elements are.
func (t *DeviceTensor) Span() Span {
	if t.size == 0 {
		return Span{}
	}
	return Span{t.buffer, 0, t.size}
}

// Free gives the memory back, and leaves t as [Device.NewTensor] made it.
func (t *DeviceTensor) Free() {
	t.buffer.Free()
	*t = DeviceTensor{device: t.device}
}

// String gives the type and place, such as "float32[1 64] on a device".
func (t *DeviceTensor) String() string {
	if t == nil || t.dtype == tensor.Undefined {
		return "an empty tensor on a device"
	}
	return fmt.Sprintf("%v%v on a device", t.dtype, t.dims)
}
