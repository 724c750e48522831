package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

const treeRows = 128

// gatherFloats loads, for each lane, the float at table+offset+4*index.
func gatherFloats(k *vec.Kernel, table vec.Int, offset int, index vec.Vec) vec.Vec {
	result, all := k.Zero(), k.NewMask()
	if k.IsAVX512() {
		k.Raw("KXNORW K0, K0, %v", all)
		k.Raw("VGATHERDPS %v(%v)(%v*4), %v, %v", offset, table, index, all, result)
	} else {
		k.Raw("VPCMPEQD %v, %v, %v", result, result, all)
		k.Raw("VGATHERDPS %v, %v(%v)(%v*4), %v", all, offset, table, index, result)
	}
	return result
}

// treeBin searches by halves, on several vectors at once to hide the latency of gathers.
func treeBin(k *vec.Kernel) {
	bins, x, cuts := k.Arg("bins"), k.Arg("x"), k.Arg("cuts")
	found := make([]vec.Vec, k.Registers()/4)
	k.Repeat(treeRows/k.Lanes()/len(found), func() {
		for i := range found {
			found[i] = k.Zero()
		}
		for step := 128; step > 0; step /= 2 {
			for i, bin := range found {
				var cut vec.Vec
				if step == 128 {
					cut = k.Broadcast(cuts.At(4 * (step - 1)))
				} else {
					cut = gatherFloats(k, cuts, 4*(step-1), bin)
				}
				above := k.LessOrEqual(cut, k.Load(x.At(i*k.Bytes())))
				found[i] = k.Select(above, k.Or(bin, k.Bits(uint32(step))), bin)
			}
		}
		for i, bin := range found {
			k.Narrow(vec.Uint8, bins.At(i*k.Lanes()), bin)
		}
		k.Inc(x, len(found)*k.Bytes())
		k.Inc(bins, len(found)*k.Lanes())
	})
}

func treeLeaves(k *vec.Kernel) {
	const splitSize = 20
	columns, split := k.Arg("columns"), k.Arg("splits")
	leaves := make([]vec.Vec, treeRows/k.Bytes())
	for i := range leaves {
		leaves[i] = k.Zero()
	}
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
	if k.IsAVX512() {
		// Four registers hold the weights of most boosted trees, and permuting beats gathering.
		k.If(k.Len("weights").AtMost(64), func() {
			var table [4]vec.Vec
			for i := range table {
				table[i] = k.Load(weights.At(i * k.Bytes()))
			}
			add(func(leaf vec.Vec) vec.Vec {
				low, high, isHigh := k.Copy(leaf), k.Copy(leaf), k.NewMask()
				k.Raw("VPERMI2PS %v, %v, %v", table[1], table[0], low)
				k.Raw("VPERMI2PS %v, %v, %v", table[3], table[2], high)
				k.Raw("VPMOVD2M %v, %v", k.ShiftLeft(leaf, 31-5), isHigh)
				return k.Select(isHigh, high, low)
			})
			k.Return()
		})
	}
	add(func(leaf vec.Vec) vec.Vec { return gatherFloats(k, weights, 0, leaf) })
}

var _ = describe("tree", func(f *vec.File) {
	f.Kernel("treeBin(bins []uint8, x, cuts []float32)", vec.X86, treeBin)
	f.Kernel("treeLeaves(leaves []uint8, columns []TreeBytes, splits []treeSplit)", vec.All, treeLeaves)
	f.Kernel("treeAdd(sums []float32, leaves []uint8, weights []float32)", vec.X86, treeAdd)
})
