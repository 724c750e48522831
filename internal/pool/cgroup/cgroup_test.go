package cgroup

import (
	"testing"
	"testing/fstest"
)

const groups, mount = "proc/self/cgroup", "sys/fs/cgroup/"

func rootOf(files map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return root
}

func TestAContainersLimitLowersTheMachines(t *testing.T) {
	for _, c := range []struct {
		name  string
		files map[string]string
		want  int64
	}{
		{"no groups", nil, 1000},
		{"no limit", map[string]string{groups: "0::/\n", mount + "memory.max": "max\n"}, 1000},
		{"a container", map[string]string{groups: "0::/\n", mount + "memory.max": "300\n"}, 300},
		{"a parent's limit", map[string]string{groups: "0::/a/b\n", mount + "a/memory.max": "200\n", mount + "a/b/memory.max": "400\n"}, 200},
		{"version 1", map[string]string{groups: "5:cpu:/c\n4:memory:/hidden\n", mount + "memory/memory.limit_in_bytes": "500\n"}, 500},
		{"more than the machine", map[string]string{groups: "0::/\n", mount + "memory.max": "2000\n"}, 1000},
	} {
		if got := Memory(rootOf(c.files), 1000); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

func TestAQuotaLowersTheCPUs(t *testing.T) {
	const first = "4:cpu,cpuacct:/hidden\n3:cpuset:/\n"
	for _, c := range []struct {
		name  string
		files map[string]string
		want  int
	}{
		{"no groups", nil, 64},
		{"no quota", map[string]string{groups: "0::/\n", mount + "cpu.max": "max 100000\n"}, 64},
		{"half a CPU", map[string]string{groups: "0::/\n", mount + "cpu.max": "50000 100000\n"}, 1},
		{"a parent's quota", map[string]string{groups: "0::/a/b\n", mount + "a/cpu.max": "250000 100000\n", mount + "a/b/cpu.max": "800 100\n"}, 3},
		{"version 1", map[string]string{groups: first, mount + "cpu/cpu.cfs_quota_us": "400000\n", mount + "cpu/cpu.cfs_period_us": "100000\n"}, 4},
		{"version 1 with none", map[string]string{groups: first, mount + "cpu/cpu.cfs_quota_us": "-1\n", mount + "cpu/cpu.cfs_period_us": "100000\n"}, 64},
		{"more than the machine", map[string]string{groups: "0::/\n", mount + "cpu.max": "100 1\n"}, 64},
	} {
		if got := CPUs(rootOf(c.files), 64); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
