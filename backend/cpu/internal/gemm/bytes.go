package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// oddLines rounds bytes up to an odd number of cache lines, which spreads rows over all the sets of a cache.
func oddLines(bytes int) int { return (ints.CeilDiv(bytes, simd.CacheLine) | 1) * simd.CacheLine }

// RowsLen returns the room that [Kernel.PackRows] needs for rows of so many bytes.
func (k *Kernel) RowsLen(rows, bytes int) int {
	if k.Packed == 0 {
		return 0
	}
	return ints.RoundUp(rows, k.MR) * k.rowStride(bytes)
}

func (k *Kernel) rowStride(bytes int) int { return oddLines(k.Packed * ints.RoundUp(bytes, k.KR)) }

// Overrun returns how many bytes past a panel the kernel may read. They meet zeros.
func (k *Kernel) Overrun() int { return (k.KR - 4) * k.NR }

// PackRows puts rows of bytes, which args finds where they lie, in the form that the kernel reads, and points args at them.
// If fresh is false, room holds them already.
func (k *Kernel) PackRows(args *simd.TileArgs, room []uint8, fresh bool) {
	if k.Packed == 0 {
		return
	}
	source, length := *args, args.Taps*args.Depth
	room = room[:k.RowsLen(args.Rows, length)]
	args.A, args.AStride, args.Depth = &room[0], k.rowStride(length), ints.RoundUp(length, k.KR)
	if !fresh {
		return
	}
	for r, start := range unsafe.Slice(source.RowOffsets, source.Rows) {
		row := room[r*args.AStride:][:args.Depth]
		for _, tap := range unsafe.Slice(source.TapOffsets, source.Taps) {
			row = row[copy(row, unsafe.Slice((*uint8)(unsafe.Add(unsafe.Pointer(source.A), start+tap)), source.Depth)):]
		}
		clear(row)
	}
	if k.Pack != nil {
		k.Pack(*args)
	}
}
