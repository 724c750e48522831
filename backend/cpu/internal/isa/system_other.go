//go:build !linux || !(amd64 || arm64)

package isa

func requestTiles() bool { return false }

func hasNEONBF16() bool { return false }
