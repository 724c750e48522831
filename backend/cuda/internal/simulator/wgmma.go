package simulator

import (
	"math"
	"strings"

	"github.com/x448/float16"
)

const wgmmaDepth = 16

// readLine returns a row of a, or a column of b, from the matrix that a descriptor names.
func (k *kernel) readLine(descriptor uint64, line int, acrossK, brain bool) (values [wgmmaDepth]float64) {
	const size, swizzle128 = 2, 1
	field := func(shift int) int { return int(descriptor >> shift & 0x3fff << 4) }
	start, leading, stride := field(0), field(16), field(32)
	if descriptor>>62 != swizzle128 {
		fail("the descriptor %#x is not of swizzled rows of 128 bytes", descriptor)
	}
	for i := range values {
		at := start + line/8*stride + line%8*rowBytes + i*size
		if acrossK {
			at = start + line/64*leading + line%64*size + i/8*stride + i%8*rowBytes
		}
		bits := uint16(get(k.dynamic[swizzled(at):][:size]))
		if brain {
			values[i] = float64(math.Float32frombits(uint32(bits) << 16))
		} else {
			values[i] = float64(float16.Frombits(bits).Float32())
		}
	}
	return values
}

// multiplyAsync is wgmma, of which each of four warps has 16 rows. It reads its factors only when it is
// waited for, and rounds toward zero, as measurements of tensor cores have found.
func (p *parser) multiplyAsync(name string, operands []string) func([]thread) {
	sums, brain, single := p.list(operands[0]), strings.HasSuffix(name, ".f32.bf16.bf16"), typeOf("f32")
	if !brain && !strings.HasSuffix(name, ".f32.f16.f16") || strings.Join(operands[4:7], "") != "110" {
		fail("this form of %s is not known", name)
	}
	a, b, adds, acrossK := p.register(operands[1]), p.register(operands[2]), p.register(operands[3]), operands[7] == "1"
	return func(warp []thread) {
		first := &warp[0]
		ofA, ofB, keeps := first.r[a], first.r[b], first.r[adds]&1 == 1
		first.open = append(first.open, func() {
			var rows [16][wgmmaDepth]float64
			for i := range rows {
				rows[i] = first.readLine(ofA, first.id/warpSize%4*16+i, false, brain)
			}
			for j := range 2 * len(sums) {
				column := first.readLine(ofB, j, acrossK, brain)
				for i, row := range &rows {
					held, sum := &warp[i%8*4+j%8/2].r[sums[j/8*4+i/8*2+j%2]], 0.0
					if keeps {
						sum = single.float(*held)
					}
					for k, v := range &column {
						sum += row[k] * v
					}
					*held = single.round(sum, "rz")
					if math.Abs(sum) >= 0x1p128 {
						*held = single.round(sum, "")
					}
				}
			}
		})
	}
}
