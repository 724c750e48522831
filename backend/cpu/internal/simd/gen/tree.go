package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

const treeRows = 128

// gatherFloats loads, for each lane, the float at table+4*index.
func gatherFloats(k *vec.Kernel, table vec.Int, index vec.Vec) vec.Vec {
	result, all := k.Zero(), k.NewMask()
	if k.IsAVX512() {
		k.Raw("KXNORW K0, K0, %v", all)
		k.Raw("VGATHERDPS (%v)(%v*4), %v, %v", table, index, all, result)
	} else {
		k.Raw("VPCMPEQD %v, %v, %v", result, result, all)
		k.Raw("VGATHERDPS %v, (%v)(%v*4), %v", all, table, index, result)
	}
	return result
}

// permuteFloats is gatherFloats, and quicker, for a table in 2, 4 or 8 registers of AVX-512. The index wraps around.
func permuteFloats(k *vec.Kernel, table []vec.Vec, index vec.Vec) vec.Vec {
	if len(table) == 2 {
		result := k.Copy(index)
		k.Raw("VPERMI2PS %v, %v, %v", table[1], table[0], result)
		return result
	}
	half := len(table) / 2
	low, high, isHigh := permuteFloats(k, table[:half], index), permuteFloats(k, table[half:], index), k.NewMask()
	k.Raw("VPTESTMD %v, %v, %v", k.Hold(k.Bits(uint32(half*k.Lanes()))), index, isHigh)
	return k.Select(isHigh, high, low)
}

// treeBin goes down the tree of cuts on several vectors at once, to hide the latency of each level.
func treeBin(k *vec.Kernel) {
	const levels = 8
	bins, x, cuts := k.Arg("bins"), k.Arg("x"), k.Arg("cuts")
	cutAt := func(_ int, at vec.Vec) vec.Vec { return gatherFloats(k, cuts, at) }
	if k.IsAVX512() {
		table := loadVectors(k, cuts.At(0), 1<<levels/k.Lanes())
		cutAt = func(level int, at vec.Vec) vec.Vec {
			first := 1 << level / k.Lanes() &^ 1
			return permuteFloats(k, table[first:max(2*first, 2)], at)
		}
	}
	const abreast = 4
	k.Repeat(treeRows/k.Lanes()/abreast, func() {
		places := several(abreast, func(int) vec.Vec { return k.Copy(k.Bits(1)) })
		for level := range levels {
			for i, at := range places {
				above, left := k.LessOrEqual(cutAt(level, at), k.Load(x.At(i*k.Bytes()))), k.AddInt(at, at)
				places[i] = left
				if k.IsAVX512() {
					k.Raw("VPADDD %v, %v, %v, %v", k.Hold(k.Bits(1)), left, above, left)
				} else {
					places[i] = k.SubInt(left, above.Vec)
				}
			}
		}
		for i, at := range places {
			k.Narrow(vec.Uint8, bins.At(i*k.Lanes()), k.And(at, k.Bits(1<<levels-1)))
		}
		k.Inc(x, len(places)*k.Bytes())
		k.Inc(bins, len(places)*k.Lanes())
	})
}

func treeLeaves(k *vec.Kernel) {
	const splitSize = 20
	columns, split := k.Arg("columns"), k.Arg("splits")
	leaves := zeros(k, treeRows/k.Bytes())
	k.Repeat(k.Len("splits"), func() {
		column := k.LoadScalar(vec.Uint32, split.Field("treeSplit_offset"))
		k.Inc(column, columns)
		field := func(name string) vec.Vec { return k.Broadcast(split.Field("treeSplit_" + name)) }
		first, extent, left, right := field("first"), field("extent"), field("left"), field("right")
		for i, leaf := range leaves {
			switch bin := k.Load(column.At(i * k.Bytes())); {
			case k.IsAVX512():
				outside, moves := k.NewMask(), k.NewMask()
				k.Raw("VPCMPGTB %v, %v, %v", extent, k.X86("VPSUBB", first, bin), outside)
				k.Raw("VPCMPEQB %v, %v, %v, %v", left, leaf, outside, moves)
				k.Raw("VMOVDQU8 %v, %v, %v", right, moves, leaf)
			case k.IsNEON():
				outside := k.NEON(0x4e203400, "cmgt %v.16b, %v.16b, %v.16b", k.NEON(0x6e208400, "sub %v.16b, %v.16b, %v.16b", bin, first), extent)
				here := k.NEON(0x6e208c00, "cmeq %v.16b, %v.16b, %v.16b", leaf, left)
				k.Word(0x6ea01c00, "bit %v.16b, %v.16b, %v.16b", leaf, right, k.And(outside, here))
			default:
				outside := k.X86("VPCMPGTB", extent, k.X86("VPSUBB", first, bin))
				k.Raw("VPMAXUB %v, %v, %v", k.And(k.And(outside, right), k.X86("VPCMPEQB", left, leaf)), leaf, leaf)
			}
		}
		k.Inc(split, splitSize)
	})
	out := k.Arg("leaves")
	for i, leaf := range leaves {
		k.Store(out.At(i*k.Bytes()), leaf)
	}
}

func treeAdd(k *vec.Kernel) {
	sums, leaves, weights := k.Arg("sums"), k.Arg("leaves"), k.Arg("weights")
	add := func(weightOf func(leaf vec.Vec) vec.Vec) {
		for i := range treeRows / k.Lanes() {
			weight, sum := weightOf(k.Widen(vec.Uint8, leaves.At(i*k.Lanes()))), sums.At(i*k.Bytes())
			k.Store(sum, k.Add(k.Load(sum), weight))
		}
	}
	for vectors := 2; k.IsAVX512() && vectors <= 8; vectors *= 2 {
		k.If(k.Len("weights").AtMost(vectors*k.Lanes()), func() {
			table := loadVectors(k, weights.At(0), vectors)
			add(func(leaf vec.Vec) vec.Vec { return permuteFloats(k, table, leaf) })
			k.Return()
		})
	}
	add(func(leaf vec.Vec) vec.Vec { return gatherFloats(k, weights, leaf) })
}

var _ = describe("tree", func(f *vec.File) {
	f.Kernel("treeBin(bins []uint8, x, cuts []float32)", vec.X86, treeBin)
	f.Kernel("treeLeaves(leaves []uint8, columns []TreeBytes, splits []treeSplit)", vec.All, treeLeaves)
	f.Kernel("treeAdd(sums []float32, leaves []uint8, weights []float32)", vec.X86, treeAdd)
})
