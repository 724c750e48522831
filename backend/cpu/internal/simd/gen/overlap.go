package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("overlap", func(f *vec.File) {
	f.Kernel("maxOverlap(box, tops, lefts, bottoms, rights, areas []float32) float32", vec.All, func(k *vec.Kernel) {
		box, zero := k.Arg("box"), k.Zero()
		top, left, bottom, right, area := k.Broadcast(box.At(0)), k.Broadcast(box.At(4)), k.Broadcast(box.At(8)), k.Broadcast(box.At(12)), k.Broadcast(box.At(16))
		tops, lefts, bottoms, rights, areas := k.Arg("tops"), k.Arg("lefts"), k.Arg("bottoms"), k.Arg("rights"), k.Arg("areas")
		largest := k.Zero()
		k.Each(k.Len("tops"), 1, func(s vec.Span) {
			height := k.Max(zero, k.Sub(k.Min(bottom, s.Load(bottoms)), k.Max(top, s.Load(tops))))
			shared := k.Mul(height, k.Max(zero, k.Sub(k.Min(right, s.Load(rights)), k.Max(left, s.Load(lefts)))))
			overlap := k.Div(shared, k.Sub(k.Add(area, s.Load(areas)), shared))
			k.Set(largest, k.Select(k.Less(largest, overlap), overlap, largest))
		})
		k.StoreFirst(k.Result(), k.Fold(largest, k.Max))
	})
})
