//go:build purego || !(amd64 || arm64)

package simd

const onAMD64, onARM64 = false, false
