package gemm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/isa"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

// eachCheck calls test with each kernel and each check that it must pass.
func eachCheck(test func(name string, k *Kernel, c *check)) {
	for i := range byteKernels {
		k := &byteKernels[i]
		test(k.Name, k, &bytesCheck)
		if k.Depthwise != nil {
			test(k.Name+" depthwise", k, &depthwiseCheck)
		}
		if k.Blocks != nil {
			test(k.Name+" blocks", k, &blocksCheck)
		}
	}
	for i := range bfloat16Kernels {
		test(bfloat16Kernels[i].Name+" bfloat16", &bfloat16Kernels[i], &bfloat16Check)
	}
}

// A kernel that fails its check is passed over in silence, so only this test shows it.
func TestTheProcessorsKernelsPassTheirChecks(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		eachCheck(func(name string, k *Kernel, c *check) {
			if !k.runsHere() {
				return
			}
			t.Run(name, func(t *testing.T) {
				if !c.passes(k) {
					t.Error("it fails")
				}
				if k.Dots == 0 && (c == &bytesCheck || c == &bfloat16Check) {
					equalsTwin(t, k, c)
				}
			})
		})
	})
}

// equalsTwin compares a kernel with its twin on rows around each height of tile, in memory that ends at an unmapped page.
func equalsTwin(t *testing.T, k *Kernel, c *check) {
	const depth, parts = 128, 2 // in bytes, and of each operand
	random := rand.New(rand.NewPCG(1, 2))
	operand := func(bytes, lo, hi int) []uint8 {
		data := simdtest.Integers[uint8](t, random, bytes, lo, hi)
		if c == &bfloat16Check {
			simd.ToBFloat16(unsafe.Slice((*uint16)(unsafe.Pointer(&data[0])), bytes/2), simdtest.Integers[float32](t, random, bytes/2, -99, 99))
		}
		return data
	}
	for cols := k.Lanes; cols <= k.NR; cols += k.Lanes {
		for _, rows := range []int{1, 2, k.MR/2 - 1, k.MR / 2, k.MR/2 + 1, k.MR, k.MR + 1, 2*k.MR + 3} {
			room, starts := ints.RoundUp(rows, k.MR), make([]int, rows)
			for r := range starts {
				starts[r] = r * parts * depth
			}
			terms := []simd.Term{{}, {A: depth}, {B: depth * cols}}
			args := simd.TileArgs{
				A: &operand(room*parts*depth, 0, 255)[0], Rows: rows, Depth: depth, B: unsafe.Pointer(&operand(parts*depth*cols, -64, 64)[0]), Cols: cols,
				RowOffsets: &starts[0], TapOffsets: new(0), Taps: 1, Terms: &terms[0], TermCount: 1, SumsStride: 4 * cols, AheadStep: 100,
			}
			if k.Packed > 0 {
				args.AStride = parts * depth
			}
			if k.Splits {
				args.TermCount = len(terms)
			}
			initial := simdtest.Guarded[int32](t, cols)
			copy(simd.View[byte](initial), simd.View[byte](simdtest.Integers[float32](t, random, cols, -999, 999)))
			want, got := k.sumsOf(c.twin, args, initial), simdtest.Guarded[int32](t, room*cols)
			for i, weight := range unsafe.Slice((*int8)(args.B), depth*cols) {
				initial[i/4%cols] += k.Center * int32(weight)
			}
			if k.Pack != nil {
				k.Pack(args)
			}
			args.Initial, args.Sums = unsafe.Pointer(&initial[0]), unsafe.Pointer(&got[0])
			k.Run(args)
			if !slices.Equal(got[:len(want)], want) {
				t.Fatalf("%d rows by %d columns differ from the twin's", rows, cols)
			}
		}
	}
}

func TestTwinsPassTheChecks(t *testing.T) {
	eachCheck(func(name string, k *Kernel, c *check) {
		twin := k.twin(c.twin)
		if c == &blocksCheck || c == &depthwiseCheck {
			twin.Lanes = simd.Current().Lanes()
		}
		if !c.passes(twin) {
			t.Errorf("the twin of %s fails", name)
		}
	})
}

func TestAFaultyKernelIsPassedOver(t *testing.T) {
	sums := func(args simd.TileArgs) []uint32 {
		return unsafe.Slice((*uint32)(args.Sums), (args.Rows-1)*args.SumsStride/4+args.Cols)
	}
	type fault struct {
		name          string
		before, after func(args *simd.TileArgs)
	}
	nothing := func(*simd.TileArgs) {}
	shared := []fault{
		{"it skips the last row", func(args *simd.TileArgs) { args.Rows-- }, nothing},
		{"it skips the last step", func(args *simd.TileArgs) { args.Depth -= 64 }, nothing},
		{"a narrow tile is wrong", nothing, func(args *simd.TileArgs) {
			if args.Cols == 16 {
				sums(*args)[0] ^= 1 << 22
			}
		}},
	}
	floats := append([]fault{
		{"it skips the least term", func(args *simd.TileArgs) {
			if args.TermCount == len(termOrder) {
				args.Terms, args.TermCount = &unsafe.Slice(args.Terms, 2)[1], args.TermCount-1
			}
		}, nothing},
		{"its sums have 20 bits", nothing, func(args *simd.TileArgs) {
			for i := range sums(*args) {
				sums(*args)[i] &= math.MaxUint32 &^ 0xf
			}
		}},
	}, shared...)
	for _, c := range []struct {
		sound  Kernel
		check  *check
		faults []fault
	}{{byteKernels[0], &bytesCheck, shared}, {bfloat16Kernels[0], &bfloat16Check, floats}} {
		for _, f := range c.faults {
			kernels := []Kernel{*c.sound.twin(c.check.twin), *c.sound.twin(c.check.twin)}
			kernels[0].Run = func(args simd.TileArgs) {
				f.before(&args)
				c.check.twin(args)
				f.after(&args)
			}
			kernels[0].Needs, kernels[1].Needs = levelNeeds(), levelNeeds()
			if (Choice{}).find(kernels, func(*Kernel) bool { return true }, c.check) != &kernels[1] {
				t.Errorf("a kernel is used though %s", f.name)
			}
		}
	}
}

func levelNeeds() isa.Features {
	return map[simd.Level]isa.Features{simd.NEON: isa.NEON, simd.AVX2: isa.AVX2, simd.AVX512: avx512}[simd.Current()]
}

func BenchmarkChecks(b *testing.B) {
	eachCheck(func(name string, k *Kernel, c *check) {
		if k.runsHere() {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					c.passes(k)
				}
			})
		}
	})
}
