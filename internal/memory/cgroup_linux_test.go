package memory

import (
	"testing"
	"testing/fstest"
)

func TestAContainersLimitLowersTheMachines(t *testing.T) {
	const groups, mount = "proc/self/cgroup", "sys/fs/cgroup/"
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
		root := fstest.MapFS{}
		for name, text := range c.files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := withinGroups(root, 1000); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
