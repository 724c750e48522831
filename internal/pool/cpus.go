package pool

import (
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
)

// fewCPUs are all used even if they share cores: so few threads lose little to each other, and a sibling fills some stalls.
const fewCPUs = 4

// machine is what the process may use of the processor, apart from GOMAXPROCS.
//
// Go's default for GOMAXPROCS follows the affinity mask and a container's quota. But it is never below 2, counts
// hyper-threads as cores, and gives way to a variable that may have been set for another machine.
type machine struct {
	cpus  int // that can run at once
	cores int // that those lie on
}

var (
	surveying sync.Mutex
	surveyed  struct {
		machine
		procs int // GOMAXPROCS at the time, which Go changes with the quota
	}
	// machineCPUs is the machine's cpus, or 0 before the first survey.
	machineCPUs atomic.Int32
	// processors is GOMAXPROCS as last seen, since to ask takes the scheduler's lock. Usable is how many of them can run at once.
	processors, usable atomic.Int32
)

// Threads returns the threads for a run that asks for at most so many. With 0 it gets one for each core.
func Threads(asked int) int {
	procs := runtime.GOMAXPROCS(0)
	m := currentMachine(procs)
	machineCPUs.Store(int32(m.cpus))
	refreshUsable()
	return m.threads(procs, asked)
}

func (m machine) threads(procs, asked int) int {
	if asked == 0 {
		asked = max(m.cores, fewCPUs)
	}
	return min(asked, procs, m.cpus)
}

func currentMachine(procs int) machine {
	if count, err := strconv.ParseUint(os.Getenv("TENON_CPUS"), 10, 16); err == nil && count > 0 {
		return machine{cpus: int(count), cores: int(count)}
	}
	surveying.Lock()
	defer surveying.Unlock()
	if surveyed.procs != procs {
		surveyed.machine, surveyed.procs = survey(), procs
	}
	return surveyed.machine
}

// refreshUsable follows a change of GOMAXPROCS, without allocating.
func refreshUsable() {
	procs := int32(runtime.GOMAXPROCS(0))
	count := procs
	if cpus := machineCPUs.Load(); cpus > 0 {
		count = min(count, cpus)
	}
	if usable.Load() != count || processors.Load() != procs {
		processors.Store(procs)
		usable.Store(count)
	}
}

// coresOf counts the cores that some of Linux's CPUs lie on. Root is the file system's.
func coresOf(root fs.FS, cpus []int) int {
	cores := map[string]bool{}
	for _, cpu := range cpus {
		siblings, err := fs.ReadFile(root, "sys/devices/system/cpu/cpu"+strconv.Itoa(cpu)+"/topology/thread_siblings_list")
		if err != nil {
			return len(cpus)
		}
		cores[string(siblings)] = true
	}
	return len(cores)
}
