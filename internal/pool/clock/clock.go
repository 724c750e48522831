//go:build !windows

// Package clock times what may take only microseconds. Package time cannot on Windows, where
// it moves in ticks of 0.5 to 16 ms. Elsewhere the two are the same.
package clock

import "time"

// Now returns the time. Compare it only with others from this package.
func Now() time.Time { return time.Now() }

// Since returns the time that has passed since one from [Now].
func Since(start time.Time) time.Duration { return time.Since(start) }
