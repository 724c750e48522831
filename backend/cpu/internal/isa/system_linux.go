//go:build amd64 || arm64

package isa

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// requestTiles asks Linux to let the process use AMX, without which a tile instruction is illegal.
func requestTiles() bool {
	const archPrctl, requestPermission, tileData = 158, 0x1023, 18
	if runtime.GOARCH != "amd64" {
		return false
	}
	_, _, errno := unix.RawSyscall(archPrctl, requestPermission, tileData, 0)
	return errno == 0
}

func hasNEONBF16() bool {
	const hwcap2, bf16 = 26, 1 << 14
	if runtime.GOARCH != "arm64" {
		return false
	}
	pairs, _ := unix.Auxv() // without them, no feature is known
	for _, pair := range pairs {
		if pair[0] == hwcap2 {
			return pair[1]&bf16 != 0
		}
	}
	return false
}
