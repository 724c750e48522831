// Package e2e has only tests and benchmarks: those of the guarantees in docs/limits.md
// that concern a whole process, which is therefore one of their own.
package e2e
