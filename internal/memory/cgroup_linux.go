package memory

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// withinGroups lowers bytes to the memory limits of the process's control groups and their parents.
func withinGroups(root fs.FS, bytes int64) int64 {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // without it there are none
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes" // version 1
		} else if controllers != "" {
			continue
		}
		for group, top := path.Join("/", group), false; !top; group, top = path.Dir(group), group == "/" {
			text, _ := fs.ReadFile(root, path.Join(mount, group, file)) // a container may see only the top
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && limit > 0 {
				bytes = min(bytes, limit)
			}
		}
	}
	return bytes
}
