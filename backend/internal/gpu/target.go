// Package gpu holds the kernels and host logic that the OpenCL and CUDA backends share.
//
// A backend implements [Target] and a [backend.Driver] that launches a [Task].
// The sources are in the C that both dialects accept after a short prelude.
package gpu

// Target is a device for which programs can be made. Its methods may be called from many goroutines at once.
type Target interface {
	// Traits says which kernels suit the device.
	Traits() Traits
	// Function returns the driver's handle to one of a program's entries. It is called in
	// every Bind, so it builds or loads each program once, and remembers it by its name.
	Function(p *Program, entry string) (any, error)
}

// Traits is what kernels need to know of a device.
type Traits struct {
	CPULike     bool // it has few, wide cores, and its local memory is ordinary memory
	MaxGroup    int  // work-items
	LocalMemory int  // bytes for a group
	VectorWidth int  // the floats in a register, if it is CPU-like
	Units       int  // cores or multiprocessors
	TensorCores bool // it takes CUDA, of compute capability 7.5 or more
}

// Task is the [backend.Work.Task] of every kernel: a function over a grid of one dimension.
//
// The function's arguments are the work's Reads, then its Writes, then Params.
// In OpenCL a span is two arguments, its buffer and its offset in bytes as a
// ulong; in CUDA it is one, the address of its first byte. The zero span is a null
// buffer or address. Local memory is static. Work holds a *Task.
type Task struct {
	Function any    // from [Target.Function]
	Groups   int    // how many groups there are: 1 to 2³¹-1
	Group    int    // the work-items in each: always the [Program.Group] of the function
	Params   []byte // a struct of 32-bit fields, passed by value; never empty
}

// Budget returns the part of a device's memory that buffers may plan on. A driver rounds them up, and takes
// room for code and for the display, so a model that was placed to fill all of it would fail to load.
func Budget(memory int64) int64 { return memory - memory/8 }
