package simd

import "unsafe"

// Deal cuts each row of src into pieces of width bytes, and stacks the pieces of
// each column on a pile of their own in dst. It writes past the caches where it
// can, which is twice as fast for data that is not needed soon.
func Deal(dst []byte, pileStride int, src []byte, srcStride, rows, width, piles int) {
	if rows <= 0 || width <= 0 || piles <= 0 {
		return
	}
	if pileStride < 0 || srcStride < 0 {
		panic("simd: a stride is negative")
	}
	_, _ = dst[(piles-1)*pileStride+rows*width-1], src[(rows-1)*srcStride+piles*width-1]
	aligned := (uintptr(unsafe.Pointer(&dst[0]))|uintptr(pileStride|width))%uintptr(4*level.Lanes()) == 0
	const blockRows = 16 // each is a stream from memory
	blockPiles := max(8*maxSpan/(blockRows*width), 1)
	for r := 0; r < rows; r += blockRows {
		for p := 0; p < piles; p += blockPiles {
			to, from := dst[p*pileStride+r*width:], src[r*srcStride+p*width:]
			if aligned {
				deal(to, pileStride, from, srcStride, min(blockRows, rows-r), width, min(blockPiles, piles-p))
			} else {
				dealGo(to, pileStride, from, srcStride, min(blockRows, rows-r), width, min(blockPiles, piles-p))
			}
		}
	}
}

func dealGo(dst []byte, pileStride int, src []byte, srcStride, rows, width, piles int) {
	for p := range piles {
		for r := range rows {
			copy(dst[p*pileStride+r*width:][:width], src[r*srcStride+p*width:])
		}
	}
}
