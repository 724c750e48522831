package simd

import (
	"fmt"
	"os"
	"sync"
	"unsafe"
)

// CacheLine is the size of a cache line in bytes.
const CacheLine = 64

// CacheSizes holds the sizes, in bytes, of the data caches nearest to a core.
type CacheSizes struct{ L1, L2 int }

// Caches returns the sizes that the system reports, or else modest ones.
var Caches = sync.OnceValue(func() CacheSizes {
	// Linux lists a core's caches in the order L1 data, L1 code, L2.
	return CacheSizes{L1: reportedCache(0, 32<<10), L2: reportedCache(2, 512<<10)}
})

func reportedCache(index, otherwise int) int {
	text, err := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu0/cache/index%d/size", index))
	if err != nil {
		return otherwise
	}
	var kibibytes int
	if _, err := fmt.Sscanf(string(text), "%dK", &kibibytes); err != nil || kibibytes < 16 {
		return otherwise
	}
	return kibibytes << 10
}

// Aligned returns n zeroed elements that start at a cache line.
func Aligned[T Float | uint16 | int32 | int8 | uint8](n int) []T {
	size := int(unsafe.Sizeof(T(0)))
	s := make([]T, n+CacheLine/size)
	skip := int(-uintptr(unsafe.Pointer(&s[0]))%CacheLine) / size
	return s[skip : skip+n : skip+n]
}
