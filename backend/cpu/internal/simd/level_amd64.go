//go:build !purego

package simd

const onAMD64, onARM64 = true, false
