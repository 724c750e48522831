package main

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

// pointPairs are the points, each also negated, that simd.Winograd has besides 0 and infinity.
var pointPairs = []float64{1, 2, 0.5}

var _ = describe("winograd", func(f *vec.File) {
	f.Kernel("winogradInput(t *Transform, points int)", vec.All, func(k *vec.Kernel) {
		for _, points := range []int{6, 4, 8, 1} {
			k.If(k.Arg("points").Is(points), func() {
				transformLines(k, points, false, func(lines []vec.Vec, store func(vec.Vec)) { winogradInput(k, lines, store) })
			})
		}
	})
	f.Kernel("winogradOutput(t *Transform, points, outputs int)", vec.All, func(k *vec.Kernel) {
		for _, size := range [][2]int{{6, 4}, {4, 2}, {8, 4}, {6, 2}, {8, 2}, {1, 1}} {
			k.If(k.Arg("points").Is(size[0]), func() {
				k.If(k.Arg("outputs").Is(size[1]), func() {
					transformLines(k, size[0], true, func(lines []vec.Vec, store func(vec.Vec)) { winogradOutput(k, lines, size[1], store) })
				})
			})
		}
	})
})

// weighted returns the sum of terms times factors, of which the last is 1.
func weighted(k *vec.Kernel, terms []vec.Vec, factors []float64) vec.Vec {
	sum := terms[len(terms)-1]
	for i, factor := range slices.Backward(factors[:len(terms)-1]) {
		switch factor {
		case 1:
			sum = k.Add(sum, terms[i])
		case -1:
			sum = k.Sub(sum, terms[i])
		default:
			sum = k.MulAdd(terms[i], k.Const(factor), sum)
		}
	}
	return sum
}

// vanishing returns the coefficients, in x², of the polynomial that is 0 at each pair but one.
func vanishing(pairs []float64, except float64) []float64 {
	coefficients := []float64{1}
	for _, p := range pairs {
		if p != except {
			coefficients = slices.Insert(coefficients, 0, 0)
			for i := range len(coefficients) - 1 {
				coefficients[i] -= p * p * coefficients[i+1]
			}
		}
	}
	return coefficients
}

// winogradInput shares the even and the odd terms between the two points of a pair.
func winogradInput(k *vec.Kernel, lines []vec.Vec, store func(vec.Vec)) {
	if len(lines) == 1 {
		store(lines[0])
		return
	}
	var even, odd []vec.Vec
	for i := 0; i < len(lines); i += 2 {
		even, odd = append(even, lines[i]), append(odd, lines[i+1])
	}
	pairs := pointPairs[:len(even)-1]
	store(weighted(k, even, vanishing(pairs, 0)))
	for _, p := range pairs {
		halves := []vec.Vec{weighted(k, odd[:len(pairs)], vanishing(pairs, p)), weighted(k, even[1:], vanishing(pairs, p))}
		store(weighted(k, halves, []float64{p, 1}))
		store(weighted(k, halves, []float64{-p, 1}))
	}
	store(weighted(k, odd, vanishing(pairs, 0)))
}

func winogradOutput(k *vec.Kernel, lines []vec.Vec, outputs int, store func(vec.Vec)) {
	if len(lines) == 1 {
		store(lines[0])
		return
	}
	// The pair at ±1 goes last, where weighted wants a factor of 1.
	var byParity [2][]vec.Vec
	pairs := slices.Clone(pointPairs[:len(lines)/2-1])
	for i := range slices.Backward(pairs) {
		byParity[0] = append(byParity[0], k.Add(lines[2*i+1], lines[2*i+2]))
		byParity[1] = append(byParity[1], k.Sub(lines[2*i+1], lines[2*i+2]))
	}
	slices.Reverse(pairs)
	for output := range outputs {
		var powers []float64
		for _, p := range pairs {
			powers = append(powers, math.Pow(p, float64(output)))
		}
		y := weighted(k, byParity[output%2], powers)
		switch output {
		case 0:
			y = k.Add(y, lines[0])
		case outputs - 1:
			y = k.Add(y, lines[len(lines)-1])
		}
		store(y)
	}
}

// lineWalk follows one side of a simd.Transform.
type lineWalk struct {
	*vec.Kernel
	field          func(name string) vec.Mem
	repeat, stride vec.Int
}

func newLineWalk(k *vec.Kernel, args vec.Int, side string) lineWalk {
	field := func(name string) vec.Mem { return args.Field("Transform_" + side + "+Lines_" + name) }
	return lineWalk{k, field, k.Plus(k.Times(field("Start"), 4), field("Data")), k.Times(field("Stride"), 4)}
}

func (l lineWalk) nextRepeat() { l.Inc(l.repeat, l.Times(l.field("Step"), 4)) }

func (l lineWalk) nextRow(repeats vec.Mem) {
	l.Inc(l.repeat, l.Times(l.Minus(l.field("RowStep"), l.Times(l.field("Step"), repeats)), 4))
}

// transformLines emits the loops of a simd.Transform around combine, and returns from the kernel.
func transformLines(k *vec.Kernel, inputs int, clamps bool, combine func(lines []vec.Vec, store func(vec.Vec))) {
	args := k.Arg("t")
	field := func(name string) vec.Mem { return args.Field("Transform_" + name) }
	from, to, length := newLineWalk(k, args, "From"), newLineWalk(k, args, "To"), k.Int(field("Length"))
	first, end := k.Int(field("First")), field("End")
	ifPresent := func(line int, body func()) { k.If(first.AtMost(line), func() { k.If(k.Int(end).Above(line), body) }) }
	// Only the edges of an image lack lines, and only a last pass clamps; the rest gets a loop without tests.
	vector := func(s vec.Span, careful bool) {
		lines, at := make([]vec.Vec, inputs), k.Address(s.At(from.repeat, 4))
		for i := range lines {
			if careful && !clamps {
				lines[i] = k.Zero()
				ifPresent(i, func() { k.Set(lines[i], k.LoadTail(at.At(0), s.Tail)) })
			} else {
				lines[i] = k.LoadTail(at.At(0), s.Tail)
			}
			k.Inc(at, from.stride)
		}
		line, out := 0, k.Address(s.At(to.repeat, 4))
		combine(lines, func(v vec.Vec) {
			if careful && clamps {
				ifPresent(line, func() { k.StoreTail(out.At(0), k.Clamp(v, k.Broadcast(field("Lo")), k.Broadcast(field("Hi"))), s.Tail) })
			} else {
				k.StoreTail(out.At(0), v, s.Tail)
			}
			k.Inc(out, to.stride)
			line++
		})
	}
	loops := func(careful bool) {
		k.Repeat(field("Rows"), func() {
			k.Repeat(field("Repeats"), func() {
				k.Each(length, 1, func(s vec.Span) { vector(s, careful) })
				from.nextRepeat()
				to.nextRepeat()
			})
			from.nextRow(field("Repeats"))
			to.nextRow(field("Repeats"))
		})
		k.Return()
	}
	k.If(k.Int(field("Edge")).Is(0), func() { loops(false) })
	loops(true)
}
