package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// chunk is simd.BlockChunk.
const chunk = 16

var _ = describe("blockgemm", func(f *vec.File) {
	for _, d := range dots {
		f.Product("ByteBlocks"+d.name, "BlockArgs", d.on, func(k *vec.Kernel) {
			for _, bits := range []int{4, 8} {
				k.If(k.Int(k.Arg("args").Field("BlockArgs_Bits")).Is(bits), func() {
					p := blockPanels{Kernel: k, bits: bits, dot: d}
					p.emit(k.Registers()/4, p.byteBlock)
				})
			}
		})
	}
	codeBits := map[int][]vec.Target{4: vec.All, 8: vec.All}
	f.Family("blockGemmFloats(args *BlockArgs)", codeBits, func(k *vec.Kernel, bits int) {
		p := blockPanels{Kernel: k, bits: bits, floats: true}
		p.emit(8, p.floatBlock)
	})
	f.Family("unpackBlocks(args *BlockArgs)", codeBits, func(k *vec.Kernel, bits int) {
		p := blockPanels{Kernel: k, bits: bits}
		p.unpack()
	})
	f.Kernel("quantizeBlocks(codes []int8, terms, x []float32, size, termsStride int)", vec.All, quantizeBlocks)
})

// blockPanels emits the kernels that take a simd.BlockArgs.
type blockPanels struct {
	*vec.Kernel
	bits   int
	floats bool
	dot    dot // unless floats

	args, a, terms, b, zeros vec.Int
}

func (p *blockPanels) field(name string) vec.Mem { return p.args.Field("BlockArgs_" + name) }

// start loads the arguments, and returns the address of the output.
func (p *blockPanels) start() vec.Int {
	p.args = p.Arg("args")
	p.b, p.zeros = p.Int(p.field("B")), p.Int(p.field("Zeros"))
	return p.Int(p.field("Out"))
}

// eachBlock runs body, which moves past the codes, on each block of the next panel.
func (p *blockPanels) eachBlock(body func(scale, zero vec.Vec)) {
	p.Repeat(p.field("Blocks"), func() {
		scale, zero := p.Load(p.b.At(0)), p.ToFloat(p.Widen(vec.Uint8, p.zeros.At(0)))
		p.skip(1)
		p.Inc(p.zeros, p.field("ZerosStep"))
		body(scale, zero)
	})
}

// emit writes a loop over panels and their blocks for each height. The totals
// that block adds to have several parts for each row if rows are too few to hide latency.
func (p *blockPanels) emit(tallest int, block func(totals [][]vec.Vec, scale, zero vec.Vec)) {
	out := p.start()
	for height := tallest; height > 0; height /= 2 {
		p.If(p.Int(p.field("Rows")).Is(height), func() {
			p.Repeat(p.field("Panels"), func() {
				parts := 1
				if p.floats {
					parts = max(4/height, 1)
				}
				totals := make([][]vec.Vec, height)
				for r := range totals {
					totals[r] = zeros(p.Kernel, parts)
				}
				p.a, p.terms = p.Int(p.field("A")), p.Int(p.field("Terms"))
				p.eachBlock(func(scale, zero vec.Vec) { block(totals, scale, zero) })
				at := p.Int(out)
				for _, row := range totals {
					for _, part := range row[1:] {
						p.Set(row[0], p.Add(row[0], part))
					}
					p.Store(at.At(0), row[0])
					p.Inc(at, p.field("OutStride"))
				}
				p.Inc(out, p.Bytes())
			})
		})
	}
}

// skip moves past vectors of B, and asks for as many further on: the hardware's own prefetching stops at each page.
func (p *blockPanels) skip(vectors int) {
	const distance = 6144
	for line := 0; line < vectors*p.Bytes(); line += 64 {
		p.Prefetch(1, p.b.At(distance+line))
	}
	p.Inc(p.b, vectors*p.Bytes())
}

func (p *blockPanels) byteBlock(totals [][]vec.Vec, scale, zero vec.Vec) {
	sums := zeros(p.Kernel, len(totals))
	dot := func(weights vec.Vec, quad int) {
		for r, sum := range sums {
			if at := p.a.At(4 * (quad*len(sums) + r)); p.IsAVX512() && !p.dot.saturates {
				p.Raw("VPDPBUSD.BCST %v, %v, %v", at, weights, sum)
			} else {
				p.dot.add(p.Kernel, sum, weights, p.dot.load(p.Kernel, at), false)
			}
		}
	}
	p.Repeat(p.field("Chunks"), func() {
		nibbles := p.Bits(0x0f0f0f0f)
		for v := range p.bits / 2 {
			switch packed := p.Load(p.b.At(v * p.Bytes())); {
			case p.bits == 4:
				dot(p.And(packed, nibbles), 2*v)
				dot(p.And(p.ShiftRight(packed, 4), nibbles), 2*v+1)
			case p.IsNEON():
				dot(p.Xor(packed, p.Bits(0x80808080)), v)
			case !p.dot.saturates:
				dot(packed, v)
			default: // in two parts of at most 128, whose products cannot saturate
				dot(p.And(packed, p.Bits(0x7f7f7f7f)), v)
				dot(p.And(packed, p.Bits(0x80808080)), v)
			}
		}
		p.skip(p.bits / 2)
		p.Inc(p.a, chunk*len(sums))
	})
	if p.bits == 8 && p.IsNEON() {
		zero = p.Sub(zero, p.Const(128))
	}
	for r, sum := range sums {
		centred := p.ToFloat(sum)
		p.Deduct(centred, zero, p.Broadcast(p.terms.At(8*r+4)))
		p.Accumulate(totals[r][0], centred, p.Mul(scale, p.Broadcast(p.terms.At(8*r))))
	}
	p.Inc(p.terms, 8*len(sums))
}

// eachWeight runs body on the rows of a block as floats, with their place in their chunk.
func (p *blockPanels) eachWeight(scale, zero vec.Vec, body func(weight vec.Vec, place int)) {
	p.Repeat(p.field("Chunks"), func() {
		perVector := 32 / p.bits
		for v := range chunk / perVector {
			packed := p.Load(p.b.At(v * p.Bytes()))
			for i := range perVector {
				code, low := packed, i%4*8+i/4*4
				if low > 0 {
					code = p.ShiftRight(code, low)
				}
				if low+p.bits < 32 {
					code = p.And(code, p.Bits(1<<p.bits-1))
				}
				// One multiply-add would leave a remainder where the code is the zero.
				body(p.Mul(p.Sub(p.ToFloat(code), zero), scale), v*perVector+i)
			}
		}
		p.skip(p.bits / 2)
	})
}

func (p *blockPanels) floatBlock(totals [][]vec.Vec, scale, zero vec.Vec) {
	p.eachWeight(scale, zero, func(weight vec.Vec, place int) {
		for r, parts := range totals {
			at, total := p.a.At(4*(place*len(totals)+r)), parts[place%len(parts)]
			if p.IsAVX512() {
				p.Raw("VFMADD231PS.BCST %v, %v, %v", at, weight, total)
			} else {
				p.Accumulate(total, weight, p.Factor(at))
			}
		}
		if place == chunk-1 {
			p.Inc(p.a, 4*chunk*len(totals))
		}
	})
}

func (p *blockPanels) unpack() {
	out := p.start()
	stride := p.Int(p.field("OutStride"))
	p.Repeat(p.field("Panels"), func() {
		at := p.Int(out)
		p.eachBlock(func(scale, zero vec.Vec) {
			p.eachWeight(scale, zero, func(weight vec.Vec, _ int) {
				p.Store(at.At(0), weight)
				p.Inc(at, stride)
			})
		})
		p.Inc(out, p.Bytes())
	})
}

func quantizeBlocks(k *vec.Kernel) {
	codes, terms, x, size := k.Arg("codes"), k.Arg("terms"), k.Arg("x"), k.Arg("size")
	stride, left := k.Times(k.Arg("termsStride"), 4), k.Len("x")
	k.While(left.Above(0), func() {
		peak := k.Copy(k.Const(1e-30))
		k.EachWhole(size, 1, func(s vec.Span) { k.Set(peak, k.StrictMax(peak, k.Abs(s.Load(x)))) })
		peak = k.Fold(peak, k.StrictMax)
		inverse, sum := k.Div(k.Const(127), peak), k.Zero()
		k.EachWhole(size, 1, func(s vec.Span) {
			code := k.ToInt(k.Mul(s.Load(x), inverse))
			k.Narrow(vec.Int8, s.At(codes, 1), code)
			k.Set(sum, k.AddInt(sum, code))
		})
		k.StoreFirst(terms.At(0), k.Mul(peak, k.Const(1.0/127)))
		k.StoreFirst(terms.At(4), k.ToFloat(k.Fold(sum, k.AddInt)))
		k.Inc(terms, stride)
		k.Inc(codes, size)
		k.Inc(x, k.Times(size, 4))
		k.Dec(left, size)
	})
}
