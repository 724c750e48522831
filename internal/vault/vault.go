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
)

const (
	cacheLine = 64
	hugePage  = 2 << 20
	// heapBytes is how much a vault takes from the Go heap, so that a small model wastes no huge page.
	heapBytes = 1 << 20
	// slabBytes of addresses are reserved at a time. Pages that are never touched cost nothing.
	slabBytes = 64 << 20
)

// Vault hands out memory that lasts until [Vault.Free], or until the vault
// itself is unreachable: holding the memory does not keep it. The zero value is
// ready, and a nil vault takes all from the Go heap.
type Vault struct {
	mutex   sync.Mutex
	onHeap  int
	rest    []byte
	slabs   [][]byte
	cleanup []runtime.Cleanup
}

// Allocate returns size zero bytes, aligned to a cache line, which must never hold a pointer.
func (v *Vault) Allocate(size int) []byte {
	if v != nil {
		v.mutex.Lock()
		defer v.mutex.Unlock()
		if v.onHeap+size > heapBytes {
			if block := v.carve(size); block != nil {
				return block
			}
		}
		v.onHeap += size
	}
	return aligned(make([]byte, size+cacheLine), cacheLine)[:size:size]
}

func (v *Vault) carve(size int) []byte {
	// The spare line lets a kernel read a whole vector at the end of a block.
	padded := (size+cacheLine-1)&^(cacheLine-1) + cacheLine
	from := &v.rest
	if padded > len(v.rest) {
		slab := reserve(max(padded, slabBytes) + hugePage)
		if slab == nil {
			return nil
		}
		v.slabs, v.cleanup = append(v.slabs, slab), append(v.cleanup, runtime.AddCleanup(v, release, slab))
		if fresh := aligned(slab, hugePage); len(fresh)-padded < len(v.rest) {
			from = &fresh
		} else {
			v.rest = fresh
		}
	}
	block := (*from)[:size:size]
	*from = (*from)[padded:]
	return block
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
	v.onHeap, v.rest, v.slabs, v.cleanup = 0, nil, nil, nil
}
