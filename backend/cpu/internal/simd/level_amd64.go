//go:build !purego

package simd

import "golang.org/x/sys/cpu"

func supportedLevels() []Level {
	x := &cpu.X86
	switch {
	case !x.HasAVX2 || !x.HasFMA || !x.HasBMI2:
		return []Level{Portable}
	case x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL:
		return []Level{Portable, AVX2, AVX512}
	}
	return []Level{Portable, AVX2}
}

const onAMD64, onARM64 = true, false
