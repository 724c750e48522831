//go:build unix

package onnx_test

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// fence gives memory beside pages that may not be touched, so that assembly cannot overrun it unseen.
type fence struct {
	mutex    sync.Mutex
	mappings [][]byte
}

// allocate returns a copy of data, or else size zeros, that ends at such a page or starts at one. A copy cannot be written.
func (y *fence) allocate(size int, data []byte, atStart bool) []byte {
	page := os.Getpagesize()
	inner := (size + page - 1) / page * page
	mapping, err := unix.Mmap(-1, 0, inner+2*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	check(err)
	y.mutex.Lock()
	defer y.mutex.Unlock()
	y.mappings = append(y.mappings, mapping)
	open := mapping[page:][:inner]
	check(unix.Mprotect(open, unix.PROT_READ|unix.PROT_WRITE))
	block := open[inner-size:]
	if atStart {
		block = open[:size]
	}
	if copy(block, data) > 0 {
		check(unix.Mprotect(open, unix.PROT_READ))
	}
	return block
}

func (y *fence) free() {
	for _, mapping := range y.mappings {
		check(unix.Munmap(mapping))
	}
}
