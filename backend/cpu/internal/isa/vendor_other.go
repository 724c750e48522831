//go:build purego || !amd64

package isa

func isAMD() bool { return false }
