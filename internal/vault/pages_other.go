//go:build !linux

package vault

func reserve(int) []byte { return nil }

func release([]byte) {}
