//go:build !linux && !darwin

package memory

func physical() int64 { return 0 }
