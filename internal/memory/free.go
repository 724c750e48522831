package memory

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// Free returns the bytes that the process could still take. Where the system does not say, it is all that it has.
func Free() int64 { return freeOf(os.DirFS("/"), Available()) }

func freeOf(root fs.FS, total int64) int64 {
	text, _ := fs.ReadFile(root, "proc/meminfo") // only Linux has it
	_, figure, _ := strings.Cut(string(text), "MemAvailable:")
	var kibibytes int64
	if _, err := fmt.Sscan(figure, &kibibytes); err != nil {
		return total
	}
	return min(total, kibibytes<<10)
}
