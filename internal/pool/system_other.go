//go:build !linux

package pool

import "runtime"

func survey() machine { return machine{cpus: runtime.NumCPU(), cores: runtime.NumCPU()} }

func yieldCPU() {}

func newScratch() []byte { return make([]byte, ScratchSize) }
