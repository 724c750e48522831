package quantized

import (
	"encoding/binary"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/quant"
)

// blockWeights is the weight of a BlockLayer, as [simd.BlockArgs] describes it.
type blockWeights struct {
	bits           int // 2-bit codes are held in 4
	lanes          int
	panels, blocks int
	panelBytes     int
	data           []uint8
	zeros          []uint8
	zerosStep      int // 0 if all blocks have the same zero
}

func packBlockWeights(op quant.MatMulNBits, n *backend.Node) *blockWeights {
	w := &blockWeights{bits: max(op.Bits, 4), lanes: simd.Current().Lanes(), blocks: op.Blocks()}
	w.panels, w.panelBytes = ceilDiv(op.N, w.lanes), w.blocks*w.lanes*(4+op.BlockSize*w.bits/8)
	w.data, w.zeros = simd.Aligned[uint8](w.panels*w.panelBytes), slices.Repeat([]uint8{1 << (op.Bits - 1)}, w.lanes)
	var zeros []uint8
	if given := n.In[blockZeros].Const; given != nil {
		zeros, w.zerosStep, w.zeros = given.Bytes(), w.lanes, make([]uint8, w.panels*w.blocks*w.lanes)
	}
	codes, scales := n.In[blockCodes].Const.Bytes(), n.In[blockScales].Const.Bytes()
	n.Parallel(w.panels, func(lo, hi int) {
		for column := lo * w.lanes; column < min(hi*w.lanes, op.N); column++ {
			panel, lane := column/w.lanes, column%w.lanes
			w.packColumn(w.data[panel*w.panelBytes+4*lane:], op, codes[column*(len(codes)/op.N):], scales[4*column*w.blocks:])
			for block := 0; zeros != nil && block < w.blocks; block++ {
				bit := block * op.Bits
				w.zeros[(panel*w.blocks+block)*w.lanes+lane] = zeros[column*(len(zeros)/op.N)+bit/8] >> (bit % 8) & (1<<op.Bits - 1)
			}
		}
	})
	return w
}

// packColumn writes a column's four bytes of each vector of its panel.
func (w *blockWeights) packColumn(lane []uint8, op quant.MatMulNBits, codes, scales []uint8) {
	stride, at, from := 4*w.lanes, 0, 0
	for block := range w.blocks {
		*(*[4]uint8)(lane[at:]) = [4]uint8(scales[4*block:])
		at += stride
		for range op.BlockSize * w.bits / 32 {
			var word uint32
			switch op.Bits {
			case 8:
				word, from = binary.LittleEndian.Uint32(codes[from:]), from+4
			case 4:
				word, from = shuffleNibbles(binary.LittleEndian.Uint32(codes[from:])), from+4
			default:
				word, from = shuffleNibbles(widenPairs(binary.LittleEndian.Uint16(codes[from:]))), from+2
			}
			binary.LittleEndian.PutUint32(lane[at:], word)
			at += stride
		}
	}
}

// shuffleNibbles moves nibbles 0 to 3 to the low halves of the bytes, and 4 to 7 to the high.
func shuffleNibbles(word uint32) uint32 {
	swap := (word ^ word>>8) & 0x0000ff00
	word ^= swap | swap<<8
	swap = (word ^ word>>4) & 0x00f000f0
	return word ^ (swap | swap<<4)
}

// widenPairs gives each two bits a nibble.
func widenPairs(pairs uint16) uint32 {
	word := uint32(pairs)
	word = (word | word<<8) & 0x00ff00ff
	word = (word | word<<4) & 0x0f0f0f0f
	return (word | word<<2) & 0x33333333
}
