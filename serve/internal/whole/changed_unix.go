//go:build unix

package whole

import (
	"time"

	"golang.org/x/sys/unix"
)

// changed returns when a file, or a link itself, was last written, renamed or given other attributes.
func changed(name string) (time.Time, bool) {
	var info unix.Stat_t
	err := unix.Lstat(name, &info)
	return time.Unix(info.Ctim.Unix()), err == nil
}
