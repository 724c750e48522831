//go:build !unix

package onnx_test

import "github.com/tenon/tenon/tensor"

// yard lends plain memory where pages cannot be protected.
type yard struct{}

func (*yard) lend(size int, data []byte, _ bool) []byte {
	block := tensor.New(tensor.Uint8, size).Bytes()
	copy(block, data)
	return block
}

func (*yard) free() {}
