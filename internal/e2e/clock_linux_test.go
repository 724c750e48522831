package e2e

import "golang.org/x/sys/unix"

func clockSeconds(clock int32) float64 {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now) // these clocks always exist
	return float64(now.Nano()) / 1e9
}

// processSeconds reads the CPU time of the process, which other programs do not disturb.
func processSeconds() float64 { return clockSeconds(unix.CLOCK_PROCESS_CPUTIME_ID) }

// threadClock returns what reads the CPU time of the calling thread, from any other.
func threadClock() func() float64 {
	const perThreadScheduler = 6 // as in the kernel's MAKE_THREAD_CPUCLOCK
	clock := int32(^unix.Gettid()<<3 | perThreadScheduler)
	return func() float64 { return clockSeconds(clock) }
}
