package main

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

var _ = describe("weave", func(f *vec.File) {
	const parameters = "(dst, src []float32, stride, count int)"
	f.Family("weave"+parameters, map[int][]vec.Target{2: vec.All, 3: vec.All, 4: vec.All}, weave)
	f.Family("unweave"+parameters, map[int][]vec.Target{2: vec.All, 3: vec.All}, func(k *vec.Kernel, ways int) { unweave(k, ways, ways) })
	f.Kernel("evens"+parameters, vec.All, func(k *vec.Kernel) { unweave(k, 2, 1) })
})

// weave turns a vector from each of some planes into as many vectors of pixels.
func weave(k *vec.Kernel, ways int) {
	dst, src, stride := k.Arg("dst"), k.Arg("src"), k.Times(k.Arg("stride"), 4)
	k.Repeat(k.Quotient(k.Arg("count"), k.Lanes()), func() {
		from, planes := k.Int(src), make([]vec.Vec, ways)
		for i := range planes {
			planes[i] = k.Load(from.At(0))
			k.Inc(from, stride)
		}
		for i := range ways {
			k.Store(dst.At(i*k.Bytes()), pickLanes(k, planes, func(lane int) int {
				at := i*k.Lanes() + lane
				return at%ways*k.Lanes() + at/ways
			}))
		}
		k.Inc(dst, ways*k.Bytes())
		k.Inc(src, k.Bytes())
	})
}

// unweave undoes weave for the first few planes.
func unweave(k *vec.Kernel, ways, planes int) {
	dst, src, stride := k.Arg("dst"), k.Arg("src"), k.Times(k.Arg("stride"), 4)
	k.Repeat(k.Quotient(k.Arg("count"), k.Lanes()), func() {
		to, pixels := k.Int(dst), loadVectors(k, src.At(0), ways)
		for i := range planes {
			k.Store(to.At(0), pickLanes(k, pixels, func(lane int) int { return lane*ways + i }))
			k.Inc(to, stride)
		}
		k.Inc(dst, k.Bytes())
		k.Inc(src, ways*k.Bytes())
	})
}

// pickLanes returns the vector each of whose lanes is the one that source names, counting through all the vectors.
func pickLanes(k *vec.Kernel, vectors []vec.Vec, source func(lane int) int) (picked vec.Vec) {
	for i, v := range vectors {
		order, keep := make([]uint32, k.Lanes()), make([]uint32, k.Lanes())
		for lane := range order {
			order[lane] = uint32(source(lane) % k.Lanes())
			if source(lane)/k.Lanes() == i {
				keep[lane] = math.MaxUint32
			}
			if k.IsNEON() {
				// TBL names bytes, and gives zero for one that is out of range.
				order[lane] = (order[lane]*0x04040404 + 0x03020100) | ^keep[lane]
			}
		}
		if k.IsNEON() {
			v = k.NEON(0x4e000000, "tbl %v.16b, {%v.16b}, %v.16b", v, k.Load(k.Data(order...)))
		} else {
			v = k.And(k.X86("VPERMPS", v, k.Load(k.Data(order...))), k.Load(k.Data(keep...)))
		}
		if i > 0 {
			v = k.Or(picked, v)
		}
		picked = v
	}
	return picked
}
