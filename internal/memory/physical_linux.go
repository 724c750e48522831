package memory

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/tenon/tenon/internal/pool/cgroup"
)

// physical returns the bytes of the machine's memory, or of the container's if that is less, or 0.
func physical() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // a failure leaves zeros
	return cgroup.Memory(os.DirFS("/"), int64(info.Totalram)*int64(info.Unit))
}
