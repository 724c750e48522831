package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// bound returns v within lo..hi, or lo if it is NaN.
func bound(k *vec.Kernel, v, lo, hi vec.Vec) vec.Vec {
	if k.IsNEON() {
		return k.Min(k.NEON(0x4e20c400, "fmaxnm %v.4s, %v.4s, %v.4s", v, lo), hi)
	}
	return k.Min(k.Max(v, lo), hi)
}

// byteSpan is a vector's worth of elements, in a loop over both bytes and 32-bit numbers.
type byteSpan struct {
	k      *vec.Kernel
	index  vec.Int
	unit   int
	tail   *vec.Tail
	count  vec.Int // of the tail
	staged vec.Mem // where a tail of bytes passes, if the target cannot mask them
}

func (s byteSpan) at(p vec.Int, size int) vec.Mem {
	return p.At(s.unit*s.k.Lanes()*size).Indexed(s.index, size)
}

func (s byteSpan) words(p vec.Int) vec.Vec { return s.k.LoadTail(s.at(p, 4), s.tail) }

func (s byteSpan) bytes(p vec.Int) vec.Vec {
	switch {
	case s.tail == nil:
		return s.k.Widen(vec.Uint8, s.at(p, 1))
	case s.k.IsAVX512():
		return s.k.X86("VPMOVZXBD.Z", s.at(p, 1), s.tail.Mask())
	}
	s.copyTail(s.staged, s.at(p, 1))
	return s.k.Widen(vec.Uint8, s.staged)
}

func (s byteSpan) storeBytes(p vec.Int, v vec.Vec) {
	switch {
	case s.tail == nil:
		s.k.Narrow(vec.Uint8, s.at(p, 1), v)
	case s.k.IsAVX512():
		s.k.Raw("VPMOVDB %v, %v, %v", v, s.tail.Mask(), s.at(p, 1))
	default:
		s.k.Narrow(vec.Uint8, s.staged, v)
		s.copyTail(s.at(p, 1), s.staged)
	}
}

func (s byteSpan) copyTail(dst, src vec.Mem) {
	k := s.k
	to, from := k.Address(dst), k.Address(src)
	k.Repeat(s.count, func() {
		k.StoreScalar(vec.Uint8, to.At(0), k.LoadScalar(vec.Uint8, from.At(0)))
		k.Inc(to, 1)
		k.Inc(from, 1)
	})
}

// eachByteSpan walks n elements: four vectors at a time while it can, then fewer.
func eachByteSpan(k *vec.Kernel, n vec.Int, body func(spans []byteSpan)) {
	index := k.Int(0)
	steps := []int{4, 1}
	if k.Target == vec.AVX2 {
		steps = []int{4, 2, 1} // its panels are two vectors wide
	}
	for _, units := range steps {
		k.While(index.AtMost(k.Minus(n, units*k.Lanes())), func() {
			spans := make([]byteSpan, units)
			for unit := range spans {
				spans[unit] = byteSpan{k: k, index: index, unit: unit}
			}
			body(spans)
			k.Inc(index, units*k.Lanes())
		})
	}
	k.If(index.Below(n), func() {
		s := byteSpan{k: k, index: index, count: k.Minus(n, index)}
		s.tail = k.Tail(s.count)
		if !k.IsAVX512() {
			s.staged = k.Scratch(k.Lanes())
		}
		body([]byteSpan{s})
	})
}

// fillBytes stores n bytes at y, each the int32 from 0 to 255 that value gives.
func fillBytes(k *vec.Kernel, y, n vec.Int, value func(s byteSpan) vec.Vec) {
	eachByteSpan(k, n, func(spans []byteSpan) { fillSpans(k, y, spans, value) })
}

func fillSpans(k *vec.Kernel, y vec.Int, spans []byteSpan, value func(s byteSpan) vec.Vec) {
	if len(spans) == 1 {
		spans[0].storeBytes(y, value(spans[0]))
		return
	}
	halves := func(a, b byteSpan) vec.Vec {
		low, high := value(a), value(b)
		if k.IsNEON() {
			return k.NEON(0x4e401800, "uzp1 %v.8h, %v.8h, %v.8h", low, high)
		}
		return k.X86("VPACKSSDW", high, low)
	}
	// Packing on x86 works within each 16 bytes, and so deals its sources out among them.
	if len(spans) == 2 {
		words := halves(spans[0], spans[1])
		upper := k.NewVec()
		k.Raw("VEXTRACTI128 $1, %v, %v", words, upper.As("X"))
		k.Raw("VPACKUSWB %v, %v, %[1]v", upper.As("X"), words.As("X"))
		k.Raw("VPSHUFD $0xd8, %v, %[1]v", upper.As("X"))
		k.Raw("VMOVDQU %v, %v", upper.As("X"), spans[0].at(y, 1))
		return
	}
	low, high := halves(spans[0], spans[1]), halves(spans[2], spans[3])
	if k.IsNEON() {
		k.Store(spans[0].at(y, 1), k.NEON(0x4e001800, "uzp1 %v.16b, %v.16b, %v.16b", low, high))
		return
	}
	order := make([]uint32, k.Lanes())
	for i := range order {
		order[i] = uint32(i%(k.Lanes()/4)*4 + i/(k.Lanes()/4))
	}
	k.Store(spans[0].at(y, 1), k.X86("VPERMD", k.X86("VPACKUSWB", high, low), k.Load(k.Data(order...))))
}
