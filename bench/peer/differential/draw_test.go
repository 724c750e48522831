package differential

import (
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/tensor"
)

const (
	f32, f64     = tensor.Float32, tensor.Float64
	i8, i32, i64 = tensor.Int8, tensor.Int32, tensor.Int64
	u8           = tensor.Uint8
)

func pick[T any](g *graph, choices ...T) T { return randgraph.Pick(g, choices...) }

func anyFloat(g *graph) tensor.DType  { return pick(g, f32, f32, f32, f64) }
func anyNumber(g *graph) tensor.DType { return pick(g, f32, f32, f32, f64, i32, i64) }

// anyDType has one dtype of each size.
func anyDType(g *graph) tensor.DType { return pick(g, f32, f32, i64, u8, tensor.Bool, tensor.String) }

// feed adds an input of random elements.
func feed(g *graph, dtype tensor.DType, dims ...int) string {
	if dtype == tensor.String {
		return g.Op("Cast", attrs{"to": dtype}, feed(g, i64, dims...))
	}
	if len(dims) == 0 && dtype.Size() < 4 {
		return g.Constant(g.Random(dtype)) // the binding cannot pass it
	}
	return g.Feed(g.Random(dtype, dims...))
}

// either adds an input or a constant of random floats.
func either(g *graph, dims ...int) string { return g.Either(g.Random(f32, dims...)) }

// list adds an input or a constant of int64s.
func list(g *graph, values ...int) string { return g.Either(randgraph.Int64s(values...)) }

// perhaps returns the value, or skips the input.
func perhaps(g *graph, value string) string { return pick(g, value, "") }

// some drops attributes at random, which tests their defaults.
func some(g *graph, all attrs) attrs {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if g.OneIn(3) {
			delete(all, name)
		}
	}
	return all
}

// from sets an attribute that exists from an opset on.
func from(g *graph, opset int, a attrs, name string, value any) {
	if g.Opset >= opset {
		a[name] = value
	}
}

// signed writes an axis or index from either end, where the opset allows that.
func signed(g *graph, axis, rank int) int {
	if g.Opset >= 11 && g.Flip() {
		return axis - rank
	}
	return axis
}

func anyAxis(g *graph, rank int) int { return signed(g, g.Int(0, rank-1), rank) }

// someAxes returns one or more different axes, in any order.
func someAxes(g *graph, rank int) []int {
	axes := g.Perm(rank)[:g.Int(1, rank)]
	for i := range axes {
		axes[i] = signed(g, axes[i], rank)
	}
	return axes
}

// mayBeEmpty now and then sets a dim to 0.
func mayBeEmpty(g *graph, dims []int) []int {
	if len(dims) > 0 && g.OneIn(10) {
		dims[g.Int(0, len(dims)-1)] = 0
	}
	return dims
}

func with(dims []int, axis, size int) []int {
	dims = slices.Clone(dims)
	dims[(axis+len(dims))%len(dims)] = size
	return dims
}

func at(dims []int, axis int) int { return dims[(axis+len(dims))%len(dims)] }

func count(dims []int) int {
	n, _ := tensor.Count(dims)
	return n
}

func floats(g *graph, n int, low, high float64) []float32 {
	values, _ := tensor.Data[float32](g.Between(f32, low, high, n))
	return values
}

// attrOrInput passes integers as an attribute before an opset, and as the next input from then on.
func attrOrInput(g *graph, opset int, a attrs, name string, values []int, inputs ...string) []string {
	if g.Opset >= opset {
		return append(inputs, list(g, values...))
	}
	a[name] = values
	return inputs
}
