package movement_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var (
	f32, i64, i32, text, values = testkit.F32, testkit.I64, testkit.I32, testkit.Text, testkit.Values

	matrix = f32(2, 3).Of(1, 2, 3, 4, 5, 6)
	row    = f32(3).Of(1, 2, 3)
)

func empty(dims ...int) *tensor.Tensor { return tensor.New(tensor.Float32, dims...) }

func TestReshaping(t *testing.T) {
	testkit.Run(t, []testkit.Case{
		{Name: "0 copies a dim and -1 takes the rest", Op: operator.Reshape{}, In: values(matrix, ints(0, 1, -1)), Want: values(matrix.Reshape(2, 1, 3))},
		{Name: "an empty batch still decides -1", Op: operator.Reshape{}, In: values(empty(0, 2, 3), ints(0, -1)), Want: values(empty(0, 6))},
		{Name: "a literal 0", Op: operator.Reshape{AllowZero: true}, In: values(empty(3, 0), ints(0, 5)), Want: values(empty(0, 5))},
		{Name: "a literal 0 beside -1", Op: operator.Reshape{AllowZero: true}, In: values(empty(3, 0), ints(0, -1)), Err: "no 0 beside a -1"},
		{Name: "a remainder", Op: operator.Reshape{}, In: values(matrix, ints(4, -1)), Err: "as many elements"},
		{Name: "a target that overflows", Op: operator.Reshape{}, In: values(matrix, ints(math.MaxInt, 4)), Err: "as many elements"},
		{Name: "two free dims", Op: operator.Reshape{}, In: values(matrix, ints(-1, -1)), Err: "but one -1"},
		{Name: "flatten after the last axis", Op: operator.Flatten{Axis: 2}, In: values(matrix), Want: values(matrix.Reshape(6, 1))},
		{Name: "squeeze all", Op: operator.Squeeze{}, In: values(row.Reshape(1, 3, 1)), Want: values(row)},
		{Name: "squeeze a wide axis", Op: operator.Squeeze{}, In: values(matrix, ints(-1)), Err: "want 1"},
		{Name: "unsqueeze counts in the output", Op: operator.Unsqueeze{}, In: values(row, ints(-1, 0)), Want: values(row.Reshape(1, 3, 1))},
		{Name: "unsqueeze twice at one place", Op: operator.Unsqueeze{}, In: values(row, ints(2, -1)), Err: "named twice"},
		{Name: "shape of nothing", Op: operator.Shape{}, In: values(empty(2, 0)), Want: values(ints(2, 0))},
		{Name: "size", Op: operator.Size{}, In: values(matrix), Want: values(i64().Of(6))},
	})
}

func TestMoves(t *testing.T) {
	channels := f32(1, 8, 1, 1).Of(0, 1, 2, 3, 4, 5, 6, 7)
	testkit.Run(t, []testkit.Case{
		{Name: "transpose reverses by default", Op: operator.Transpose{}, In: values(matrix), Want: values(f32(3, 2).Of(1, 4, 2, 5, 3, 6))},
		{Name: "transpose repeats an axis", Op: operator.Transpose{Perm: []int{1, 1}}, In: values(matrix), Err: "once"},
		{Name: "depth to space", Op: operator.DepthToSpace{Block: 2}, In: values(channels), Want: values(f32(1, 2, 2, 2).Of(0, 2, 4, 6, 1, 3, 5, 7))},
		{Name: "pixel shuffle", Op: operator.DepthToSpace{Block: 2, ChannelsFirst: true}, In: values(channels), Want: values(channels.Reshape(1, 2, 2, 2))},
		{Name: "space to depth", Op: operator.SpaceToDepth{Block: 2}, In: values(f32(1, 2, 2, 2).Of(0, 2, 4, 6, 1, 3, 5, 7)), Want: values(channels)},
		{Name: "space that blocks do not divide", Op: operator.SpaceToDepth{Block: 2}, In: values(channels), Err: "multiples of 2"},
		{Name: "concat skips an empty part of any dims", Op: operator.Concat{Axis: 1}, In: values(empty(0), matrix), Want: values(matrix)},
		{Name: "concat strings", Op: operator.Concat{Axis: -1}, In: values(text(2, 1).Of("a", "b"), text(2, 1).Of("c", "d")), Want: values(text(2, 2).Of("a", "c", "b", "d"))},
		{Name: "concat of unlike dims", Op: operator.Concat{}, In: values(matrix, row), Err: "cannot join"},
		{Name: "the last part is smaller", Op: operator.Split{Axis: 1, Parts: 2}, In: values(matrix), Want: values(f32(2, 2).Of(1, 2, 4, 5), f32(2, 1).Of(3, 6))},
		{Name: "only a later part is wanted", Op: operator.Split{Parts: 3}, In: values(row), Want: values(nil, nil, f32(1).Of(3))},
		{Name: "sizes that do not add up", Op: operator.Split{Parts: 2}, In: values(row, ints(1, 1)), Err: "add up"},
		{Name: "a negative size", Op: operator.Split{Parts: 2}, In: values(row, ints(4, -1)), Err: "negative"},
		{Name: "slice backwards between extremes", Op: operator.Slice{}, In: values(row, ints(math.MaxInt), ints(math.MinInt), ints(0), ints(-1)), Want: values(f32(3).Of(3, 2, 1))},
		{Name: "slice by the most negative step", Op: operator.Slice{}, In: values(row, ints(-1), ints(math.MinInt), nil, ints(math.MinInt)), Want: values(f32(1).Of(3))},
		{Name: "slice an empty axis backwards", Op: operator.Slice{}, In: values(empty(0), ints(-1), ints(math.MinInt), nil, ints(-1)), Want: values(empty(0))},
		{Name: "slice by int32 past the end", Op: operator.Slice{}, In: values(row, i32(1).Of(5), i32(1).Of(9)), Want: values(empty(0))},
		{Name: "slice by 0", Op: operator.Slice{}, In: values(row, ints(0), ints(1), nil, ints(0)), Err: "none that is 0"},
		{Name: "expand both ways", Op: operator.Expand{}, In: values(row, ints(2, 1)), Want: values(f32(2, 3).Of(1, 2, 3, 1, 2, 3))},
		{Name: "tile that overflows", Op: operator.Tile{}, In: values(row, ints(math.MaxInt)), Err: "overflows"},
		{Name: "pad one axis with a value", Op: operator.Pad{}, In: values(matrix, ints(1, -2), f32().Of(9), ints(-1)), Want: values(f32(2, 2).Of(9, 1, 9, 4))},
		{Name: "pad nothing", Op: operator.Pad{}, In: values(empty(0), ints(1, 1), f32().Of(9)), Want: values(f32(2).Of(9, 9))},
		{Name: "crop more than there is, then pad", Op: operator.Pad{}, In: values(row, ints(-4, 3)), Want: values(f32(2).Of(0, 0))},
		{Name: "reflect nothing", Op: operator.Pad{Mode: operator.PadReflect}, In: values(empty(0), ints(1, 1)), Err: "an element to repeat"},
		{Name: "wrap too many axes", Op: operator.Pad{Mode: operator.PadWrap}, In: values(empty(slices.Repeat([]int{1}, 12)...), ints(slices.Repeat([]int{1}, 24)...)), Err: "too many pieces"},
		{Name: "upper triangle", Op: operator.Trilu{Upper: true}, In: values(matrix, i64().Of(1)), Want: values(f32(2, 3).Of(0, 2, 3, 0, 0, 6))},
		{Name: "a far diagonal keeps all", Op: operator.Trilu{}, In: values(matrix, i64().Of(math.MaxInt64)), Want: values(matrix)},
		{Name: "reverse starts", Op: operator.ReverseSequence{BatchFirst: true}, In: values(matrix, ints(2, 3)), Want: values(f32(2, 3).Of(2, 1, 3, 6, 5, 4))},
		{Name: "reverse too much", Op: operator.ReverseSequence{}, In: values(matrix, ints(2, 3, 0)), Err: "want 0 to 2"},
	})
}

func TestIndexing(t *testing.T) {
	half := func(v ...float32) *tensor.Tensor {
		halves, _ := tensor.Cast(tensor.Vector(v...), tensor.Float16)
		return halves
	}
	testkit.Run(t, []testkit.Case{
		{Name: "gather a column", Op: operator.Gather{Axis: 1}, In: values(matrix, i32().Of(-1)), Want: values(f32(2).Of(3, 6))},
		{Name: "gather evenly backwards", Op: operator.Gather{Axis: 1}, In: values(matrix, ints(2, 1, 0)), Want: values(f32(2, 3).Of(3, 2, 1, 6, 5, 4))},
		{Name: "gather past the end", Op: operator.Gather{}, In: values(matrix, ints(2)), Err: "index 2 is outside"},
		{Name: "gather from nothing", Op: operator.Gather{}, In: values(empty(0), ints(0)), Err: "index 0 is outside"},
		{Name: "gather elements of a corner", Op: operator.GatherElements{}, In: values(matrix, i64(2, 2).Of(1, 0, 0, -1)), Want: values(f32(2, 2).Of(4, 2, 1, 5))},
		{Name: "gather one element", Op: operator.GatherElements{Axis: 1}, In: values(matrix, i64(1, 1).Of(2)), Want: values(f32(1, 1).Of(3))},
		{Name: "gather elements too widely", Op: operator.GatherElements{}, In: values(matrix, i64(1, 4).Of(0, 0, 0, 0)), Err: "no larger"},
		{Name: "gather within each batch item", Op: operator.GatherND{BatchAxes: 1}, In: values(matrix, i64(2, 1).Of(2, -3)), Want: values(f32(2).Of(3, 4))},
		{Name: "gather slices past the end", Op: operator.GatherND{}, In: values(matrix, i64(1, 2).Of(0, 3)), Err: "index 3 is outside"},
		{Name: "the last update stays", Op: operator.ScatterElements{}, In: values(text(2).Of("a", "b"), ints(-1, 1), text(2).Of("x", "y")), Want: values(text(2).Of("a", "y"))},
		{Name: "updates add up", Op: operator.ScatterElements{Mode: operator.ScatterAdd}, In: values(half(1, 2), ints(0, 0), half(0.5, 4)), Want: values(half(5.5, 2))},
		{Name: "no updates", Op: operator.ScatterElements{}, In: values(row, ints(), empty(0)), Want: values(row)},
		{Name: "strings do not combine", Op: operator.ScatterElements{Mode: operator.ScatterMax}, In: values(text(1).Of("a"), ints(0), text(1).Of("b")), Err: "want numbers"},
		{Name: "scatter the least of a row", Op: operator.ScatterND{Mode: operator.ScatterMin}, In: values(matrix, i64(1, 1).Of(1), f32(1, 3).Of(9, 0, 9)), Want: values(f32(2, 3).Of(1, 2, 3, 4, 0, 6))},
		{Name: "scatter too few updates", Op: operator.ScatterND{}, In: values(matrix, i64(1, 1).Of(1), f32(1, 2).Of(9, 0)), Err: "want float32[1 3]"},
		{Name: "a cache wraps around", Op: operator.TensorScatter{Axis: 1, Circular: true}, In: values(matrix, f32(2, 2).Of(7, 8, 9, 0), ints(2, 3)), Want: values(f32(2, 3).Of(8, 2, 7, 9, 0, 6))},
		{Name: "a cache overflows", Op: operator.TensorScatter{Axis: 1}, In: values(matrix, f32(2, 2).Of(7, 8, 9, 0), ints(2, 0)), Err: "do not fit"},
		{Name: "negative zero is zero", Op: operator.NonZero{}, In: values(f32(2, 2).Of(0, 1, 2, float32(math.Copysign(0, -1)))), Want: values(i64(2, 2).Of(0, 1, 1, 0))},
		{Name: "all zero", Op: operator.NonZero{}, In: values(testkit.U8(2).Of(0, 0)), Want: values(tensor.New(tensor.Int64, 1, 0))},
		{Name: "unique by first occurrence", Op: operator.Unique{}, In: values(i32(4).Of(5, 2, 5, 1)), Want: values(i32(3).Of(5, 2, 1), ints(0, 1, 3), ints(0, 1, 0, 2), ints(2, 1, 1))},
		{Name: "unique columns in order", Op: operator.Unique{Axis: -1, Sorted: true}, In: values(text(2, 3).Of("a", "a", "a", "c", "b", "c")), Want: values(text(2, 2).Of("a", "a", "b", "c"))},
	})
}

func TestGenerating(t *testing.T) {
	testkit.Run(t, []testkit.Case{
		{Name: "a scalar zero", Op: operator.ConstantOfShape{}, In: values(ints()), Want: values(f32().Of(0))},
		{Name: "a filled matrix", Op: operator.ConstantOfShape{Value: i32(1).Of(7)}, In: values(ints(1, 2)), Want: values(i32(1, 2).Of(7, 7))},
		{Name: "a negative dim", Op: operator.ConstantOfShape{}, In: values(ints(-2)), Err: "negative"},
		{Name: "a falling range", Op: operator.Range{}, In: values(i32().Of(10), i32().Of(3), i32().Of(-3)), Want: values(i32(3).Of(10, 7, 4))},
		{Name: "a range of fractions", Op: operator.Range{}, In: values(f32().Of(1), f32().Of(2), f32().Of(0.4)), Want: values(f32(3).Of(1, 1.4, 1.8))},
		{Name: "a range the wrong way", Op: operator.Range{}, In: values(i64().Of(3), i64().Of(1), i64().Of(1)), Want: values(ints())},
		{Name: "a range that stands still", Op: operator.Range{}, In: values(i64().Of(0), i64().Of(1), i64().Of(0)), Err: "delta is 0"},
		{Name: "an endless range", Op: operator.Range{}, In: values(f32().Of(0), f32().Of(float32(math.Inf(1))), f32().Of(1)), Err: "want fewer"},
		{Name: "an index out of range is all off", Op: operator.OneHot{}, In: values(ints(-1, 2, 0), i64().Of(2), text(2).Of("-", "+")), Want: values(text(2, 3).Of("-", "-", "+", "+", "-", "-"))},
	})
}

func TestContainers(t *testing.T) {
	list := func(items ...tensor.Value) tensor.Value { return tensor.Sequence{DType: tensor.Float32, Items: items} }
	testkit.Run(t, []testkit.Case{
		{Name: "construct", Op: operator.SequenceConstruct{}, In: values(row, matrix), Want: values(list(row, matrix))},
		{Name: "identity", Op: operator.Identity{}, In: values(list(row)), Want: values(list(row))},
		{Name: "insert before the last", Op: operator.SequenceInsert{}, In: values(list(row), matrix, i32().Of(-1)), Want: values(list(matrix, row))},
		{Name: "insert past the end", Op: operator.SequenceInsert{}, In: values(list(row), matrix, i64().Of(2)), Err: "position 2 is outside"},
		{Name: "insert another dtype", Op: operator.SequenceInsert{}, In: values(list(row), ints(1)), Err: "fits a sequence"},
		{Name: "erase the last", Op: operator.SequenceErase{}, In: values(list(row, matrix)), Want: values(list(row))},
		{Name: "erase from nothing", Op: operator.SequenceErase{}, In: values(list()), Err: "sequence of 0 items"},
		{Name: "item", Op: operator.SequenceAt{}, In: values(list(row, matrix), i64().Of(-1)), Want: values(matrix)},
		{Name: "length of a tensor", Op: operator.SequenceLength{}, In: values(row), Err: "want a sequence"},
		{Name: "split drops the axis", Op: operator.SplitToSequence{}, In: values(matrix), Want: values(list(row, f32(3).Of(4, 5, 6)))},
		{Name: "split leaves a rest", Op: operator.SplitToSequence{Axis: -1}, In: values(matrix, i64().Of(2)), Want: values(list(f32(2, 2).Of(1, 2, 4, 5), f32(2, 1).Of(3, 6)))},
		{Name: "split nothing endlessly", Op: operator.SplitToSequence{}, In: values(empty(1<<30, 0)), Err: "want at most"},
		{Name: "split by 0", Op: operator.SplitToSequence{}, In: values(row, i64().Of(0)), Err: "make up 3"},
		{Name: "stack", Op: operator.ConcatFromSequence{Axis: -1, NewAxis: true}, In: values(list(row, row)), Want: values(f32(3, 2).Of(1, 1, 2, 2, 3, 3))},
		{Name: "join unlike tensors", Op: operator.ConcatFromSequence{}, In: values(list(row, matrix)), Err: "cannot join"},
		{Name: "wrap", Op: operator.Optional{}, In: values(row), Want: values(tensor.Optional{Value: row})},
		{Name: "unwrap", Op: operator.OptionalGetElement{}, In: values(tensor.Optional{Value: row}), Want: values(row)},
		{Name: "a tensor is there", Op: operator.OptionalHasElement{}, In: values(row), Want: values(testkit.Bool().Of(true))},
	})
}
