package quantized

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/quant"
)

// blockWeights is the weight of a BlockLayer, as [simd.BlockArgs] describes it.
type blockWeights struct {
	bits           int // 2-bit codes are held in 4
	lanes          int
	panels, blocks int
	chunks         int // in a block
	panelBytes     int
	data           []uint8
	zeros          []uint8
	zerosStep      int // 0 if all blocks have the same zero
}

// argsFor describes some panels, and where the result of a micro-kernel goes.
func (w *blockWeights) argsFor(first, panels int, out []float32, stride int) simd.BlockArgs {
	return simd.BlockArgs{
		B: unsafe.Pointer(&w.data[first*w.panelBytes]), Bits: w.bits, Panels: panels, Blocks: w.blocks, Chunks: w.chunks,
		Zeros: &w.zeros[first*w.blocks*w.zerosStep], ZerosStep: w.zerosStep, Out: &out[0], OutStride: 4 * stride,
	}
}

func packBlockWeights(op quant.MatMulNBits, n *backend.Node) *blockWeights {
	w := &blockWeights{bits: max(op.Bits, 4), lanes: simd.Current().Lanes(), blocks: op.Blocks(), chunks: op.BlockSize / simd.BlockChunk}
	w.panels, w.panelBytes = ints.CeilDiv(op.N, w.lanes), w.blocks*w.lanes*(4+op.BlockSize*w.bits/8)
	w.data, w.zeros = backend.NewWeights[uint8](n, w.panels*w.panelBytes), slices.Repeat([]uint8{1 << (op.Bits - 1)}, w.lanes)
	var zeros []uint8
	if given := n.In[blockZeros].Const; given != nil {
		zeros, w.zerosStep, w.zeros = given.Bytes(), w.lanes, backend.NewWeights[uint8](n, w.panels*w.blocks*w.lanes)
	}
	codes, scales := n.In[blockCodes].Const.Bytes(), n.In[blockScales].Const.Bytes()
	given, held := len(codes)/op.N, w.blocks*op.BlockSize*w.bits/8 // bytes in a column
	n.Parallel(w.panels, func(lo, hi int) {
		columns, panelCodes := simd.Aligned[uint8](w.lanes*held), simd.Aligned[uint8](w.lanes*held)
		for panel := lo; panel < hi; panel++ {
			first, data := panel*w.lanes, w.data[panel*w.panelBytes:][:w.panelBytes]
			count := min(w.lanes, op.N-first)
			holdCodes(columns, codes[first*given:][:count*given], op.Bits)
			simd.Transpose(simd.View[float32](panelCodes), w.lanes, simd.View[float32](columns), held/4, w.lanes, held/4)
			for block := range w.blocks {
				for lane := range count {
					*(*[4]uint8)(data[4*lane:]) = [4]uint8(scales[4*((first+lane)*w.blocks+block):])
					if bit := block * op.Bits; zeros != nil {
						w.zeros[(panel*w.blocks+block)*w.lanes+lane] = zeros[(first+lane)*(len(zeros)/op.N)+bit/8] >> (bit % 8) & (1<<op.Bits - 1)
					}
				}
				size := len(panelCodes) / w.blocks
				copy(data[4*w.lanes:], panelCodes[block*size:][:size])
				data = data[4*w.lanes+size:]
			}
		}
	})
	n.Unpacks(blockScales, w.unpackScales)
	if op.Bits == w.bits && given == held {
		n.Unpacks(blockCodes, func(into []byte) { w.unpackCodes(into, held) })
	}
	return w
}

// blockOf returns one block of the panel that holds a column, from that column's lane on.
func (w *blockWeights) blockOf(column, block int) []uint8 {
	return w.data[column/w.lanes*w.panelBytes+block*(w.panelBytes/w.blocks)+4*(column%w.lanes):]
}

func (w *blockWeights) unpackScales(scales []byte) {
	for i := range len(scales) / 4 {
		copy(scales[4*i:][:4], w.blockOf(i/w.blocks, i%w.blocks))
	}
}

// unpackCodes writes codes of 4 or 8 bits, of which a column has size bytes.
func (w *blockWeights) unpackCodes(codes []byte, size int) {
	perBlock := size / w.blocks
	for at := 0; at < len(codes); at += 4 {
		copy(codes[at:][:4], w.blockOf(at/size, at%size/perBlock)[(4+at%perBlock)*w.lanes:])
	}
	for ; w.bits == 4 && len(codes) >= 8; codes = codes[8:] {
		// Each shuffle turns the three bits of a nibble's place by one, so two more bring it back.
		binary.LittleEndian.PutUint64(codes, shuffleNibbles(shuffleNibbles(binary.LittleEndian.Uint64(codes))))
	}
}

// holdCodes copies whole blocks of codes in the order and width that the micro-kernel takes.
func holdCodes(held, codes []uint8, bits int) {
	switch bits {
	case 8:
		copy(held, codes)
	case 4:
		for ; len(codes) >= 8; held, codes = held[8:], codes[8:] {
			binary.LittleEndian.PutUint64(held, shuffleNibbles(binary.LittleEndian.Uint64(codes)))
		}
	default:
		for ; len(codes) >= 4; held, codes = held[8:], codes[4:] {
			binary.LittleEndian.PutUint64(held, shuffleNibbles(widenPairs(binary.LittleEndian.Uint32(codes))))
		}
	}
}

// shuffleNibbles moves the first four of each eight nibbles to the low halves of their bytes, and the rest to the high.
func shuffleNibbles(word uint64) uint64 {
	swap := (word ^ word>>8) & 0x0000ff00_0000ff00
	word ^= swap | swap<<8
	swap = (word ^ word>>4) & 0x00f000f0_00f000f0
	return word ^ (swap | swap<<4)
}

// widenPairs gives each two bits a nibble.
func widenPairs(pairs uint32) uint64 {
	word := uint64(pairs)
	word = (word | word<<16) & 0x0000ffff_0000ffff
	word = (word | word<<8) & 0x00ff00ff_00ff00ff
	word = (word | word<<4) & 0x0f0f0f0f_0f0f0f0f
	return (word | word<<2) & 0x33333333_33333333
}
