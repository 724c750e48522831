package gemm

import (
	"github.com/tenon/tenon/backend/cpu/internal/isa"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// Kernel describes one way to multiply tiles of bytes or of bfloat16.
type Kernel struct {
	Name  string
	Needs isa.Features // which include those of the one level that it serves

	// A tile has MR rows and up to NR columns, in multiples of Lanes. A step takes KR bytes of each row.
	MR, NR, KR, Lanes int
	// Packed is the room that a byte of a row takes once it is packed, or 0 if rows are read where they lie.
	Packed int
	// Pack, if set, rearranges rows in place once they have been copied.
	Pack func(simd.TileArgs)
	Run  func(simd.TileArgs)

	// These describe kernels for bytes.
	Center    int32                // what Run subtracts from each byte of A
	Saturates bool                 // the first two weights of a word, and the last two, must add up to at most 128 in magnitude
	Octets    bool                 // it takes [simd.TileArgs.Octets], and the limit is then on four weights
	Depthwise func(simd.TileArgs)  // optional
	Blocks    func(simd.BlockArgs) // optional

	// Splits marks a kernel for bfloat16 that is fast enough to multiply float32 in parts.
	Splits bool
	// Dots, if set, marks a kernel for bfloat16 that has FMA's tiles, and none of its own to Run.
	Dots simd.Dots

	isTwin bool
}

const avx512 = isa.AVX2 | isa.AVX512

// byteKernels is in order of preference.
var byteKernels = []Kernel{
	{Name: "amx", Needs: avx512 | isa.AMXInt8, MR: 32, NR: 32, KR: 64, Lanes: 16, Packed: 1, Run: simd.ByteTilesAMX},
	{
		Name: "avx512-vnni", Needs: avx512 | isa.AVX512VNNI, MR: 6, NR: 64, KR: 4, Lanes: 16,
		Run: simd.ByteTilesAVX512VNNI, Depthwise: simd.ByteDepthwiseAVX512VNNI, Blocks: simd.ByteBlocksAVX512VNNI,
	},
	{
		Name: "avx512", Needs: avx512, MR: 6, NR: 64, KR: 4, Lanes: 16, Saturates: true,
		Run: simd.ByteTilesAVX512, Depthwise: simd.ByteDepthwiseAVX512, Blocks: simd.ByteBlocksAVX512,
	},
	{Name: "avx-vnni", Needs: isa.AVX2 | isa.AVXVNNI, MR: 6, NR: 16, KR: 4, Lanes: 8, Run: simd.ByteTilesAVXVNNI, Blocks: simd.ByteBlocksAVXVNNI},
	{
		Name: "avx2", Needs: isa.AVX2, MR: 6, NR: 16, KR: 4, Lanes: 8, Saturates: true, Octets: true,
		Run: simd.ByteTilesAVX2, Depthwise: simd.ByteDepthwiseAVX2, Blocks: simd.ByteBlocksAVX2,
	},
	{Name: "avx2-int16", Needs: isa.AVX2, MR: 6, NR: 16, KR: 4, Lanes: 8, Packed: 2, Pack: simd.WidenRowsAVX2, Run: simd.ByteTilesAVX2Int16},
	{Name: "i8mm", Needs: isa.NEON | isa.NEONI8MM, MR: 12, NR: 8, KR: 16, Lanes: 8, Packed: 1, Pack: simd.PairRowsNEON, Run: simd.ByteTilesI8MM},
	{Name: "neon-dot", Needs: isa.NEON | isa.NEONDot, MR: 6, NR: 16, KR: 4, Lanes: 4, Center: 128, Run: simd.ByteTilesNEONDot, Blocks: simd.ByteBlocksNEONDot},
	{
		Name: "neon", Needs: isa.NEON, MR: 6, NR: 16, KR: 4, Lanes: 4, Center: 128,
		Run: simd.ByteTilesNEON, Depthwise: simd.ByteDepthwiseNEON, Blocks: simd.ByteBlocksNEON,
	},
}

// portableBytes serves where no other kernel does.
var portableBytes = Kernel{Name: "portable", MR: 6, NR: 16, KR: 4, Lanes: 4, Run: simd.ByteTilesGo, Depthwise: simd.ByteDepthwiseGo, Blocks: simd.ByteBlocksGo}

// bfloat16Kernels is in order of preference. Where none serves, FMA does.
var bfloat16Kernels = []Kernel{
	{Name: "amx", Needs: avx512 | isa.AMXBF16, MR: 32, NR: 32, KR: 64, Lanes: 16, Packed: 1, Run: simd.BFloat16TilesAMX, Splits: true},
	{Name: "avx512-bf16", Needs: avx512 | isa.AVX512BF16, MR: 8, NR: 64, KR: 4, Lanes: 16, Packed: 1, Dots: simd.DotsAVX512},
	{Name: "bfmmla", Needs: isa.NEON | isa.NEONBF16, MR: 12, NR: 8, KR: 16, Lanes: 8, Packed: 1, Pack: simd.PairRowsNEON, Run: simd.BFloat16TilesBFMMLA},
}
