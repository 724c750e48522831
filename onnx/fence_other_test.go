//go:build !unix

package onnx_test

import "github.com/tenon/tenon/tensor"

// fence gives plain memory where pages cannot be protected.
type fence struct{}

func (*fence) allocate(size int, data []byte, _ bool) []byte {
	block := tensor.New(tensor.Uint8, size).Bytes()
	copy(block, data)
	return block
}

func (*fence) free() {}
