package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("deal", func(f *vec.File) {
	f.Kernel("deal(dst []byte, pileStride int, src []byte, srcStride, rows, width, piles int)", vec.X86, func(k *vec.Kernel) {
		dst, src, width, srcStride := k.Arg("dst"), k.Arg("src"), k.Arg("width"), k.Arg("srcStride")
		k.Repeat(k.Arg("piles"), func() {
			to, from := k.Int(dst), k.Int(src)
			k.Repeat(k.Arg("rows"), func() {
				at := k.Int(0)
				k.While(at.Below(width), func() {
					k.Raw("VMOVNTPS %v, %v", k.Load(from.At(0).Indexed(at, 1)), to.At(0).Indexed(at, 1))
					k.Inc(at, k.Bytes())
				})
				k.Inc(to, width)
				k.Inc(from, srcStride)
			})
			k.Inc(dst, k.Arg("pileStride"))
			k.Inc(src, width)
		})
		k.Raw("SFENCE") // other threads must see the stores
	})
})
