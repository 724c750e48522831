//go:build !linux

package memory

func reserve(int) []byte { return nil }

func preferHugePages([]byte) {}

func release([]byte) {}
