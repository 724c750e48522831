package forest

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// column bins a feature. A feature with more thresholds than a byte tells apart has several.
type column struct {
	feature int
	cuts    simd.TreeCuts
}

// binRange is a split's test, as the bins of a column that pass it.
type binRange struct {
	column      uint16
	first, last uint8
}

func asColumns(bytes []uint8) []simd.TreeBytes {
	return unsafe.Slice((*simd.TreeBytes)(bytes), len(bytes)/simd.TreeRows)
}

// binFeatures returns the columns that the splits need, and the range of each split.
func binFeatures(t *forest[float32, uint32]) ([]column, []binRange) {
	splits := t.nodes[t.leaves:]
	byFeature := make([][]uint64, t.features)
	for i, n := range splits {
		byFeature[n.feature] = append(byFeature[n.feature], uint64(n.first+n.extent)<<32|uint64(min(n.extent, 1))<<31|uint64(i))
	}
	var columns []column
	ranges := make([]binRange, len(splits))
	for feature, order := range byFeature {
		slices.Sort(order)
		for len(order) > 0 {
			b := binner{column: column{feature: feature}}
			b.binFrom(keyOf[float32, uint32](float32(math.Inf(-1)))) // which leaves bin 0 to NaN
			for ; len(order) > 0; order = order[1:] {
				split := order[0] & math.MaxInt32
				first, last, ok := b.cut(&splits[split])
				if !ok {
					break
				}
				ranges[split] = binRange{uint16(len(columns)), first, last}
			}
			cuts := make([]float32, len(b.keys))
			for i, k := range b.keys {
				cuts[i] = floatOf(k)
			}
			b.cuts.Set(cuts)
			columns = append(columns, b.column)
		}
	}
	return columns, ranges
}

// binner cuts one column for splits that come in the order of their last keys, tests of equality first.
type binner struct {
	column
	keys []uint32
}

// cut returns the bins of a split's range, or false if the column has no room for its edges.
func (b *binner) cut(n *node[uint32]) (first, last uint8, ok bool) {
	firstBin := 0
	if n.first > 0 {
		firstBin = b.binFrom(n.first)
	}
	endBin := b.binFrom(n.first + n.extent + 1)
	if len(b.keys) > simd.MaxCuts {
		b.keys = b.keys[:simd.MaxCuts]
		return 0, 0, false
	}
	return uint8(firstBin), uint8(endBin - 1), true
}

// binFrom returns the bin that starts at k, and adds it if it is beyond the last. A range starts
// at the lowest number or holds one key, so no edge ever falls inside a bin that is already there.
func (b *binner) binFrom(k uint32) int {
	i := len(b.keys)
	if i == 0 || k > b.keys[i-1] {
		b.keys = append(b.keys, k)
		return i + 1
	}
	for i > 1 && b.keys[i-1] > k {
		i--
	}
	return i
}
