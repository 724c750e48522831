package simd

import (
	"math"
	"math/bits"
)

// TreeRows is the number of rows that go through a decision tree together.
const TreeRows = 128

// TreeBytes holds a bin, or a leaf, for each of [TreeRows] rows.
type TreeBytes [TreeRows]uint8

// MaxCuts is the most cuts that leave each bin a byte of its own.
const MaxCuts = math.MaxUint8

// TreeCuts holds the lower edges of bins 1 and up as a search tree, in which 2i and 2i+1 follow i.
type TreeCuts struct{ tree [MaxCuts + 1]float32 }

// Set takes at most [MaxCuts] cuts in ascending order.
func (c *TreeCuts) Set(cuts []float32) {
	for bin := 1; bin <= MaxCuts; bin++ {
		cut := float32(math.NaN()) // which nothing reaches
		if bin <= len(cuts) {
			cut = cuts[bin-1]
		}
		c.tree[(len(c.tree)+bin)>>(bits.TrailingZeros(uint(bin))+1)] = cut
	}
}

// Bin sets bins[i] to the number of cuts that are at most x[i], which is 0 for NaN.
func Bin(bins *TreeBytes, x *[TreeRows]float32, cuts *TreeCuts) { treeBin(bins[:], x[:], cuts.tree[:]) }

func treeBinGo(bins []uint8, x, cuts []float32) {
	for i, v := range x {
		at := 1
		for at <= MaxCuts {
			at *= 2
			if cuts[at/2] <= v {
				at++
			}
		}
		bins[i] = uint8(at)
	}
}

// treeSplit is an inner node of a tree whose leaves are numbered from left to right.
// Each byte is there four times, because a word is quicker to load into every lane.
type treeSplit struct{ offset, first, extent, left, right uint32 }

// Tree is a decision tree of at most 256 leaves over binned features. The zero Tree is one leaf.
type Tree struct {
	splits  []treeSplit
	columns int
}

// NewTree returns a tree with room for the splits of the given number of leaves.
func NewTree(leaves int) Tree { return Tree{splits: make([]treeSplit, 0, leaves-1)} }

// Split adds a node, after its parent. A row goes left if its bin in the column is from first
// to last. The leaves on the left are numbered from left on, and those on the right from right on.
func (t *Tree) Split(column uint16, first, last, left, right uint8) {
	const everyByte, signBit = 0x01010101, 0x80
	// The offset by signBit lets a signed comparison, which is all that AVX2 has, stand for an unsigned one.
	t.splits = append(t.splits, treeSplit{
		offset: uint32(column) * TreeRows,
		first:  uint32(first^signBit) * everyByte, extent: uint32((last-first)^signBit) * everyByte,
		left: uint32(left) * everyByte, right: uint32(right) * everyByte,
	})
	t.columns = max(t.columns, int(column)+1)
}

// Leaves finds the leaf of each row. It tries every split on every row, without a branch:
// a row starts at leaf 0, and is at a split's leftmost leaf just when it has reached that split.
func (t *Tree) Leaves(leaves *TreeBytes, columns []TreeBytes) {
	treeLeaves(leaves[:], columns[:t.columns:len(columns)], t.splits)
}

func treeLeavesGo(leaves []uint8, columns []TreeBytes, splits []treeSplit) {
	clear(leaves)
	for _, s := range splits {
		for i, bin := range &columns[s.offset/TreeRows] {
			if leaves[i] == uint8(s.left) && int8(bin-uint8(s.first)) > int8(s.extent) {
				leaves[i] = uint8(s.right)
			}
		}
	}
}

// AddLeaves adds weights[leaves[i]] to sums[i]. Every leaf must be below count.
func AddLeaves(sums *[TreeRows]float32, leaves *TreeBytes, weights *[256]float32, count int) {
	treeAdd(sums[:], leaves[:], weights[:count])
}

func treeAddGo(sums []float32, leaves []uint8, weights []float32) {
	for i, leaf := range leaves {
		sums[i] += weights[leaf]
	}
}
