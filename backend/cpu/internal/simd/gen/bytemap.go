package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// These take whole vectors only.
var _ = describe("bytemap", func(f *vec.File) {
	f.Kernel("maxBytes(y, a, b []uint8)", vec.All, func(k *vec.Kernel) {
		b := k.Arg("b")
		mapBytes(k, "a", func(a vec.Vec, i vec.Int) vec.Vec {
			if k.IsNEON() {
				return k.NEON(0x6e206400, "umax %v.16b, %v.16b, %v.16b", a, k.Load(b.At(0).Indexed(i, 1)))
			}
			return k.X86("VPMAXUB", b.At(0).Indexed(i, 1), a)
		})
	})
	f.Kernel("lookUp(y, x []uint8, table *ByteTable)", vec.All, func(k *vec.Kernel) {
		table, sixteen := k.Arg("table"), k.Hold(k.Bits(0x10101010))
		mapBytes(k, "x", func(x vec.Vec, _ vec.Int) vec.Vec {
			y := k.Zero()
			if k.IsNEON() {
				for row := range 16 {
					k.Word(0x4e001000, "tbx %v.16b, {%v.16b}, %v.16b", y, k.Load(table.Field("ByteTable_values").Plus(16*row)), x)
					x = k.NEON(0x6e208400, "sub %v.16b, %v.16b, %v.16b", x, sixteen)
				}
				return y
			}
			// A shuffle gives 0 for a negative index, so an index meets the steps of its own row and of those before it.
			for half, index := range []vec.Vec{x, k.Xor(x, k.Bits(0x80808080))} {
				for row := range 8 {
					if row > 0 {
						index = k.X86("VPSUBSB", sixteen, index)
					}
					broadcast := map[bool]string{false: "VBROADCASTI128", true: "VBROADCASTI32X4"}[k.IsAVX512()]
					steps := k.X86(broadcast, table.Field("ByteTable_steps").Plus(128*half+16*row))
					y = k.Xor(y, k.X86("VPSHUFB", index, steps))
				}
			}
			return y
		})
	})
})

// mapBytes sets each vector of the argument y to what body makes of that of another argument.
func mapBytes(k *vec.Kernel, source string, body func(v vec.Vec, offset vec.Int) vec.Vec) {
	y, x, n, i := k.Arg("y"), k.Arg(source), k.Len(source), k.Int(0)
	k.While(i.Below(n), func() {
		k.Store(y.At(0).Indexed(i, 1), body(k.Load(x.At(0).Indexed(i, 1)), i))
		k.Inc(i, k.Bytes())
	})
}
