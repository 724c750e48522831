package pool

import (
	"fmt"
	"runtime"
	"testing"
	"testing/fstest"
)

// assume makes the pool take the machine for one of so many CPUs, until the test ends.
func assume(t testing.TB, cpus, procs int) {
	old := runtime.GOMAXPROCS(procs)
	t.Cleanup(func() {
		runtime.GOMAXPROCS(old)
		Threads(0)
	})
	t.Setenv("TENON_CPUS", fmt.Sprint(cpus))
	Threads(0)
}

func TestThreadsKeepToWhatCanRunAtOnce(t *testing.T) {
	for _, c := range []struct {
		name string
		machine
		procs, asked, want int
	}{
		{"one for each core", machine{64, 32}, 64, 0, 32},
		{"hyper-threads if asked for", machine{64, 32}, 64, 48, 48},
		{"few CPUs are all used", machine{4, 2}, 4, 0, 4},
		{"a quota of one CPU, where Go takes two", machine{1, 32}, 2, 0, 1},
		{"GOMAXPROCS above the machine", machine{2, 2}, 64, 16, 2},
		{"GOMAXPROCS below it", machine{64, 32}, 3, 0, 3},
	} {
		if got := c.threads(c.procs, c.asked); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

func TestAVastGOMAXPROCSAddsNoThreads(t *testing.T) {
	assume(t, 0, 4*runtime.NumCPU())
	if got := Threads(1 << 20); got < 1 || got > runtime.NumCPU() {
		t.Errorf("got %d threads on %d CPUs", got, runtime.NumCPU())
	}
}

func TestSiblingsCountAsOneCore(t *testing.T) {
	root := fstest.MapFS{}
	for cpu, siblings := range []string{"0,2\n", "1,3\n", "0,2\n", "1,3\n"} {
		root[fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)] = &fstest.MapFile{Data: []byte(siblings)}
	}
	for _, c := range []struct {
		allowed []int
		want    int
	}{{[]int{0, 1, 2, 3}, 2}, {[]int{0, 1}, 2}, {[]int{0, 2}, 1}, {[]int{0, 2, 9}, 3}} {
		if got := coresOf(root, c.allowed); got != c.want {
			t.Errorf("CPUs %v: got %d cores, want %d", c.allowed, got, c.want)
		}
	}
}

func TestATeamFollowsGOMAXPROCS(t *testing.T) {
	assume(t, 16, 16)
	team := &Team{Threads: 16}
	for _, procs := range []int{3, 1, 16} {
		runtime.GOMAXPROCS(procs)
		for range refreshEvery {
			team.share()
		}
		if got := team.share(); got != procs {
			t.Errorf("with GOMAXPROCS at %d a loop gets %d threads", procs, got)
		}
	}
}
