//go:build amd64 || arm64

package pool

// pause tells the core that this thread only waits, so that its sibling gets the units.
func pause()

// prefetch asks for prefetchBytes from an address on. It never faults.
func prefetch(address uintptr)
