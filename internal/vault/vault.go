// Package vault holds weights and arenas outside the Go heap.
//
// There they do not raise the collector's target, which would let a service's
// garbage grow by the size of its models, and they can have huge pages, which
// are quicker to fill and to stream through.
package vault

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/pool"
)

const (
	cacheLine = 64
	hugePage  = 2 << 20
	// heapBytes is how much a vault takes from the Go heap, so that a small model wastes no huge page.
	heapBytes = 1 << 20
	// slabBytes of addresses are reserved at a time. Pages that are never touched cost nothing.
	slabBytes = 256 << 20
	// maxAhead bounds the huge pages that are touched and may never be used.
	maxAhead = 4
)

// Vault hands out memory that lasts until [Vault.Free], or until the vault
// itself is unreachable: holding the memory does not keep it. The zero value is
// ready, and a nil vault takes all from the Go heap.
type Vault struct {
	// Threads, if more than 1, touch new pages ahead of their use, each its own.
	// Threads that fill one block together would each clear the same huge page.
	Threads int
	// OnHeap takes all from the Go heap, where memory lasts for as long as it is held.
	OnHeap bool

	mutex   sync.Mutex
	size    int64
	onHeap  int
	rest    []byte
	touched int // bytes at the start of rest
	slabs   [][]byte
	cleanup []runtime.Cleanup
}

// Lender gives all memory in place of the vaults. Only tests set it, to fence the memory with pages that fault.
var Lender func(size int) []byte

// Allocate returns size zero bytes, aligned to a cache line, which must never hold a pointer.
func (v *Vault) Allocate(size int) []byte {
	if v != nil {
		v.mutex.Lock()
		defer v.mutex.Unlock()
		v.size += int64(size)
	}
	if Lender != nil {
		return Lender((size+cacheLine-1)&^(cacheLine-1) + cacheLine)[:size:size]
	}
	if v != nil {
		if v.onHeap+size > heapBytes && !v.OnHeap {
			if block := v.carve(size); block != nil {
				return block
			}
		}
		v.onHeap += size
	}
	return aligned(make([]byte, size+cacheLine), cacheLine)[:size:size]
}

// Size returns the bytes that have been handed out.
func (v *Vault) Size() int64 {
	if v == nil {
		return 0
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return v.size
}

func (v *Vault) carve(size int) []byte {
	// The spare line lets a kernel read a whole vector at the end of a block.
	padded := (size+cacheLine-1)&^(cacheLine-1) + cacheLine
	if padded > len(v.rest) {
		slab := reserve(max(padded, slabBytes) + hugePage)
		if slab == nil {
			return nil
		}
		v.slabs, v.cleanup = append(v.slabs, slab), append(v.cleanup, runtime.AddCleanup(v, release, slab))
		fresh := aligned(slab, hugePage)
		if len(fresh)-padded < len(v.rest) {
			v.touch(fresh[:size])
			return fresh[:size:size]
		}
		v.rest, v.touched = fresh, 0
	}
	if padded > v.touched {
		batch := min(max(v.Threads, 1), maxAhead) * hugePage
		end := min(v.touched+(padded-v.touched+batch-1)/batch*batch, len(v.rest))
		v.touch(v.rest[v.touched:end])
		v.touched = end
	}
	block := v.rest[:size:size]
	v.rest, v.touched = v.rest[padded:], v.touched-padded
	return block
}

// hugePages is memory that starts at a huge page.
type hugePages []byte

func (p hugePages) Run(_, lo, hi int) {
	for page := lo; page < hi; page++ {
		p[page*hugePage] = 0
	}
}

func (v *Vault) touch(pages hugePages) {
	if v.Threads > 1 {
		team := pool.Team{Threads: v.Threads}
		team.Loop((len(pages)+hugePage-1)/hugePage, 1, pages)
	}
}

func aligned(data []byte, to uintptr) []byte {
	return data[-uintptr(unsafe.Pointer(unsafe.SliceData(data)))&(to-1):]
}

// Free gives back all the memory, none of which may be in use. The vault can then be used again.
func (v *Vault) Free() {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for i, slab := range v.slabs {
		v.cleanup[i].Stop()
		release(slab)
	}
	v.size, v.onHeap, v.touched, v.rest, v.slabs, v.cleanup = 0, 0, 0, nil, nil, nil
}
