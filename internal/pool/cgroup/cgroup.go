// Package cgroup reads what Linux's control groups, and so a container, allow the process.
package cgroup

import (
	"io/fs"
	"iter"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Memory lowers bytes to the memory limits of the process's groups. Root is the file system's.
func Memory(root fs.FS, bytes int64) int64 {
	for folder, unified := range folders(root, "memory") {
		file := "memory.limit_in_bytes"
		if unified {
			file = "memory.max"
		}
		if limit := numbers(root, folder, file); len(limit) == 1 {
			bytes = min(bytes, limit[0])
		}
	}
	return bytes
}

// CPUs lowers count to the CPU quotas of the process's groups, rounded up.
func CPUs(root fs.FS, count int) int {
	for folder, unified := range folders(root, "cpu") {
		files := []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"}
		if unified {
			files = []string{"cpu.max"}
		}
		if share := numbers(root, folder, files...); len(share) == 2 {
			count = int(min(float64(count), math.Ceil(float64(share[0])/float64(share[1]))))
		}
	}
	return count
}

// folders yields a controller's folder for the process's group and for each parent, and whether it is of version 2.
func folders(root fs.FS, controller string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		groups, _ := fs.ReadFile(root, "proc/self/cgroup") // without it there are none
		for line := range strings.Lines(string(groups)) {
			_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
			controllers, group, _ := strings.Cut(rest, ":")
			mount, unified := "sys/fs/cgroup", controllers == ""
			if slices.Contains(strings.Split(controllers, ","), controller) {
				mount = path.Join(mount, controller)
			} else if !unified {
				continue
			}
			for group, top := path.Join("/", group), false; !top; group, top = path.Dir(group), group == "/" {
				if !yield(path.Join(mount, group), unified) {
					return
				}
			}
		}
	}
}

// numbers returns the positive numbers in some files. No limit is written as "max" or -1.
func numbers(root fs.FS, folder string, files ...string) (found []int64) {
	for _, file := range files {
		text, _ := fs.ReadFile(root, path.Join(folder, file)) // a container may see only the top
		for field := range strings.FieldsSeq(string(text)) {
			if n, err := strconv.ParseInt(field, 10, 64); err == nil && n > 0 {
				found = append(found, n)
			}
		}
	}
	return found
}
