// Package memory measures the machine's memory, maps files, and holds weights and arenas outside the Go heap.
//
// There they do not raise the collector's target, which would let a service's
// garbage grow by the size of its models, and they can have huge pages, which
// are quicker to fill and to stream through.
package memory

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/pool"
)

const (
	cacheLine = 64
	hugePage  = 2 << 20
	// heapBytes is how much a store takes from the Go heap, so that a small model wastes no huge page.
	heapBytes = 1 << 20
	// slabBytes of addresses are reserved at a time. Pages that are never touched cost nothing.
	slabBytes = 256 << 20
	// maxAhead bounds the huge pages that are touched and may never be used.
	maxAhead = 4
)

// Store hands out memory that lasts until [Store.Free], or until the store
// itself is unreachable: holding the memory does not keep it. The zero value is ready.
type Store struct {
	// Threads, if more than 1, touch new pages ahead of their use, each its own.
	// Threads that fill one block together would each clear the same huge page.
	Threads int
	// Source, unless it is nil, gives all the memory in place of the system: zero bytes, aligned to a cache line.
	Source func(size int) []byte

	mutex   sync.Mutex
	size    int64
	onHeap  int
	rest    []byte
	touched int // bytes at the start of rest
	slabs   [][]byte
	cleanup []runtime.Cleanup
}

// Allocate returns size zero bytes, aligned to a cache line, which must never hold a pointer.
func (s *Store) Allocate(size int) []byte {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.size += int64(size)
	if s.Source != nil {
		return s.Source(padded(size))[:size:size]
	}
	if s.onHeap+size > heapBytes {
		if block := s.carve(size); block != nil {
			return block
		}
	}
	s.onHeap += size
	return OnHeap(size)
}

// OnHeap returns size zero bytes of the Go heap, aligned to a cache line.
func OnHeap(size int) []byte { return aligned(make([]byte, size+cacheLine), cacheLine)[:size:size] }

// Streamed is [OnHeap] for bytes that are read from end to end again and again, which is faster on huge pages.
func Streamed(size int) []byte {
	data := OnHeap(size)
	if size >= 2*hugePage {
		pages := aligned(data, hugePage)
		preferHugePages(pages[:len(pages)/hugePage*hugePage])
	}
	return data
}

// padded adds a spare line, so that a kernel may read a whole vector at the end of a block.
func padded(size int) int { return (size+cacheLine-1)&^(cacheLine-1) + cacheLine }

// Size returns the bytes that have been handed out.
func (s *Store) Size() int64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.size
}

func (s *Store) carve(size int) []byte {
	padded := padded(size)
	if padded > len(s.rest) {
		slab := reserve(max(padded, slabBytes) + hugePage)
		if slab == nil {
			return nil
		}
		s.slabs, s.cleanup = append(s.slabs, slab), append(s.cleanup, runtime.AddCleanup(s, release, slab))
		fresh := aligned(slab, hugePage)
		if len(fresh)-padded < len(s.rest) {
			s.touch(fresh[:size])
			return fresh[:size:size]
		}
		s.rest, s.touched = fresh, 0
	}
	if padded > s.touched {
		batch := min(max(s.Threads, 1), maxAhead) * hugePage
		end := min(s.touched+(padded-s.touched+batch-1)/batch*batch, len(s.rest))
		s.touch(s.rest[s.touched:end])
		s.touched = end
	}
	block := s.rest[:size:size]
	s.rest, s.touched = s.rest[padded:], s.touched-padded
	return block
}

// hugePages is memory that starts at a huge page.
type hugePages []byte

func (p hugePages) Run(_, lo, hi int) {
	for page := lo; page < hi; page++ {
		p[page*hugePage] = 0
	}
}

func (s *Store) touch(pages hugePages) {
	if s.Threads > 1 {
		team := pool.Team{Threads: s.Threads}
		team.Loop((len(pages)+hugePage-1)/hugePage, 1, pages)
	}
}

func aligned(data []byte, to uintptr) []byte {
	return data[-uintptr(unsafe.Pointer(unsafe.SliceData(data)))&(to-1):]
}

// Free gives back all the memory, none of which may be in use. The store can then be used again.
func (s *Store) Free() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for i, slab := range s.slabs {
		s.cleanup[i].Stop()
		release(slab)
	}
	s.size, s.onHeap, s.touched, s.rest, s.slabs, s.cleanup = 0, 0, 0, nil, nil, nil
}
