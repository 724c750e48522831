package main

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

var _ = describe("window", func(f *vec.File) {
	strides := map[int][]vec.Target{1: vec.All, 2: vec.All}
	f.Family("depthwise3By(w *WindowRow, tile int)", strides, func(k *vec.Kernel, stride int) { newWindowRow(k, "Weigh").ofSize(3, stride) })
	f.Family("depthwise5By(w *WindowRow, tile int)", strides, func(k *vec.Kernel, stride int) { newWindowRow(k, "Weigh").ofSize(5, stride) })
	f.Kernel("depthwise7By1(w *WindowRow, tile int)", vec.All, func(k *vec.Kernel) { newWindowRow(k, "Weigh").ofSize(7, 1) })
	f.Family("grouped3By(w *WindowRow, tile int)", strides, func(k *vec.Kernel, stride int) {
		w := newWindowRow(k, "Weigh")
		w.grouped = true
		w.ofSize(3, stride)
	})
	for _, op := range []string{"Weigh", "Sum", "Max"} {
		f.Kernel("window"+op+"(w *WindowRow)", vec.All, func(k *vec.Kernel) { newWindowRow(k, op).ofAnySize() })
	}
})

// windowRow emits a simd.WindowRow, a tile of pixels and a vector of channels at a time.
type windowRow struct {
	*vec.Kernel
	op            string
	grouped       bool
	args, xStride vec.Int
	done          vec.Int // pixels before the tile
	tapStep       vec.Mem // bytes between taps, for a window of any size
}

func newWindowRow(k *vec.Kernel, op string) *windowRow {
	w := &windowRow{Kernel: k, op: op, args: k.Arg("w"), done: k.Int(0)}
	w.xStride = k.Times(w.field("XStride"), 4)
	return w
}

func (w *windowRow) field(name string) vec.Mem { return w.args.Field("WindowRow_" + name) }

// first returns the input pixel of the tile's first tap.
func (w *windowRow) first() vec.Int {
	first := w.Times(w.done, w.field("Stride"))
	w.Inc(first, w.field("First"))
	return first
}

// tile computes width pixels. For each row of the window, row is given the address
// of the first tap, and moves weights past the row.
func (w *windowRow) tile(width int, first vec.Int, row func(sums []vec.Vec, x, weights vec.Int, tail *vec.Tail)) {
	nextWeights := w.Scratch(8)
	w.StoreScalar(vec.Int64, nextWeights, w.Int(w.field("Weights")))
	w.Each(w.Int(w.field("Channels")), 1, func(s vec.Span) {
		sums := []vec.Vec{w.start(s)}
		for len(sums) < width {
			sums = append(sums, w.Copy(sums[0]))
		}
		weights := w.Int(nextWeights)
		w.StoreScalar(vec.Int64, nextWeights, w.Plus(w.Times(w.field("WeightStride"), 4), weights))
		corner := w.Address(s.At(w.Plus(w.Times(first, w.xStride), w.field("X")), 4))
		at := w.Int(w.field("RowStart"))
		w.Repeat(w.field("Rows"), func() {
			once := func() { row(sums, w.Address(corner.At(0).Indexed(at, 4)), weights, s.Tail) }
			if w.grouped {
				w.Repeat(w.field("Group"), once)
			} else {
				once()
			}
			length := w.field("X").Plus(8)
			w.Inc(at, w.field("RowStep"))
			w.If(at.AtLeast(length), func() { w.Dec(at, length) })
		})
		w.finish(sums, s)
	})
}

func (w *windowRow) start(s vec.Span) vec.Vec {
	switch w.op {
	case "Weigh":
		return w.Load(s.At(w.Int(w.field("Bias")), 4))
	case "Sum":
		return w.Zero()
	}
	return w.Copy(w.Const(math.Inf(-1)))
}

func (w *windowRow) finish(sums []vec.Vec, s vec.Span) {
	if w.op == "Sum" {
		divisor := w.Broadcast(w.field("Divisor"))
		for _, sum := range sums {
			w.Set(sum, w.Div(sum, divisor))
		}
	}
	lo, hi := w.Broadcast(w.field("Lo")), w.Broadcast(w.field("Hi"))
	stride := w.Times(w.field("YStride"), 4)
	y := w.Address(s.At(w.Plus(w.Times(w.done, stride), w.field("Y")), 4))
	for _, sum := range sums {
		w.StoreTail(y.At(0), w.Clamp(sum, lo, hi), s.Tail)
		w.Inc(y, stride)
	}
}

// ofSize emits a convolution that loads each pixel of a row once for all the outputs that it adds to.
func (w *windowRow) ofSize(kernel, stride int) {
	for _, width := range []int{8, 7, 4, 1} {
		if kernel == 7 && width == 8 { // AVX2 has too few registers
			continue
		}
		w.If(w.Arg("tile").Is(width), func() {
			w.DoWhile(func() {
				last := w.Minus(w.field("Count"), width)
				w.SetIf(w.done.Above(last), w.done, last)
				first := w.first()
				room := w.Minus(w.field("Width"), first)
				w.tile(width, first, func(sums []vec.Vec, x, weights vec.Int, tail *vec.Tail) {
					load := w.loader(x, weights, tail)
					taps := loadVectors(w.Kernel, weights.At(0), kernel)
					w.Inc(weights, kernel*w.Bytes())
					w.slide(sums, taps, stride, first, room, load, func() { w.Inc(x, w.xStride) })
				})
				w.Inc(w.done, width)
			}, w.done.Below(w.field("Count")))
			w.Return()
		})
	}
}

// loader returns what loads the pixel at x. For a group, it takes a permutation from the weights.
func (w *windowRow) loader(x, weights vec.Int, tail *vec.Tail) func() vec.Vec {
	if !w.grouped {
		return func() vec.Vec { return w.LoadTail(x.At(0), tail) }
	}
	lanes := w.Load(weights.At(0))
	w.Inc(weights, w.Bytes())
	return func() vec.Vec {
		if w.IsNEON() {
			return w.NEON(0x4e000000, "tbl %v.16b, {%v.16b}, %v.16b", w.LoadTail(x.At(0), tail), lanes)
		}
		return w.X86("VPERMPS", w.LoadTail(x.At(0), tail), lanes)
	}
}

func (w *windowRow) slide(sums, taps []vec.Vec, stride int, first, room vec.Int, load func() vec.Vec, next func()) {
	pixels, end := (len(sums)-1)*stride+len(taps), w.NewLabel()
	for i := range pixels {
		add := func() {
			x := load()
			for out, sum := range sums {
				if t := i - out*stride; t >= 0 && t < len(taps) {
					w.Accumulate(sum, x, taps[t])
				}
			}
		}
		if i >= pixels-len(taps)/2 {
			w.JumpIf(room.AtMost(i), end)
		}
		if i < len(taps)/2 {
			w.If(first.AtLeast(-i), add)
		} else {
			add()
		}
		if i < pixels-1 {
			next()
		}
	}
	w.Place(end)
}

// ofAnySize emits whole tiles where no tap is in the padding, and single pixels elsewhere.
func (w *windowRow) ofAnySize() {
	const width = 4
	w.tapStep = w.Scratch(8)
	w.StoreScalar(vec.Int64, w.tapStep, w.Times(w.xStride, w.field("Dilation")))
	step := w.Scratch(8)
	w.StoreScalar(vec.Int64, step, w.Times(w.xStride, w.field("Stride")))
	w.DoWhile(func() {
		first, single, end := w.first(), w.NewLabel(), w.NewLabel()
		last := w.Plus(w.Times(w.Minus(w.field("Kernel"), 1), w.field("Dilation")), w.Times(w.field("Stride"), width-1))
		w.Inc(last, first)
		w.JumpIf(first.Below(0), single)
		w.JumpIf(last.AtLeast(w.field("Width")), single)
		w.JumpIf(w.Plus(w.done, width).Above(w.field("Count")), single)
		w.tile(width, first, func(sums []vec.Vec, x, weights vec.Int, tail *vec.Tail) {
			w.eachTap(x, weights, func(weight vec.Vec) {
				at := w.Int(x)
				for _, sum := range sums {
					w.combine(sum, w.LoadTail(at.At(0), tail), weight)
					w.Inc(at, step)
				}
			})
		})
		w.Inc(w.done, width)
		w.Jump(end)

		w.Place(single)
		w.tile(1, first, func(sums []vec.Vec, x, weights vec.Int, tail *vec.Tail) {
			pixel := w.Int(first)
			w.eachTap(x, weights, func(weight vec.Vec) {
				w.If(pixel.AtLeast(0), func() {
					w.If(pixel.Below(w.field("Width")), func() { w.combine(sums[0], w.LoadTail(x.At(0), tail), weight) })
				})
				w.Inc(pixel, w.field("Dilation"))
			})
		})
		w.Inc(w.done, 1)
		w.Place(end)
	}, w.done.Below(w.field("Count")))
}

func (w *windowRow) eachTap(x, weights vec.Int, body func(weight vec.Vec)) {
	w.Repeat(w.field("Kernel"), func() {
		var weight vec.Vec
		if w.op == "Weigh" {
			weight = w.Load(weights.At(0))
			w.Inc(weights, w.Bytes())
		}
		body(weight)
		w.Inc(x, w.tapStep)
	})
}

func (w *windowRow) combine(sum, x, weight vec.Vec) {
	switch w.op {
	case "Weigh":
		w.Accumulate(sum, x, weight)
	case "Sum":
		w.Set(sum, w.Add(sum, x))
	default:
		w.Set(sum, w.StrictMax(x, sum))
	}
}
