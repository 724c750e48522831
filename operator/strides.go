package operator

// SliceStrides returns where a [Slice] of these inputs starts in the first, and how far each axis of its output moves there.
func SliceStrides(in []Info, out []int) (first int, strides []int) {
	dims := in[0].Dims()
	strides = rowMajorStrides(dims)
	starts, _ := in[1].Ints()
	steps, _ := in[4].Ints()
	for i, axis := range ListedAxes(in[3], len(starts), len(dims)) {
		start := starts[i]
		if start < 0 {
			start += dims[axis]
		}
		first += min(max(start, 0), dims[axis]-1) * strides[axis]
		if steps != nil && out[axis] > 1 { // a step that is never taken may be large enough to overflow
			strides[axis] *= steps[i]
		}
	}
	return first, strides
}

// ListedAxes returns the axes that an input lists, counted from the start, or the first count if it is absent.
func ListedAxes(list Info, count, rank int) []int {
	axes, _ := listedAxes(list, count)
	for i, at := range axes {
		axes[i] = (at + rank) % rank
	}
	return axes
}
