//go:build !purego

package simd

func supportedLevels() []Level { return []Level{Portable, NEON} }

const onAMD64, onARM64 = false, true
