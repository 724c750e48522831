//go:build !linux

package e2e

import "time"

var started = time.Now()

// processSeconds reads the wall clock in place of CPU time.
func processSeconds() float64 { return time.Since(started).Seconds() }

func threadClock() func() float64 { return processSeconds }
