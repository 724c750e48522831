package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// several returns count vectors, which it emits in order.
func several(count int, emit func(i int) vec.Vec) []vec.Vec {
	vectors := make([]vec.Vec, count)
	for i := range vectors {
		vectors[i] = emit(i)
	}
	return vectors
}

func zeros(k *vec.Kernel, count int) []vec.Vec {
	return several(count, func(int) vec.Vec { return k.Zero() })
}

// loadVectors loads count vectors that follow each other.
func loadVectors(k *vec.Kernel, first vec.Mem, count int) []vec.Vec {
	return several(count, func(i int) vec.Vec { return k.Load(first.Plus(i * k.Bytes())) })
}
