package cl

import (
	"errors"
	"strings"
	"unsafe"
)

var (
	getPlatformInfo = declare("clGetPlatformInfo", 1)
	getDeviceIDs    = declare("clGetDeviceIDs", 2)
	getDeviceInfo   = declare("clGetDeviceInfo", 3)
	createContext   = declare("clCreateContext", 4)
	releaseContext  = declare("clReleaseContext", 7)
)

// The objects that describe the machine.
type (
	// Platform is a cl_platform_id.
	Platform uintptr
	// Device is a cl_device_id.
	Device uintptr
	// Context is a cl_context.
	Context uintptr
)

// Property names something that an object can be asked for.
type Property uintptr

// The properties of platforms and devices.
const (
	PlatformVersion Property = 0x0901
	PlatformName    Property = 0x0902
	PlatformVendor  Property = 0x0903

	DeviceType          Property = 0x1000
	DeviceUnits         Property = 0x1002
	DeviceMaxGroup      Property = 0x1004
	DeviceMaxSides      Property = 0x1005
	DeviceLargestBuffer Property = 0x1010
	DeviceFloatModes    Property = 0x101B
	DeviceMemory        Property = 0x101F
	DeviceLocalMemory   Property = 0x1023
	DeviceLittleEndian  Property = 0x1026
	DeviceQueueModes    Property = 0x102A
	DeviceName          Property = 0x102B
	DeviceVendor        Property = 0x102C
	DeviceDriver        Property = 0x102D
	DeviceProfile       Property = 0x102E
	DeviceVersion       Property = 0x102F
	DeviceExtensions    Property = 0x1030
	DeviceUnifiedMemory Property = 0x1035
	DeviceFloatWidth    Property = 0x103A
)

// The bits of [DeviceType], [DeviceQueueModes] and [DeviceFloatModes].
const (
	TypeCPU = 1 << 1
	TypeGPU = 1 << 2

	OutOfOrder = 1 << 0

	InfinityAndNaN  = 1 << 1
	RoundToNearest  = 1 << 2
	RoundedDivision = 1 << 7
)

// Devices lists the platform's devices.
func (p Platform) Devices() ([]Device, error) {
	const allTypes = 0xFFFFFFFF
	defer keepSignals()()
	return list[Device](deviceNotFound, func(room int, into, count unsafe.Pointer) error {
		return getDeviceIDs.do(uintptr(p), allTypes, uintptr(room), uintptr(into), uintptr(count))
	})
}

// list asks how many objects there are, and then for them. The status none means that there are none.
func list[T ~uintptr](none error, get func(room int, into, count unsafe.Pointer) error) ([]T, error) {
	var count uint32
	if err := get(0, nil, unsafe.Pointer(&count)); errors.Is(err, none) || err == nil && count == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	objects := make([]T, count)
	return objects, get(len(objects), unsafe.Pointer(&objects[0]), nil)
}

// Answer is the value of a property.
type Answer []byte

// Text reads a string, which ends at its first zero.
func (a Answer) Text() string {
	text, _, _ := strings.Cut(string(a), "\x00")
	return strings.TrimSpace(text)
}

// Number reads an unsigned integer of any size. Every supported system is little-endian.
func (a Answer) Number() (n int64) {
	for i, b := range a {
		n |= int64(b) << (8 * i)
	}
	return n
}

// FirstSize reads the first of a list of size_t.
func (a Answer) FirstSize() int64 { return a[:min(len(a), int(unsafe.Sizeof(uintptr(0))))].Number() }

// ask calls one of the clGet*Info functions, whose last arguments are all alike.
func ask(f *function, args ...uintptr) (Answer, error) {
	var size uintptr
	if err := f.fill(args, 0, 0, uintptr(unsafe.Pointer(&size))); err != nil || size == 0 {
		return nil, err
	}
	answer := make(Answer, size)
	return answer, f.fill(args, size, uintptr(unsafe.Pointer(&answer[0])), 0)
}

//go:uintptrescapes
func (f *function) fill(args []uintptr, room, into, size uintptr) error {
	return f.do(append(args, room, into, size)...)
}

// Ask returns a property.
func (p Platform) Ask(what Property) (Answer, error) {
	return ask(getPlatformInfo, uintptr(p), uintptr(what))
}

// Ask returns a property.
func (d Device) Ask(what Property) (Answer, error) {
	return ask(getDeviceInfo, uintptr(d), uintptr(what))
}

// NewContext returns a context of one device.
func NewContext(p Platform, d Device) (Context, error) {
	const contextPlatform = 0x1084
	defer keepSignals()()
	properties := [...]uintptr{contextPlatform, uintptr(p), 0}
	c, err := createContext.of(uintptr(p)).create(uintptr(unsafe.Pointer(&properties)), 1, uintptr(unsafe.Pointer(&d)), 0, 0)
	return Context(c), err
}

// Release lets go of the context.
func (c Context) Release() { releaseContext.release(uintptr(c)) }

// release drops the status: it can only say that the object is not one, and nothing could be done then.
func (f *function) release(object uintptr) {
	if object != 0 {
		_ = f.do(object)
	}
}
