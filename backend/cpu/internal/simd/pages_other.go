//go:build !linux

package simd

func onHugePages(n int) (x []float32, free func()) { return Aligned[float32](n), func() {} }
