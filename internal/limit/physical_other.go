//go:build !linux && !darwin

package limit

func physical() int64 { return 0 }
