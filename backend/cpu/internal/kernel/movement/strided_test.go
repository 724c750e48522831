package movement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// pattern is an operator with its other inputs, and its meaning: the
// coordinates in the input of an element of the output, or nil for zero.
type pattern struct {
	op     operator.Operator
	rest   []tensor.Value
	dims   []int
	source func(at []int) []int
}

func ints(values ...int) *tensor.Tensor {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return tensor.Vector(wide...)
}

// numbered returns a tensor whose elements are a function of the given numbers, with 0 as the dtype's zero.
func numbered(dtype tensor.DType, numbers, dims []int) *tensor.Tensor {
	texts, complexes := make([]string, len(numbers)), make([]complex128, len(numbers))
	for i, n := range numbers {
		complexes[i] = complex(float64(n), float64(2*n))
		if n != 0 {
			texts[i] = strconv.Itoa(n)
		}
	}
	t := tensor.Vector(texts...)
	if dtype == tensor.Complex128 {
		t = tensor.Vector(complexes...)
	} else if dtype != tensor.String {
		t, _ = tensor.Cast(ints(numbers...), dtype)
	}
	return t.Reshape(dims...)
}

func (p pattern) check(t *testing.T, dtype tensor.DType, dims []int) {
	t.Helper()
	inCount, _ := tensor.Count(dims)
	outCount, _ := tensor.Count(p.dims)
	in, want, at := make([]int, inCount), make([]int, outCount), make([]int, len(p.dims))
	for i := range in {
		in[i] = i + 1
	}
	for i := range want {
		for axis, rest := len(at)-1, i; axis >= 0; axis-- {
			at[axis], rest = rest%p.dims[axis], rest/p.dims[axis]
		}
		if from := p.source(slices.Clone(at)); from != nil {
			for axis, c := range from {
				want[i] = want[i]*dims[axis] + c
			}
			want[i]++
		}
	}
	got := testkit.Eval(t, p.op, append(testkit.Values(numbered(dtype, in, dims)), p.rest...)...)[0].(*tensor.Tensor)
	if !got.Equal(numbered(dtype, want, p.dims)) {
		var rest [][]int
		for _, v := range p.rest {
			rest = append(rest, v.(*tensor.Tensor).Ints())
		}
		t.Fatalf("%T%+v of %v%v with %v gives %v, which differs from its definition", p.op, p.op, dtype, dims, rest, got)
	}
}

func drawTranspose(r *rand.Rand, dims []int) pattern {
	perm, out := r.Perm(len(dims)), slices.Clone(dims)
	for i, axis := range perm {
		out[i] = dims[axis]
	}
	return pattern{operator.Transpose{Perm: perm}, nil, out, func(at []int) []int {
		from := slices.Clone(at)
		for i, axis := range perm {
			from[axis] = at[i]
		}
		return from
	}}
}

// eachAxis is the meaning of an operator that picks along each axis by itself, with -1 for zero.
func eachAxis(op operator.Operator, picks [][]int, rest ...tensor.Value) pattern {
	dims := make([]int, len(picks))
	for i := range picks {
		dims[i] = len(picks[i])
	}
	return pattern{op, rest, dims, func(at []int) []int {
		for i := range at {
			at[i] = picks[i][at[i]]
			if at[i] < 0 {
				return nil
			}
		}
		return at
	}}
}

func drawSlice(r *rand.Rand, dims []int) pattern {
	var starts, ends, axes, steps []int
	picks := make([][]int, len(dims))
	for i, size := range dims {
		step := []int{1, 1, 1, 2, 3, -1, -2}[r.IntN(7)]
		start, end := r.IntN(size/3+1), size-r.IntN(size/3+1)
		if step < 0 {
			start, end = end-1, start-1
		}
		for at := start; (end-at)*step > 0; at += step {
			picks[i] = append(picks[i], at)
		}
		if end < 0 || end < size && r.IntN(2) == 0 {
			end -= size
		}
		starts, ends, axes, steps = append(starts, start), append(ends, end), append(axes, i-len(dims)), append(steps, step)
	}
	return eachAxis(operator.Slice{}, picks, ints(starts...), ints(ends...), ints(axes...), ints(steps...))
}

func drawTile(r *rand.Rand, dims []int) pattern {
	picks, repeats := make([][]int, len(dims)), make([]int, len(dims))
	for i, size := range dims {
		repeats[i] = 1 + r.IntN(2)
		for at := range size * repeats[i] {
			picks[i] = append(picks[i], at%size)
		}
	}
	return eachAxis(operator.Tile{}, picks, ints(repeats...))
}

func drawExpand(r *rand.Rand, dims []int) pattern {
	picks, target := make([][]int, len(dims)), slices.Clone(dims)
	for i, size := range dims {
		if size == 1 {
			target[i] = []int{1, 3, 40}[r.IntN(3)]
		}
		for at := range target[i] {
			picks[i] = append(picks[i], at%size)
		}
	}
	return eachAxis(operator.Expand{}, picks, ints(target...))
}

func drawPad(r *rand.Rand, dims []int) pattern {
	mode := operator.PadMode(r.IntN(4))
	picks, pads := make([][]int, len(dims)), make([]int, 2*len(dims))
	for i, size := range dims {
		choices := []int{0, 0, 1, 2, -(size - 1) / 2, 20 / len(dims) / len(dims)}
		before, after := choices[r.IntN(6)], choices[r.IntN(6)]
		pads[i], pads[len(dims)+i] = before, after
		first, last := max(-before, 0), size-1+min(after, 0)
		for place := -before; place < size+after; place++ {
			at := place
			for at < first || at > last {
				edge := min(max(at, first), last)
				if mode == operator.PadConstant {
					at = -1
					break
				}
				switch {
				case mode == operator.PadEdge || first == last:
					at = edge
				case mode == operator.PadReflect:
					at = 2*edge - at
				case at < first:
					at += last - first + 1
				default:
					at -= last - first + 1
				}
			}
			picks[i] = append(picks[i], at)
		}
	}
	return eachAxis(operator.Pad{Mode: mode}, picks, ints(pads...))
}

func drawGather(r *rand.Rand, dims []int) pattern {
	picks, axis := make([][]int, len(dims)), r.IntN(len(dims))
	for i, size := range dims {
		for at := range size {
			picks[i] = append(picks[i], at)
		}
	}
	indices := make([]int, 1+r.IntN(9))
	picks[axis] = nil
	for i := range indices {
		indices[i] = r.IntN(2*dims[axis]) - dims[axis]
		picks[axis] = append(picks[axis], (indices[i]+dims[axis])%dims[axis])
	}
	return eachAxis(operator.Gather{Axis: axis}, picks, ints(indices...))
}

func drawDims(r *rand.Rand) []int {
	dims, room := make([]int, 1+r.IntN(4)), 24000
	for _, i := range r.Perm(len(dims)) {
		dims[i] = min([]int{1, 2, 3, 4, 5, 17, 70, 131, 5000}[r.IntN(9)], room)
		room /= dims[i]
	}
	return dims
}

var movedDTypes = []tensor.DType{tensor.Int32, tensor.Int32, tensor.Int32, tensor.Uint8, tensor.Int16, tensor.Int64, tensor.Complex128, tensor.String}

func TestMovesMatchTheirDefinitions(t *testing.T) {
	for name, draw := range map[string]func(*rand.Rand, []int) pattern{
		"Transpose": drawTranspose, "Slice": drawSlice, "Tile": drawTile, "Expand": drawExpand, "Pad": drawPad, "Gather": drawGather,
	} {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			for i := range testkit.Draws(96) {
				dims := drawDims(r)
				draw(r, dims).check(t, movedDTypes[i%len(movedDTypes)], dims)
			}
		})
	}
}

func TestSplitCutsAsSliceAndConcatUndoesIt(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for seed := range uint64(testkit.Draws(100)) {
		x := testkit.Random(seed, drawDims(r)...)
		axis := r.IntN(x.Rank())
		first := r.IntN(x.Dims()[axis] + 1)
		second := r.IntN(x.Dims()[axis] - first + 1)
		parts := testkit.Eval(t, operator.Split{Axis: axis, Parts: 3}, x, ints(first, second, x.Dims()[axis]-first-second))
		middle := testkit.Eval(t, operator.Slice{}, x, ints(first), ints(first+second), ints(axis))[0]
		if diff := testkit.Diff(parts[1], middle, 0) + testkit.Diff(testkit.Eval(t, operator.Concat{Axis: axis}, parts...)[0], x, 0); diff != "" {
			t.Fatalf("%v cut at %d and %d of axis %d: %s", x, first, first+second, axis, diff)
		}
	}
}

// workload is a move of a size that models make.
type workload struct {
	op   operator.Operator
	dims []int
	rest []*tensor.Tensor
}

var workloads = []workload{
	{operator.Transpose{Perm: []int{0, 2, 3, 1}}, []int{1, 3, 224, 224}, nil},
	{operator.Transpose{Perm: []int{0, 3, 1, 2}}, []int{1, 224, 224, 3}, nil},
	{operator.Transpose{Perm: []int{0, 2, 3, 1}}, []int{1, 64, 56, 56}, nil},
	{operator.Transpose{Perm: []int{0, 3, 1, 2}}, []int{1, 56, 56, 64}, nil},
	{operator.Transpose{Perm: []int{0, 2, 1, 3}}, []int{1, 128, 12, 32}, nil},
	{operator.Transpose{Perm: []int{0, 2, 1}}, []int{784, 2, 58}, nil},
	{operator.DepthToSpace{Block: 2, ChannelsFirst: true}, []int{1, 12, 112, 112}, nil},
	{operator.DepthToSpace{Block: 3, ChannelsFirst: true}, []int{1, 9, 112, 112}, nil},
	{operator.SpaceToDepth{Block: 2}, []int{1, 3, 224, 224}, nil},
	{operator.Slice{}, []int{1, 3, 224, 224}, []*tensor.Tensor{ints(0, 0), ints(224, 224), ints(2, 3), ints(2, 2)}},
	{operator.Slice{}, []int{8400, 4}, []*tensor.Tensor{ints(2), ints(4), ints(1)}},
	{operator.Slice{}, []int{3136, 48}, []*tensor.Tensor{ints(0), ints(24), ints(1)}},
	{operator.Pad{}, []int{1, 32, 56, 56}, []*tensor.Tensor{ints(0, 0, 1, 1, 0, 0, 1, 1)}},
	{operator.Pad{}, []int{1, 56, 56, 24}, []*tensor.Tensor{ints(0, 0, 0, 0, 0, 0, 0, 8)}},
	{operator.Pad{Mode: operator.PadReflect}, []int{1, 32, 56, 56}, []*tensor.Tensor{ints(0, 0, 1, 1, 0, 0, 1, 1)}},
	{operator.Expand{}, []int{1024, 1}, []*tensor.Tensor{ints(1024, 128)}},
	{operator.Gather{}, []int{1000, 384}, []*tensor.Tensor{ints(5, 999, 17, 4)}},
}

func (w workload) String() string { return fmt.Sprintf("%s%v", operator.Name(w.op), w.dims) }

// prepare returns a function that runs the workload into the same output each time.
func (w workload) prepare(t testing.TB) func() {
	x := testkit.Random(1, w.dims...)
	plan, err := testkit.Compile(testkit.Config(t, false), func(b *graph.Builder) {
		in := []*graph.Value{b.Input("0", testkit.TypeOf(x))}
		for _, constant := range w.rest {
			in = append(in, b.Constant(constant))
		}
		b.Output(b.Apply(w.op, in...))
	})
	if err != nil {
		t.Fatal(err)
	}
	in, out := map[string]tensor.Value{"0": x}, map[string]tensor.Value{}
	return func() {
		if err := plan.Run(t.Context(), in, out); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMovesDoNotAllocate(t *testing.T) {
	for _, w := range workloads {
		if count := testing.AllocsPerRun(20, w.prepare(t)); count > 0 {
			t.Errorf("%v allocates %v times in a run", w, count)
		}
	}
}

func BenchmarkMoves(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.String(), func(b *testing.B) {
			for run := w.prepare(b); b.Loop(); {
				run()
			}
		})
	}
}
