package simd

// Box is a rectangle: its top, left, bottom, right and area.
type Box [5]float32

// Boxes holds each number of a [Box] for many of them.
type Boxes [len(Box{})][]float32

// Overlaps reports whether the intersection over union of box with any of the
// first count others is above limit, which is not negative. NaN is above nothing.
func Overlaps(box *Box, others *Boxes, count int, limit float32) bool {
	const step = 128 // few, since the first boxes tend to settle it
	for lo := 0; lo < count; lo += step {
		hi := min(lo+step, count)
		if maxOverlap(box[:], others[0][lo:hi], others[1][lo:hi], others[2][lo:hi], others[3][lo:hi], others[4][lo:hi]) > limit {
			return true
		}
	}
	return false
}

func maxOverlapGo(box, tops, lefts, bottoms, rights, areas []float32) (largest float32) {
	for i, top := range tops {
		height, width := min(box[2], bottoms[i])-max(box[0], top), min(box[3], rights[i])-max(box[1], lefts[i])
		shared := float32(max(height, 0) * max(width, 0))
		if overlap := shared / (box[4] + areas[i] - shared); overlap > largest {
			largest = overlap
		}
	}
	return largest
}
