package memory

import (
	"bytes"
	"testing"
	"unsafe"
)

func TestBlocksAreZeroAlignedAndSeparate(t *testing.T) {
	owned := &Store{Threads: 2}
	for _, v := range []*Store{{Source: OnHeap}, owned, owned} {
		var blocks [][]byte
		for i, size := range []int{1, 100, heapBytes, 3, slabBytes + 1, hugePage} {
			block := v.Allocate(size)
			if len(block) != size || uintptr(unsafe.Pointer(&block[0]))%cacheLine != 0 || block[0]|block[size-1] != 0 {
				t.Fatalf("a block of %d has %d bytes at %p, or is not zero", size, len(block), &block[0])
			}
			block[0], block[size-1] = byte(i+1), byte(i+1)
			blocks = append(blocks, block)
		}
		for i, block := range blocks {
			if got := []byte{block[0], block[len(block)-1]}; !bytes.Equal(got, []byte{byte(i + 1), byte(i + 1)}) {
				t.Errorf("the ends of block %d became %v", i, got)
			}
		}
		owned.Free()
	}
}
