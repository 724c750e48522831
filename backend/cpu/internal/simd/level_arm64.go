//go:build !purego

package simd

func supportedLevels() []Level { return []Level{Portable, NEON} }
