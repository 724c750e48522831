package memory

import (
	"cmp"
	"sync"
)

// assumed stands in for the machine's memory where that is not known.
const assumed = 32 << 30

// Available returns the bytes of the machine's memory, or of the container's if that is less.
var Available = sync.OnceValue(func() int64 { return cmp.Or(physical(), assumed) })
