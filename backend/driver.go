package backend

import "errors"

// Driver is what a backend with memory of its own implements; [NewDevice] makes
// a [Device] of it. The device checks every span first, and makes one call at a
// time, from any goroutine. Calls take effect in the order in which they are made.
//
// Further abilities are told by optional interfaces, such as [Recorder] and [Streamer].
type Driver interface {
	// Describe says what the device is.
	Describe() DeviceInfo

	// Allocate returns the driver's handle to size bytes, which [Buffer.Handle] then
	// gives. The size is not 0. If there is no room, the error wraps [ErrDeviceMemory].
	Allocate(size int) (handle any, err error)
	// Free gives memory back. No work is in flight.
	Free(handle any)

	// Write copies to the device, and does not keep from.
	Write(to Span, from []byte) error
	// Read copies from the device, and returns when to is filled.
	Read(to []byte, from Span) error
	// Copy copies between spans of one size that do not overlap. It need not wait.
	Copy(to, from Span) error

	// Launch starts work, and need not wait for it.
	Launch(work Work) error
	// Sync waits for all that has been started, and reports its failure.
	Sync() error

	// Close lets go of the device. No buffer and no recording is left.
	Close() error
}

// Recorder is a [Driver] that can start a list of work faster than by launching each piece.
type Recorder interface {
	// Record prepares work without doing it. Piece i must follow the pieces after[i], which
	// come before it in the list; any others may run beside it.
	Record(work []Work, after [][]int) (Replayer, error)
}

// Replayer is the work that a [Recorder] has prepared.
type Replayer interface {
	// Replay starts the work, as one [Driver.Launch].
	Replay() error
	// Free lets go of it. It is not in flight.
	Free()
}

// Updater is a [Recorder] that can change pieces of recorded work for less than launching them.
// Its tasks are comparable, as pointers are.
type Updater interface {
	Recorder
	// Update puts work[i] in the place of piece i, for each i that has changed, in the replays that follow.
	// The pieces were recorded in order. If it fails, r is only freed.
	Update(r Replayer, work []Work, changed []int) error
}

// Streamer is a [Driver] with more queues than its own, so that runs overlap on the device.
//
// Each queue still gets one call at a time, but calls of different queues, and the driver's other
// methods, may come at once. When something is freed, only the work that uses it has been waited for.
type Streamer interface {
	// NewStream returns a queue whose work need not wait for that of any other.
	NewStream() (Stream, error)
}

// Stream is a queue of a [Streamer]. Its methods are as the [Driver]'s.
type Stream interface {
	Write(to Span, from []byte) error
	// StartRead copies from the device. It need not fill to until Sync returns.
	StartRead(to []byte, from Span) error
	Copy(to, from Span) error
	Launch(work Work) error
	// Replay starts what the driver has recorded.
	Replay(r Replayer) error
	Sync() error
	// Close lets go of the stream. No work is in flight.
	Close() error
}

// DeviceInfo describes a device.
type DeviceInfo struct {
	Name          string
	Memory        int64 // in bytes
	LargestBuffer int64 // in bytes; 0 if only Memory limits a buffer
	// WidensFloat16 says that float16 only saves memory there. From a layer of float16 weights
	// on, steps then pass float32 to each other, as on the CPU, and so round less often.
	WidensFloat16 bool
}

// ErrDeviceMemory is wrapped by the error of an allocation that a device or its budget has no room for.
var ErrDeviceMemory = errors.New("out of device memory")

// ErrDeviceLost is wrapped by the error of a device that a fault has broken, and of every
// later use. What lay on it is gone. With CUDA, only a new process can use the GPU again.
var ErrDeviceLost = errors.New("the device is lost")

// Span is a range of bytes in a buffer. The zero Span stands for an absent or empty value.
type Span struct {
	Buffer       *Buffer
	Offset, Size int
}

// Part returns size bytes of s, from offset on. It panics if they are not all in s.
func (s Span) Part(offset, size int) Span {
	if offset < 0 || size < 0 || size > s.Size-offset {
		panic("backend: the part is outside the span")
	}
	return Span{s.Buffer, s.Offset + offset, size}
}

func (s Span) overlaps(t Span) bool {
	return s.Buffer == t.Buffer && max(s.Offset, t.Offset) < min(s.Offset+s.Size, t.Offset+t.Size)
}

// Work is a computation on a device. It touches no memory but its spans.
type Work struct {
	// Task says what to compute, in a form that only the backend's driver knows. It is not changed after it is launched.
	Task any
	// Reads is only read. Writes may be read as well.
	Reads, Writes []Span
}
