// Package safety has only tests and benchmarks: those of the guarantees in docs/limits.md
// that concern a whole process, which is therefore one of their own.
package safety
