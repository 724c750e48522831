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
	"slices"

	"github.com/tenon/tenon/backend/cpu/internal/isa"
)

//go:generate go run -C gen . ..

// Level is a kind of vector that all micro-kernels are written for.
// The products that need further features are listed in package gemm.
type Level uint8

// The levels.
const (
	Portable Level = iota
	NEON
	AVX2
	AVX512
)

// levels describes each level, and the tile of its float product.
var levels = [...]struct {
	name      string
	needs     isa.Features
	lanes     int
	log2Bytes uint
	vectors   int // see GemmVectors
	abreast   int // see GemmAbreast
}{
	Portable: {"portable", 0, 4, 4, 1, 1},
	NEON:     {"neon", isa.NEON, 4, 4, 4, 1},
	AVX2:     {"avx2", isa.AVX2, 8, 5, 2, 4},
	AVX512:   {"avx512", isa.AVX2 | isa.AVX512, 16, 6, 4, 1},
}

// String returns the level's name, as TENON_SIMD spells it.
func (l Level) String() string { return levels[l].name }

// Lanes returns the number of float32 values in one of the level's vectors.
func (l Level) Lanes() int { return levels[l].lanes }

func (l Level) log2Bytes() uint { return levels[l].log2Bytes }

// LevelOf returns the highest level that the features suffice for.
func LevelOf(features isa.Features) Level {
	l := Level(len(levels) - 1)
	for !features.Has(levels[l].needs) {
		l--
	}
	return l
}

var level = slices.Max(Levels())

// Current returns the level in use.
func Current() Level { return level }

// Levels returns the levels that this machine can run and TENON_SIMD allows, lowest first.
func Levels() []Level {
	usable := []Level{Portable}
	for l := Portable + 1; int(l) < len(levels) && (onAMD64 || onARM64); l++ {
		if isa.Enable(levels[l].needs) {
			usable = append(usable, l)
		}
	}
	return usable
}

// Use switches to one of [Levels] and returns the level that was in use. It is
// for tests: nothing else may be running, and data packed at one level is of no
// use at another.
func Use(l Level) Level {
	previous := level
	level = l
	return previous
}
