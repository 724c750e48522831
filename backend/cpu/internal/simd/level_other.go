//go:build purego || !(amd64 || arm64)

package simd

func supportedLevels() []Level { return []Level{Portable} }

const onAMD64, onARM64 = false, false
