package pool

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/tenon/tenon/internal/pool/cgroup"
)

func survey() machine {
	root := os.DirFS("/")
	var mask unix.CPUSet
	if err := unix.SchedGetaffinity(os.Getpid(), &mask); err != nil { // more CPUs than a set holds
		return machine{cpus: cgroup.CPUs(root, runtime.NumCPU()), cores: runtime.NumCPU()}
	}
	var allowed []int
	for cpu, count := 0, mask.Count(); len(allowed) < count; cpu++ {
		if mask.IsSet(cpu) {
			allowed = append(allowed, cpu)
		}
	}
	m := machine{cpus: cgroup.CPUs(root, len(allowed)), cores: len(allowed)}
	if m.cpus > fewCPUs {
		m.cores = coresOf(root, allowed)
	}
	return m
}

// yieldCPU lets a thread run that waits for this CPU, and returns at once if there is none.
func yieldCPU() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// newScratch returns memory that costs nothing until it is touched, and does not raise the collector's target.
func newScratch() []byte {
	data, err := unix.Mmap(-1, 0, ScratchSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return make([]byte, ScratchSize)
	}
	return data
}
