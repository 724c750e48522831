package conv

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// A filter with fewer weights or outputs saves too little by being narrow to repay widening it.
const minNarrowWeights, minNarrowOutputs = 1 << 15, 64

func narrow(format simd.Half, y []uint16, x []float32) {
	if format == simd.Float16 {
		simd.ToFloat16(y, x)
	} else {
		simd.ToBFloat16(y, x)
	}
}

// narrowFormat returns a 16-bit format that holds every weight exactly, as for a model in half precision, or 0.
func (w *weights) narrowFormat(groups int) simd.Half {
	if len(w.data) < minNarrowWeights || w.outputs/groups < minNarrowOutputs {
		return 0
	}
	for _, format := range []simd.Half{simd.Float16, simd.BFloat16} {
		if holdsAll(format, w.data) {
			return format
		}
	}
	return 0
}

func holdsAll(format simd.Half, values []float32) bool {
	const chunk = 256
	var halves [chunk]uint16
	var back [chunk]float32
	for part := range slices.Chunk(values, chunk) {
		narrow(format, halves[:len(part)], part)
		format.Widen(back[:len(part)], halves[:len(part)])
		if !slices.Equal(part, back[:len(part)]) {
			return false
		}
	}
	return true
}

// narrowed returns a copy of a matrix in 16 bits.
func narrowed(n *backend.Node, b gemm.Packed[float32], format simd.Half) gemm.Packed[float32] {
	halves := backend.NewWeights[uint16](n, len(b.Data()))
	narrow(format, halves, b.Data())
	return gemm.PackedHalfIn(halves, format, b.K, b.N)
}
