//go:build cuda

package libcuda

/*
#cgo linux LDFLAGS: -L/usr/local/cuda/lib64/stubs -L/opt/cuda/lib64/stubs
*/
import "C"

import (
	"reflect"
	"unsafe"

	"gorgonia.org/cu"
)

// binding calls through gorgonia.org/cu, and leaves to [loaded] what that lacks: pinned memory,
// arguments above 8 bytes, function attributes, tensor maps and launching a graph. It also leaves loading
// a module, since the package would cut a cubin at its first zero byte, and popping the context, which would allocate.
type binding struct{ loaded }

// recast converts between a handle and the struct in which gorgonia.org/cu hides it.
func recast[To, From any](handle From) (to To) {
	if unsafe.Sizeof(to) != unsafe.Sizeof(handle) {
		panic("libcuda: a handle of gorgonia.org/cu is not one word")
	}
	return *(*To)(unsafe.Pointer(&handle))
}

// check makes a [Result] of the package's own type for one, which it does not export.
func check(err error) error {
	if value := reflect.ValueOf(err); err != nil && value.CanInt() {
		return Result(value.Int())
	}
	return err
}

func (binding) DeviceCount() (int, error) {
	count, err := cu.NumDevices()
	return count, check(err)
}

func (binding) DeviceName(device int) (string, error) {
	name, err := cu.Device(handleOf(device)).Name()
	return name, check(err)
}

func (binding) DeviceMemory(device int) (int64, error) {
	size, err := cu.Device(handleOf(device)).TotalMem()
	return size, check(err)
}

func (binding) DeviceAttribute(device int, which Attribute) (int, error) {
	value, err := cu.Device(handleOf(device)).Attribute(cu.DeviceAttribute(which))
	return value, check(err)
}

func (binding) RetainContext(device int) (Context, error) {
	c, err := cu.Device(handleOf(device)).RetainPrimaryCtx()
	return recast[Context](c), check(err)
}

func (binding) ReleaseContext(device int) error {
	return check(cu.Device(handleOf(device)).ReleasePrimaryCtx())
}

func (binding) PushContext(c Context) error { return check(cu.PushCurrentCtx(recast[cu.CUContext](c))) }

func (binding) AvailableMemory() (int64, error) {
	free, _, err := cu.MemInfo()
	return free, check(err)
}

func (binding) Allocate(size int) (Address, error) {
	a, err := cu.MemAlloc(int64(size))
	return Address(a), check(err)
}

func (binding) Free(a Address) error { return check(cu.MemFree(cu.DevicePtr(a))) }

func (binding) NewStream() (Stream, error) {
	s, err := cu.MakeStream(cu.NonBlocking)
	return recast[Stream](s), check(err)
}

func (binding) DestroyStream(s Stream) error {
	stream := recast[cu.Stream](s)
	return check(stream.Destroy())
}

func (binding) SyncStream(s Stream) error { return check(recast[cu.Stream](s).Synchronize()) }

func (binding) NewEvent(sleep bool) (Event, error) {
	e, err := cu.MakeEvent(cu.EventFlags(eventFlags(sleep)))
	return recast[Event](e), check(err)
}

func (binding) DestroyEvent(e Event) error {
	event := recast[cu.Event](e)
	return check(cu.DestroyEvent(&event))
}

func (binding) RecordEvent(e Event, s Stream) error {
	return check(recast[cu.Event](e).Record(recast[cu.Stream](s)))
}

func (binding) SyncEvent(e Event) error { return check(recast[cu.Event](e).Synchronize()) }

func (binding) Copy(to, from Address, size int, on Stream) error {
	return check(cu.MemcpyDtoDAsync(cu.DevicePtr(to), cu.DevicePtr(from), int64(size), recast[cu.Stream](on)))
}

func (binding) UnloadModule(m Module) error { return check(recast[cu.Module](m).Unload()) }

func (binding) Function(m Module, name string) (Function, error) {
	f, err := recast[cu.Module](m).Function(name)
	return recast[Function](f), check(err)
}
