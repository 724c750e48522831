//go:build unix

package memory

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// minMapped is the size below which reading a file is quicker than mapping it.
const minMapped = 64 << 10

func mapFile(file *os.File, size int64) ([]byte, error) {
	if size < minMapped || size > math.MaxInt {
		return nil, errors.ErrUnsupported
	}
	return unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_PRIVATE)
}

func unmap(data []byte) error { return unix.Munmap(data) }

func evict(data []byte) { _ = unix.Madvise(data, unix.MADV_DONTNEED) } // only a hint
