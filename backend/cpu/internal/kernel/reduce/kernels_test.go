package reduce_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var (
	f32, i64, i8, bools = testkit.F32, testkit.I64, testkit.I8, testkit.Bool
	values              = testkit.Values
	nan, inf            = float32(math.NaN()), float32(math.Inf(1))
)

func TestReductions(t *testing.T) {
	cube := f32(2, 2, 2).Of(1, 2, 3, 4, 5, 6, 7, 8)
	testkit.Run(t, []testkit.Case{
		{Name: "axes apart", Op: operator.ReduceSumSquare{}, In: values(cube, i64(2).Of(-1, 0)), Want: values(f32(2).Of(66, 138))},
		{Name: "no axes means all", Op: operator.ReduceMean{KeepDims: true}, In: values(cube, i64(0).Of()), Want: values(f32(1, 1, 1).Of(4.5))},
		{Name: "no axes still squares", Op: operator.ReduceL2{NoopWithEmptyAxes: true}, In: values(f32(2).Of(-3, 4)), Want: values(f32(2).Of(3, 4))},
		{Name: "a scalar", Op: operator.ReduceProd{}, In: values(i64().Of(7)), Want: values(i64().Of(7))},
		{Name: "a bad axis", Op: operator.ReduceSum{}, In: values(cube, i64(1).Of(3)), Err: "the axes are [3]"},
		{Name: "integers are exact", Op: operator.ReduceSum{}, In: values(i64(2).Of(1<<60, 1)), Want: values(i64().Of(1<<60 + 1))},
		{Name: "NaN wins", Op: operator.ReduceMin{}, In: values(f32(2, 2).Of(1, nan, 0, 2), i64(1).Of(0)), Want: values(f32(2).Of(0, nan))},
		{Name: "no overflow", Op: operator.ReduceLogSumExp{}, In: values(f32(3, 2).Of(1000, 1000, -inf, -inf, inf, 0), i64(1).Of(1)), Want: values(f32(3).Of(1000.69315, -inf, inf))},
		{Name: "the largest of no floats", Op: operator.ReduceMax{}, In: values(f32(0).Of()), Want: values(f32().Of(-inf))},
		{Name: "the largest of no bytes", Op: operator.ReduceMax{}, In: values(i8(0).Of()), Want: values(i8().Of(-128))},
		{Name: "the smallest of no bytes", Op: operator.ReduceMin{}, In: values(testkit.U8(0).Of()), Want: values(testkit.U8().Of(255))},
		{Name: "the smallest of no bools", Op: operator.ReduceMin{}, In: values(bools(0).Of()), Want: values(bools().Of(true))},
		{Name: "the mean of no integers", Op: operator.ReduceMean{}, In: values(i64(0).Of()), Err: "mean of no integers"},
		{Name: "running backwards", Op: operator.CumProd{Exclusive: true, Reverse: true}, In: values(i64(3, 1).Of(2, 3, 4), testkit.I32().Of(0)), Want: values(i64(3, 1).Of(12, 4, 1))},
		{Name: "running down many columns", Op: operator.CumSum{Exclusive: true, Reverse: true}, In: values(f32(3, 8).Of(slices.Repeat([]float32{1, 2, 3}, 8)...), i64().Of(0)),
			Want: values(f32(3, 8).Of(5, 4, 3, 5, 4, 3, 5, 4, 2, 3, 1, 2, 3, 1, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0))},
		{Name: "running along a bad axis", Op: operator.CumSum{}, In: values(cube, i64().Of(-4)), Err: "axis -4"},
	})
}

func TestRanking(t *testing.T) {
	ties := f32(5).Of(2, 5, nan, 5, 2)
	testkit.Run(t, []testkit.Case{
		{Name: "NaN wins", Op: operator.ArgMin{}, In: values(ties), Want: values(i64().Of(2))},
		{Name: "the last of equals", Op: operator.ArgMax{Last: true}, In: values(i8(3, 2).Of(1, 9, 1, 0, 0, 0)), Want: values(i64(2).Of(1, 0))},
		{Name: "nothing to choose", Op: operator.ArgMax{}, In: values(f32(0, 2).Of()), Err: "is empty"},
		{Name: "largest first", Op: operator.TopK{}, In: values(ties, i64(1).Of(4)), Want: values(f32(4).Of(nan, 5, 5, 2), i64(4).Of(2, 1, 3, 0))},
		{Name: "smallest first", Op: operator.TopK{Smallest: true}, In: values(ties, i64(1).Of(3)), Want: values(f32(3).Of(2, 2, 5), i64(3).Of(0, 4, 1))},
		{Name: "none", Op: operator.TopK{}, In: values(ties, i64(1).Of(0)), Want: values(f32(0).Of(), i64(0).Of())},
		{Name: "too many", Op: operator.TopK{}, In: values(ties, i64(1).Of(6)), Err: "k is 6"},
		{Name: "the first of equals", Op: operator.Hardmax{}, In: values(f32(2, 2).Of(1, 0, 1, 2)), Want: values(f32(2, 2).Of(1, 0, 0, 1))},
	})
}

func TestNormalizing(t *testing.T) {
	testkit.Run(t, []testkit.Case{
		{Name: "large and masked scores", Op: operator.Softmax{}, In: values(f32(2, 2).Of(1e4, -inf, 1e4, 0)), Want: values(f32(2, 2).Of(0.5, 0, 0.5, 1))},
		{Name: "a large peak keeps the logarithm", Op: operator.LogSoftmax{}, In: values(f32(2).Of(1e9, 1e9)), Want: values(f32(2).Of(-math.Ln2, -math.Ln2))},
		{Name: "a large mean", Op: operator.GroupNorm{}, In: values(f32(1, 1, 2).Of(1e6, 1e6+0.125), f32(1).Of(2), f32(1).Of(1)), Want: values(f32(1, 1, 2).Of(-1, 3))},
		{Name: "uneven groups", Op: operator.GroupNorm{Groups: 2}, In: values(f32(1, 1).Of(1), f32(1).Of(1), f32(1).Of(1)), Err: "2 groups"},
		{Name: "an even window reaches forwards", Op: operator.LRN{Size: 2, Alpha: 2, Beta: 1, Bias: 1}, In: values(f32(1, 2, 1).Of(1, 2)), Want: values(f32(1, 2, 1).Of(1.0/6, 0.4))},
	})
}

// shapes have rows, strips and pieces that are short, ragged and long.
var shapes = [][]int{{3, 4, 5}, {300, 1, 3}, {2, 600, 2}, {2, 3, 270}, {1, 2, 8300}}

func TestFloat32AgreesWithFloat64(t *testing.T) {
	for _, dims := range shapes {
		x := testkit.Random(1, dims...)
		check := func(op operator.Operator, rest ...*tensor.Tensor) {
			narrow, wide := values(x), values(tensor.Of(x.Floats(), dims...))
			for _, v := range rest {
				narrow = append(narrow, v)
				if v.DType() == tensor.Float32 {
					v = tensor.Of(v.Floats(), v.Dims()...)
				}
				wide = append(wide, v)
			}
			want, err := tensor.Cast(testkit.Eval(t, op, wide...)[0].(*tensor.Tensor), tensor.Float32)
			if diff := testkit.Diff(testkit.Eval(t, op, narrow...)[0], want, 1e-5); err != nil || diff != "" {
				t.Errorf("%T%v of %v: %s %v", op, op, dims, diff, err)
			}
		}
		for axis := range dims {
			check(operator.Softmax{Axis: axis})
			check(operator.LogSoftmax{Axis: axis})
			for _, op := range []operator.Operator{operator.ReduceMean{}, operator.ReduceL2{}, operator.ReduceMax{}, operator.ReduceMin{}, operator.ReduceLogSumExp{}} {
				check(op, tensor.Vector(int64(axis)))
			}
		}
		check(operator.LRN{Size: 3, Alpha: 0.5, Beta: 0.75, Bias: 2})
		for groups := range 2 {
			check(operator.GroupNorm{Groups: groups, Epsilon: 0.01, Activation: operator.Tanh{}.Activation()}, testkit.Random(2, dims[1]), testkit.Random(3, dims[1]))
		}
	}
}

// wholeNumbers has many ties, and sums that are exact.
func wholeNumbers(dims []int) []float32 {
	var x []float32
	for _, v := range testkit.Random(4, dims...).Floats() {
		x = append(x, float32(math.Round(v*300)))
	}
	return x
}

func TestSumsOverEverySetOfAxes(t *testing.T) {
	for _, dims := range shapes {
		x := wholeNumbers(dims)
		for set := range 1 << len(dims) {
			kept, axes := slices.Clone(dims), []int64{}
			for axis := range dims {
				if set>>axis&1 != 0 {
					kept[axis], axes = 1, append(axes, int64(axis))
				}
			}
			want := make([]float32, kept[0]*kept[1]*kept[2])
			for i, v := range x {
				want[(i/dims[2]/dims[1]%kept[0]*kept[1]+i/dims[2]%kept[1])*kept[2]+i%kept[2]] += v
			}
			got := testkit.Eval(t, operator.ReduceSum{KeepDims: true, NoopWithEmptyAxes: true}, tensor.Of(x, dims...), tensor.Vector(axes...))
			if diff := testkit.Diff(got[0], tensor.Of(want, kept...), 1e-9); diff != "" {
				t.Errorf("axes %v of %v: %s", axes, dims, diff)
			}
		}
	}
}

func TestRankingAgreesWithSorting(t *testing.T) {
	for _, dims := range [][]int{{5, 1}, {129, 1}, {8300, 1}, {70, 300}, {1100, 2}} {
		t.Run(fmt.Sprint(dims), func(t *testing.T) {
			x, size, cols := wholeNumbers(dims), dims[0], dims[1]
			in, k := tensor.Of(x, dims...), min(size, 40)
			indices := func(op operator.Operator, rest ...tensor.Value) []int {
				out := testkit.Eval(t, op, append(values(in), rest...)...)
				return out[len(out)-1].(*tensor.Tensor).Ints()
			}
			top, first, last := indices(operator.TopK{}, tensor.Vector(int64(k))), indices(operator.ArgMax{}), indices(operator.ArgMin{Last: true})
			for c := range cols {
				order := make([]int, size)
				for i := range order {
					order[i] = i
				}
				slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(x[b*cols+c], x[a*cols+c]) })
				if first[c] != order[0] || last[c] != order[size-1] {
					t.Fatalf("column %d: ArgMax is %d and ArgMin %d, want %d and %d", c, first[c], last[c], order[0], order[size-1])
				}
				for i, want := range order[:k] {
					if got := top[i*cols+c]; got != want {
						t.Fatalf("column %d: place %d has %d, want %d", c, i, got, want)
					}
				}
			}
		})
	}
}
