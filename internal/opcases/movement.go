package opcases

import (
	"slices"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func movements() []Case {
	x, image := signed(3, 5, 7), signed(2, 3, 5, 6)
	scales := func(values ...float32) Input { return Input{Value: tensor.Vector(values...)} }
	return slices.Concat([]Case{
		of(operator.Identity{}, x), of(operator.Shape{}, x), of(operator.Size{}, x), of(operator.Flatten{Axis: 2}, x),
		of(operator.Reshape{}, x, list(0, -1)), of(operator.Squeeze{}, signed(3, 1, 7), list(1)), of(operator.Unsqueeze{}, x, list(0, -1)),

		of(operator.Transpose{}, signed(37, 19)), of(operator.Transpose{Perm: []int{1, 0, 2}}, x),
		of(operator.Transpose{Perm: []int{0, 2, 3, 1}}, image), of(operator.Transpose{Perm: []int{4, 2, 0, 3, 1}}, signed(2, 3, 1, 4, 5)),
		of(operator.DepthToSpace{Block: 2}, signed(2, 8, 3, 2)), of(operator.DepthToSpace{Block: 2, ChannelsFirst: true}, signed(2, 8, 3, 2)),
		of(operator.SpaceToDepth{Block: 2}, signed(2, 3, 4, 6)),

		of(operator.Concat{}, x, signed(1, 5, 7)), of(operator.Concat{Axis: -1}, x, signed(3, 5, 1), signed(3, 5, 4)),
		of(operator.Concat{Axis: 1}, signed(3, 0, 7), x), of(operator.Concat{Axis: 1}, x),
		of(operator.Split{Parts: 3}, x), of(operator.Split{Axis: 2, Parts: 2}, x), of(operator.Split{Axis: 1, Parts: 3}, x, list(1, 0, 4)),
		of(operator.Slice{}, x, list(1), list(3)), of(operator.Slice{}, x, list(1, -5), list(4, 99), list(1, 2)),
		of(operator.Slice{}, x, list(-1, 0), list(-99, 5), list(2, 1), list(-2, 3)),

		of(operator.Expand{}, signed(3, 1, 7), list(2, 1, 5, 1)), of(operator.Expand{}, signed(), list(19)), of(operator.Expand{}, signed(5, 1), list(5, 9)),
		of(operator.Tile{}, signed(2, 3, 5), list(2, 1, 3)),
		of(operator.Pad{}, x, list(1, 0, 2, 0, 3, 1), signed()), of(operator.Pad{}, x, list(-1, 2), absent, list(2)),
		of(operator.Trilu{Upper: true}, x), of(operator.Trilu{}, x, index(-1)),
		of(operator.ReverseSequence{BatchFirst: true}, x, list(5, 1, 3)), of(operator.ReverseSequence{}, x, list(3, 1, 2, 3, 2)),

		of(operator.ConstantOfShape{Value: tensor.Vector[float32](2.5)}, list(3, 1900)), of(operator.ConstantOfShape{Value: tensor.Vector[int64](-3)}, list(5)),
		of(operator.Range{}, between(1, 1), between(11, 11), between(1.5, 1.5)),
		of(operator.Range{}, between(-2048, -2048), between(2048, 2048), between(0.5, 0.5)), // too long to be left to the host
		of(operator.OneHot{Axis: 1}, cycle([]int64{0, 4, -1, 2}, 3, 2), index(5), signed(2)),

		of(operator.Resize{Coordinates: "asymmetric", Rounding: "floor"}, image, absent, scales(1, 1, 2, 2)),
		of(operator.Resize{}, image, absent, absent, list(2, 3, 3, 11)),
		of(operator.Resize{Mode: "linear"}, image, absent, scales(1, 1, 2, 1.5)),
		of(operator.Resize{Mode: "linear", Coordinates: "align_corners"}, image, absent, absent, list(2, 3, 7, 4)),
		of(operator.Resize{Mode: "cubic", CubicA: -0.75}, image, absent, absent, list(2, 3, 8, 5)),
		of(operator.Resize{Mode: "linear", Antialias: true}, image, absent, scales(1, 1, 0.5, 0.5)),
	},
		each(operators{operator.Pad{Mode: operator.PadReflect}, operator.Pad{Mode: operator.PadEdge}, operator.Pad{Mode: operator.PadWrap}},
			inputs{{x, list(0, 2, 1, 1, 0, 3)}}),
	)
}

func indexings() []Case {
	x, rows := signed(4, 5, 7), cycle([]int64{3, 0, -1, 2, 0}, 2, 3)
	return []Case{
		of(operator.Gather{}, signed(19), rows), of(operator.Gather{}, signed(5, 37), rows),
		of(operator.Gather{Axis: 1}, x, index(-2)), of(operator.Gather{Axis: -1}, x, rows),
		of(operator.GatherElements{Axis: 1}, signed(2, 5), rows), of(operator.GatherElements{}, signed(4, 3), rows),
		of(operator.GatherND{}, x, rows), of(operator.GatherND{BatchAxes: 1}, x, cycle([]int64{3, 0, 1}, 4, 2, 1)),
		of(operator.ScatterElements{Axis: 1}, signed(2, 5), rows, signed(2, 3)),
		of(operator.ScatterElements{Mode: operator.ScatterAdd}, signed(4, 3), cycle([]int64{1, 0, 3}, 2, 3), signed(2, 3)),
		of(operator.ScatterND{}, x, rows, signed(2)),
		of(operator.ScatterND{Mode: operator.ScatterMax}, x, cycle([]int64{1, 3}, 3, 1), signed(3, 5, 7)),
		of(operator.TensorScatter{Axis: 1, Circular: true}, x, signed(4, 2, 7), list(0, 4, 2, 1)),
		of(operator.NonZero{}, cycle([]float64{0, 1, 0, 0, 2}, 3, 7)), of(operator.Unique{Sorted: true}, cycle([]float64{2, 1, 2, 0, 5}, 9)),
	}
}
