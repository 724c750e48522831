package memory

import "golang.org/x/sys/unix"

// reserve maps zero pages, or returns nil.
func reserve(size int) []byte {
	slab, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil
	}
	preferHugePages(slab)
	return slab
}

func preferHugePages(pages []byte) { _ = unix.Madvise(pages, unix.MADV_HUGEPAGE) } // only a hint

func release(slab []byte) { _ = unix.Munmap(slab) } // it fails only for what was never mapped
