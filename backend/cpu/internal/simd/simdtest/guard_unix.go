//go:build unix

package simdtest

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func guardedBytes(t testing.TB, size int) []byte {
	t.Helper()
	page := os.Getpagesize()
	end := (size + page - 1) / page * page
	mapped, err := unix.Mmap(-1, 0, end+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := unix.Munmap(mapped); err != nil {
			t.Error(err)
		}
	})
	if err := unix.Mprotect(mapped[end:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	return mapped[end-size : end]
}
