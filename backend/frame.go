package backend

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/tensor"
)

// Frame gives a step the memory of one run. Nothing that it returns may be
// kept after the step, and inputs must not be written.
type Frame struct {
	state FrameState
	body  Body
}

func (f *Frame) cell(slots []int32, i int) *Cell {
	if i >= len(slots) {
		return &f.state.Cells[0]
	}
	return &f.state.Cells[slots[i]]
}

// In returns the elements of input i, or nil if it is absent. Memory that holds
// no strings may be read as any other type: [Any] gives its bytes.
func In[T Elem](f *Frame, i int) []T { return elements[T](f.cell(f.state.In, i)) }

// Out returns the elements of output i, or nil if nobody wants it.
func Out[T Elem](f *Frame, i int) []T { return elements[T](f.cell(f.state.Out, i)) }

func elements[T Elem](c *Cell) []T {
	var elem T
	count := c.Bytes / int(unsafe.Sizeof(elem))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(c.Data), count)
}

// InDims returns the dims of input i.
func (f *Frame) InDims(i int) []int { return f.cell(f.state.In, i).Dims }

// OutDims returns the dims of output i.
func (f *Frame) OutDims(i int) []int { return f.cell(f.state.Out, i).Dims }

// Allocate makes room for an output whose dims depend on data, which [Out] then
// returns. If nobody wants the output, it does nothing.
func (f *Frame) Allocate(i int, dims ...int) error {
	if i >= len(f.state.Out) || f.state.Out[i] == 0 {
		return nil
	}
	if err := f.state.Limit.CheckTensor(f.state.OutTypes[i], dims); err != nil {
		return err
	}
	return f.cell(f.state.Out, i).Allocate(f.state.OutTypes[i], dims)
}

// Value returns input i, or nil if it is absent. A container and what it holds
// are never changed, and may be put in an output; a tensor is a view, to be
// cloned for that. It allocates.
func (f *Frame) Value(i int) tensor.Value {
	if i >= len(f.state.In) || f.state.In[i] == 0 {
		return nil
	}
	v := f.cell(f.state.In, i).Get()
	if s, ok := v.(tensor.Sequence); ok {
		s.Items = slices.Clip(s.Items) // what follows them may be a longer sequence's
		return s
	}
	return v
}

// SetValue makes v output i, which is a container, or a tensor whose dims Infer
// leaves unknown. Nothing may change v afterwards.
func (f *Frame) SetValue(i int, v tensor.Value) {
	if i < len(f.state.Out) && f.state.Out[i] != 0 {
		f.cell(f.state.Out, i).Point(v)
	}
}

// Seed returns a new seed on each call, from a series that the model's own seed decides.
func (f *Frame) Seed() uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return f.state.Seeds.Add(goldenRatio)
}

// Cancelled reports whether the run should stop. A long step may then return nil at once.
func (f *Frame) Cancelled() bool { return f.state.Team.Cancelled() }

// Uncancelled runs a step to its end even if the run is cancelled meanwhile, for work that must not be left half done.
func (f *Frame) Uncancelled(step Step) error {
	done := f.state.Team.Done
	f.state.Team.Done = nil
	defer func() { f.state.Team.Done = done }()
	return step(f)
}

// CheckMemory refuses memory that the step is about to take from the Go heap, such as that of strings, if it would pass a limit.
func (f *Frame) CheckMemory(what string, bytes int64) error {
	return f.state.Limit.CheckValue(what, bytes)
}

// Body does items lo to hi of a loop. No two calls at one time have the same worker number.
type Body func(f *Frame, worker, lo, hi int)

// Parallel runs body on items 0 to count in chunks of about grain, on as many
// threads as are free. Loops do not nest. A body that is made in Bind costs no allocation here.
func (f *Frame) Parallel(count, grain int, body Body) {
	f.body = body
	f.state.Team.Loop(count, grain, (*frameLoop)(f))
}

type frameLoop Frame

func (l *frameLoop) Run(worker, lo, hi int) { l.body((*Frame)(l), worker, lo, hi) }

// Grain returns how many items are worth handing to another thread, if each
// takes about the given number of nanoseconds.
func Grain(nanoseconds float64) int {
	const worthSharing = 3000
	return int(worthSharing/max(nanoseconds, 1.0/64)) + 1
}

// Split returns a step that is one parallel loop over items that each take
// about the given number of nanoseconds.
//
//go:noinline
func Split(count int, nanoseconds float64, body Body) Step {
	grain := Grain(nanoseconds)
	if count <= grain {
		return func(f *Frame) error {
			body(f, 0, 0, count)
			return nil
		}
	}
	return func(f *Frame) error {
		f.Parallel(count, grain, body)
		return nil
	}
}
