// Package isa says which instruction sets the processor has and the user allows.
package isa

import (
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/cpu"
)

// Features is a set of instruction sets.
type Features uint32

// The features.
const (
	NEON Features = 1 << iota
	NEONDot
	NEONI8MM
	NEONBF16
	AVX2 // with FMA, F16C and BMI2
	AVXVNNI
	AVX512 // F, BW, DQ and VL
	AVX512VNNI
	AVX512BF16
	AMXInt8
	AMXBF16
)

// detect returns the features that the processor has. It leaves out those that are slower there than what they replace.
func detect() Features {
	x86, arm := &cpu.X86, &cpu.ARM64
	return NEON.when(runtime.GOARCH == "arm64") |
		NEONDot.when(arm.HasASIMDDP) |
		NEONI8MM.when(arm.HasI8MM) |
		NEONBF16.when(hasNEONBF16()) |
		AVX2.when(x86.HasAVX2 && x86.HasFMA && x86.HasBMI2) |
		AVXVNNI.when(x86.HasAVXVNNI) |
		AVX512.when(x86.HasAVX512F && x86.HasAVX512BW && x86.HasAVX512DQ && x86.HasAVX512VL) |
		AVX512VNNI.when(x86.HasAVX512VNNI) |
		AVX512BF16.when(x86.HasAVX512BF16 && isAMD()) | // Intel's gives half of FMA's rate, and AMD's twice
		AMXInt8.when(x86.HasAMXTile && x86.HasAMXInt8) |
		AMXBF16.when(x86.HasAMXTile && x86.HasAMXBF16)
}

func (f Features) when(present bool) Features {
	if present {
		return f
	}
	return 0
}

// ceiling returns the features that a value of TENON_SIMD allows. No ceiling has a matrix unit.
func ceiling(name string) Features {
	const neon = NEON | NEONDot
	switch name {
	case "portable":
		return 0
	case "neon":
		return neon
	case "avx2":
		return neon | AVX2
	case "avx512":
		return neon | AVX2 | AVX512 | AVX512VNNI
	}
	return ^Features(0)
}

var available = detect() & ceiling(os.Getenv("TENON_SIMD"))

// StreamsFromL2 reports whether the second cache can feed AVX-512's multipliers by itself, as on AMD's Zen 4 and later.
func StreamsFromL2() bool { return streamsFromL2 }

var streamsFromL2 = available.Has(AVX512) && isAMD()

// Has reports whether f holds all of the other features.
func (f Features) Has(other Features) bool { return f&other == other }

// Enable reports whether code that needs the features may run. It asks the system for AMX the
// first time that is needed, since that enlarges the state that the system saves for each thread.
func Enable(needs Features) bool {
	return available.Has(needs) && (needs&(AMXInt8|AMXBF16) == 0 || tilesAllowed())
}

var tilesAllowed = sync.OnceValue(requestTiles)
