package cl

import "unsafe"

var (
	createBuffer        = declare("clCreateBuffer", 14)
	releaseMemObject    = declare("clReleaseMemObject", 18)
	createCommandQueue  = declare("clCreateCommandQueue", 9)
	releaseCommandQueue = declare("clReleaseCommandQueue", 11)
	enqueueWriteBuffer  = declare("clEnqueueWriteBuffer", 49)
	enqueueReadBuffer   = declare("clEnqueueReadBuffer", 48)
	enqueueCopyBuffer   = declare("clEnqueueCopyBuffer", 50)
	enqueueKernel       = declare("clEnqueueNDRangeKernel", 59)
	enqueueMarker       = declare("clEnqueueMarkerWithWaitList", 105)
	enqueueBarrier      = declare("clEnqueueBarrierWithWaitList", 106)
	flush               = declare("clFlush", 46)
	finish              = declare("clFinish", 47)
	releaseEvent        = declare("clReleaseEvent", 44)
)

// The objects that hold data and work.
type (
	// Memory is a cl_mem.
	Memory uintptr
	// Queue is a cl_command_queue.
	Queue uintptr
	// Event is a cl_event.
	Event uintptr
)

const blocking = 1

// NewMemory returns a buffer, for which most drivers find room only when it is first used.
func (c Context) NewMemory(size int) (Memory, error) {
	const readWrite = 1
	m, err := createBuffer.create(uintptr(c), readWrite, uintptr(size), 0)
	return Memory(m), err
}

// Release lets go of the buffer.
func (m Memory) Release() { releaseMemObject.release(uintptr(m)) }

// NewQueue returns a queue whose mode is 0 or [OutOfOrder].
func (c Context) NewQueue(d Device, mode uintptr) (Queue, error) {
	q, err := createCommandQueue.create(uintptr(c), uintptr(d), mode)
	return Queue(q), err
}

// Release lets go of the queue.
func (q Queue) Release() { releaseCommandQueue.release(uintptr(q)) }

// Write returns when it no longer needs from, which is not empty.
func (q Queue) Write(to Memory, offset int, from []byte) error {
	return enqueueWriteBuffer.do(uintptr(q), uintptr(to), blocking, uintptr(offset), uintptr(len(from)), uintptr(unsafe.Pointer(&from[0])), 0, 0, 0)
}

// Read returns when to, which is not empty, is filled.
func (q Queue) Read(to []byte, from Memory, offset int) error {
	return enqueueReadBuffer.do(uintptr(q), uintptr(from), blocking, uintptr(offset), uintptr(len(to)), uintptr(unsafe.Pointer(&to[0])), 0, 0, 0)
}

// Copy starts a copy.
func (q Queue) Copy(to Memory, toOffset int, from Memory, fromOffset, size int) error {
	return enqueueCopyBuffer.do(uintptr(q), uintptr(from), uintptr(to), uintptr(fromOffset), uintptr(toOffset), uintptr(size), 0, 0, 0)
}

// Range is the work-items of a launch, and of each group. The driver chooses if Local is nil.
type Range struct{ Global, Local []int }

// Start launches a kernel with its present arguments, after some events or nil. It sets done, unless that is nil.
func (q Queue) Start(k Kernel, r Range, after []Event, done *Event) error {
	return enqueueKernel.do(uintptr(q), uintptr(k), uintptr(len(r.Global)), 0, uintptr(first(r.Global)), uintptr(first(r.Local)),
		uintptr(len(after)), uintptr(first(after)), uintptr(unsafe.Pointer(done)))
}

// first is nil for an empty list, as OpenCL demands.
func first[T any](list []T) unsafe.Pointer {
	if len(list) == 0 {
		return nil
	}
	return unsafe.Pointer(&list[0])
}

// Mark returns an event that follows all that is in the queue.
func (q Queue) Mark() (e Event, err error) {
	err = enqueueMarker.do(uintptr(q), 0, 0, uintptr(unsafe.Pointer(&e)))
	return e, err
}

// Await holds later commands back until the events.
func (q Queue) Await(events []Event) error {
	return enqueueBarrier.do(uintptr(q), uintptr(len(events)), uintptr(first(events)), 0)
}

// Flush hands the commands to the device.
func (q Queue) Flush() error { return flush.do(uintptr(q)) }

// Finish waits for the commands.
func (q Queue) Finish() error { return finish.do(uintptr(q)) }

// Release lets go of the event, which lasts as long as a command needs it.
func (e Event) Release() { releaseEvent.release(uintptr(e)) }
