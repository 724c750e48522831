//go:build !linux

package memory

func reserve(int) []byte { return nil }

func release([]byte) {}
