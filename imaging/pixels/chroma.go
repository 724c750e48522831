package pixels

import "image"

func clampByte(v int) uint8 { return uint8(min(max(v, 0), 255)) }

// neighbor returns the luma position, from first to before end, of the chroma sample that is second nearest
// to position i, where there is one sample for every two positions.
func neighbor(i, first, end int) int {
	if other := i&^1 + (i&1*2-1)*2; other >= first && other < end {
		return other
	}
	return i
}

// chroma interpolates between the four nearest samples, with weights of 3/4 and 1/4 along each
// subsampled axis, and adds bias sixteenths before it rounds down. The results are centered on 0.
func chroma(p *image.YCbCr, x, y, bias int) (blue, red int) {
	otherX, otherY := x, y
	ratio := p.SubsampleRatio
	if ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422 {
		otherX = neighbor(x, p.Rect.Min.X, p.Rect.Max.X)
	}
	if ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440 {
		otherY = neighbor(y, p.Rect.Min.Y, p.Rect.Max.Y)
	}
	near, across, down, far := p.COffset(x, y), p.COffset(otherX, y), p.COffset(x, otherY), p.COffset(otherX, otherY)
	blend := func(plane []uint8) int {
		return (9*int(plane[near])+3*int(plane[across])+3*int(plane[down])+int(plane[far])+bias)>>4 - 128
	}
	return blend(p.Cb), blend(p.Cr)
}

// jpegPixels upsamples as ONNX asks, rounding halves down and up in turn, and converts as JFIF defines.
func jpegPixels(p *image.YCbCr) At {
	return func(x, y int) (r, g, b uint8) {
		bias := 8 - x&1
		switch p.SubsampleRatio {
		case image.YCbCrSubsampleRatio422:
			bias = 4 << (x & 1)
		case image.YCbCrSubsampleRatio440:
			bias = 4 << (y & 1)
		}
		blue, red := chroma(p, x, y, bias)
		luma := int(p.Y[p.YOffset(x, y)])<<16 + 1<<15
		return clampByte((luma + 91881*red) >> 16), clampByte((luma - 22554*blue - 46802*red) >> 16), clampByte((luma + 116130*blue) >> 16)
	}
}

// webpPixels converts from BT.601's range, where luma is 16 to 235, with the 14-bit factors and the rounding of libwebp.
func webpPixels(p *image.YCbCr) At {
	return func(x, y int) (r, g, b uint8) {
		blue, red := chroma(p, x, y, 8)
		luma, u, v := int(p.Y[p.YOffset(x, y)])*19077>>8, blue+128, red+128
		return clampByte((luma + v*26149>>8 - 14234) >> 6), clampByte((luma - u*6419>>8 - v*13320>>8 + 8708) >> 6),
			clampByte((luma + u*33050>>8 - 17685) >> 6)
	}
}
