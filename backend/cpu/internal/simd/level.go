// Package simd holds the CPU backend's micro-kernels: short loops over rows of
// numbers, from which operator kernels are built.
//
// A micro-kernel has three parts. The exported function checks extents and cuts
// long rows, so that no assembly call keeps the garbage collector waiting. The
// twin, named with the suffix Go, is the portable fallback and the meaning of
// the assembly. The assembly, and the unexported function that picks it by
// [Level], are generated from one description in the gen directory, whose
// package comment says how to add a micro-kernel.
//
// No call allocates or lets its arguments escape. Unless a function says
// otherwise, its first input sets the length, a shorter slice panics, and the
// output may be one of the inputs but may not overlap one in part.
package simd

import (
	"os"
	"slices"

	"golang.org/x/sys/cpu"
)

//go:generate go run -C gen . ..

// Level is an instruction set that micro-kernels are written for.
type Level uint8

// The levels. AVX2 includes FMA and F16C; AVX512 includes F, BW, DQ and VL.
const (
	Portable Level = iota
	NEON
	AVX2
	AVX512
)

var levelNames = [...]string{"portable", "neon", "avx2", "avx512"}

// String returns the level's name, as TENON_SIMD spells it.
func (l Level) String() string { return levelNames[l] }

// Lanes returns the number of float32 values in one of the level's vectors.
func (l Level) Lanes() int { return [...]int{4, 4, 8, 16}[l] }

func (l Level) log2Bytes() uint { return [...]uint{4, 4, 5, 6}[l] }

var level = slices.Max(Levels())

// Current returns the level in use.
func Current() Level { return level }

// Levels returns the levels that this machine can run, lowest first. The
// environment variable TENON_SIMD, if it names a level, is the highest allowed.
func Levels() []Level {
	levels := supportedLevels()
	if limit := slices.Index(levelNames[:], os.Getenv("TENON_SIMD")); limit >= 0 {
		return slices.DeleteFunc(levels, func(l Level) bool { return l > Level(limit) })
	}
	return levels
}

// Use switches to one of [Levels] and returns the level that was in use. It is
// for tests: nothing else may be running, and data packed at one level is of no
// use at another.
func Use(l Level) Level {
	previous := level
	level = l
	return previous
}

var useExtensions = true

// HasVNNI reports whether AVX-512's dot products of bytes are in use.
func HasVNNI() bool { return level == AVX512 && useExtensions && cpu.X86.HasAVX512VNNI }

// HasNEONDot reports whether NEON's dot products of bytes are in use.
func HasNEONDot() bool { return level == NEON && useExtensions && cpu.ARM64.HasASIMDDP }

// UseExtensions allows or forbids what [HasVNNI] and [HasNEONDot] report, and
// returns what held before. Like [Use], it is for tests.
func UseExtensions(allow bool) bool {
	previous := useExtensions
	useExtensions = allow
	return previous
}
