package backend

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Node is what a kernel is loaded or bound for. It must not be kept.
type Node struct {
	// In and Out have an entry for each parameter. An output that nobody wants
	// is absent, except that the first is always present.
	In, Out []operator.Info

	config      NodeConfig
	requests    Requests
	workerBytes int // of each worker's own memory, that are taken
}

// Threads returns the most workers that a loop will have. Results must not depend on it.
func (n *Node) Threads() int { return max(n.config.Threads, 1) }

// Precision returns the narrowest dtype to which the user lets a product round its float32 operands. Sums stay float32.
// In Load, it is also bfloat16 for a node that was widened from that.
func (n *Node) Precision() tensor.DType { return cmp.Or(n.config.Precision, tensor.Float32) }

// Release says, in Load, that the kernel has its own copy of these constant
// inputs. Bind then gets their dims alone, and steps must not read them.
// On a device it does nothing: a rewrite gives weights another form there.
func (n *Node) Release(inputs ...int) { n.requests.Released = append(n.requests.Released, inputs...) }

// Unpacks says, in Load, that unpack can write a constant input's bytes again from the kernel's own copy,
// for as long as the model is open. A model that may need a second plan then keeps no other copy of them.
func (n *Node) Unpacks(input int, unpack func(into []byte)) {
	n.requests.Unpackers = append(n.requests.Unpackers, Unpacker{In: input, Unpack: unpack})
}

// View says, in Bind, that an output is the memory of an input from the given
// element on. The step, which may be nil, does not write it.
func (n *Node) View(out, in, offset int) {
	n.requests.Views = append(n.requests.Views, Alias{Out: out, In: in, Offset: offset * n.In[in].DType.Size()})
}

// InPlace says, in Bind, that the step also works if an output has the memory
// of an input. It gets it if the sizes are equal and nothing else needs the input.
func (n *Node) InPlace(out, in int) {
	n.requests.InPlace = append(n.requests.InPlace, Alias{Out: out, In: in})
}

// Part says, in Bind, that the step copies an input, whole, to an output from the given element on,
// and also works if it is there already. The scheduler may then have the input computed in that place.
func (n *Node) Part(out, in, offset int) {
	n.requests.Parts = append(n.requests.Parts, Alias{Out: out, In: in, Offset: offset * n.In[in].DType.Size()})
}

// AnyLength says, in Bind, that the step also works if an input is shorter along an axis, though not empty: it takes
// that dim, and those of the outputs that follow from it, from its frame. A cache then grows with no new binding of the step.
func (n *Node) AnyLength(in, axis int) {
	n.requests.AnyLength = append(n.requests.AnyLength, InputAxis{in, axis})
}

// AnyContents is [Node.AnyLength] for the elements of inputs that decide dims, if they make no output longer.
func (n *Node) AnyContents(inputs ...int) {
	n.requests.AnyContents = append(n.requests.AnyContents, inputs...)
}

// Parallel shares out work in Load, calling body on parts of 0 to count.
func (n *Node) Parallel(count int, body func(lo, hi int)) {
	team := pool.Team{Threads: n.Threads()}
	team.Loop(count, count/(8*n.Threads()), spanFunc(body))
}

type spanFunc func(lo, hi int)

func (body spanFunc) Run(_, lo, hi int) { body(lo, hi) }

// ScratchElem admits the types that scratch memory may hold.
type ScratchElem interface {
	~bool | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64 |
		~complex64 | ~complex128
}

// NewWeights returns count zeros, aligned to 64 bytes, for what a kernel keeps
// from Load. They count towards the limit on weights, may lie outside the Go heap, and last as long as the plan.
func NewWeights[T ScratchElem](n *Node, count int) []T {
	var elem T
	allocate := n.config.Weights
	if allocate == nil {
		allocate = memory.OnHeap
	}
	data := allocate(count * int(unsafe.Sizeof(elem)))
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), count)
}

// Reserve says, in Load, that the kernel keeps about so many bytes that are not
// from [NewWeights], such as a map. They count towards the limit on weights.
func (n *Node) Reserve(bytes int) { n.requests.Reserved += int64(max(bytes, 0)) }

// CheckMemory refuses, in Bind, memory that the kernel is about to take for tables, if it would pass a limit.
func (n *Node) CheckMemory(what string, bytes int64) error { return n.config.Limit.Check(what, bytes) }

// Scratch is memory that a step may use while it runs. It is aligned to 64
// bytes, and starts with whatever an earlier step left.
type Scratch[T ScratchElem] struct{ offset, stride, count int }

// NewScratch reserves count elements, in Bind.
func NewScratch[T ScratchElem](n *Node, count int) Scratch[T] { return reserve[T](n, count, 1) }

// Of returns the memory.
func (s Scratch[T]) Of(f *Frame) []T { return s.part(f, 0) }

// WorkerScratch is [Scratch] of which each worker has its own, for the length of one loop.
type WorkerScratch[T ScratchElem] struct {
	inRun Scratch[T]
	// If it fits there, workers other than 0 have theirs in their own memory, at this offset. Otherwise it is negative.
	// With a run in flight for each core, a part for each worker in each run would grow with the square of the cores.
	inWorker int
}

// NewWorkerScratch reserves count elements for each worker, in Bind.
func NewWorkerScratch[T ScratchElem](n *Node, count int) WorkerScratch[T] {
	var elem T
	if count > (pool.ScratchSize-n.workerBytes)/int(unsafe.Sizeof(elem)) {
		return WorkerScratch[T]{inRun: reserve[T](n, count, n.Threads()), inWorker: -1}
	}
	s := WorkerScratch[T]{inRun: reserve[T](n, count, 1), inWorker: n.workerBytes}
	n.workerBytes += s.inRun.stride
	return s
}

// Of returns the memory of the worker that calls it. Outside a loop, the step is worker 0.
func (s WorkerScratch[T]) Of(f *Frame, worker int) []T {
	if worker == 0 || s.inWorker < 0 || s.inRun.count == 0 {
		return s.inRun.part(f, worker)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&f.state.Team.Scratch(worker)[s.inWorker])), s.inRun.count)
}

func reserve[T ScratchElem](n *Node, count, parts int) Scratch[T] {
	const align = 64
	var elem T
	if bytes := float64(count)*float64(unsafe.Sizeof(elem))*float64(parts) + float64(n.requests.Scratch); count < 0 || bytes > math.MaxInt/2 {
		n.requests.Scratch = math.MaxInt/2 + 1 // which the scheduler refuses
		return Scratch[T]{}
	}
	s := Scratch[T]{offset: n.requests.Scratch, stride: (count*int(unsafe.Sizeof(elem)) + align - 1) &^ (align - 1), count: count}
	n.requests.Scratch += s.stride * parts
	return s
}

func (s Scratch[T]) part(f *Frame, index int) []T {
	if s.count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(f.state.Scratch, s.offset+index*s.stride)), s.count)
}
