// Package randgraph draws seeded random ONNX models, with inputs, for tests that
// compare two ways of running one.
package randgraph

import (
	"fmt"
	"math/rand/v2"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// Attrs are a node's attributes.
type Attrs = onnxtest.Attrs

// G is a model being drawn, and the source of its choices.
type G struct {
	*onnxtest.Builder
	Opset           int
	Inputs, Outputs []string
	Feeds           map[string]tensor.Value

	random   *rand.Rand
	symbolic bool // Feed leaves some dims open
	growth   int  // added to the sizes of a network's open dims
	trial    Trial
	shakes   int // the inner values that have been shaken
}

// New starts a model at one of the given opsets.
func New(seed int, opsets ...int) *G {
	g := &G{random: rand.New(rand.NewPCG(uint64(seed), 0x7e707)), Feeds: map[string]tensor.Value{}}
	g.Opset, g.symbolic = Pick(g, opsets...), g.Flip()
	g.Builder = onnxtest.New(g.Opset)
	return g
}

// Pick returns one of the choices.
func Pick[T any](g *G, choices ...T) T { return choices[g.random.IntN(len(choices))] }

// Int returns a number from low to high, both included.
func (g *G) Int(low, high int) int { return low + g.random.IntN(high-low+1) }

// Ints returns n numbers from low to high.
func (g *G) Ints(n, low, high int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = g.Int(low, high)
	}
	return list
}

// Float returns a number between low and high.
func (g *G) Float(low, high float64) float64 { return low + (high-low)*g.random.Float64() }

// Flip is true half of the time.
func (g *G) Flip() bool { return g.OneIn(2) }

// OneIn is true once in n times.
func (g *G) OneIn(n int) bool { return g.random.IntN(n) == 0 }

// Perm returns the numbers below n in some order.
func (g *G) Perm(n int) []int { return g.random.Perm(n) }

// Dims returns small dims, of which one may be long enough to fill several vectors.
func (g *G) Dims(lowRank, highRank int) []int {
	dims := g.Ints(g.Int(lowRank, highRank), 1, 5)
	if len(dims) > 0 && g.Flip() {
		dims[g.random.IntN(len(dims))] = g.Int(6, 70)
	}
	return dims
}

// Broadcastable returns dims that broadcast to the given ones.
func (g *G) Broadcastable(dims []int) []int {
	less := append([]int{}, dims[Pick(g, 0, g.Int(0, len(dims))):]...)
	for i := range less {
		if g.OneIn(3) {
			less[i] = 1
		}
	}
	return less
}

// Between returns a tensor of numbers from low to high, which are whole unless dtype is a float.
func (g *G) Between(dtype tensor.DType, low, high float64, dims ...int) *tensor.Tensor {
	// With a source of their own, the number of elements has no bearing on later choices.
	own := G{random: rand.New(rand.NewPCG(g.random.Uint64(), 0))}
	if dtype.IsFloat() {
		return filled(dtype, func(int) float64 { return own.Float(low, high) }, dims...)
	}
	return filled(dtype, func(int) float64 { return float64(own.Int(int(low), int(high))) }, dims...)
}

// Random returns a tensor of small numbers, or of any where they take 8 bits or fewer.
func (g *G) Random(dtype tensor.DType, dims ...int) *tensor.Tensor {
	switch {
	case dtype.IsFloat():
		return g.Between(dtype, -2, 2, dims...)
	case dtype == tensor.Bool:
		return g.Between(dtype, 0, 1, dims...)
	case dtype.Size() == 1:
		return g.Between(dtype, 0, 255, dims...)
	case dtype.IsSigned():
		return g.Between(dtype, -9, 9, dims...)
	}
	return g.Between(dtype, 0, 9, dims...)
}

// Feed makes t an input. In half of the models, some of its dims are symbols.
func (g *G) Feed(t *tensor.Tensor) string {
	dims := make([]any, t.Rank())
	for i, d := range t.Dims() {
		dims[i] = d
		if g.symbolic && g.Flip() {
			dims[i] = fmt.Sprint(Pick(g, "n", "m"), d)
		}
	}
	return g.FeedAs(t, dims...)
}

// FeedAs makes t an input with the declared dims.
func (g *G) FeedAs(t *tensor.Tensor, dims ...any) string {
	return g.feedAsItIs(g.spoiled(t), dims...)
}

func (g *G) feedAsItIs(t *tensor.Tensor, dims ...any) string {
	t = g.widened(t)
	name := g.Input(fmt.Sprint("in", len(g.Inputs)), t.DType(), dims...)
	g.Inputs, g.Feeds[name] = append(g.Inputs, name), t
	return name
}

// grown returns the size of a dim that will be declared through open.
func (g *G) grown(size int) int {
	switch {
	case g.trial.Data == Empty:
		return Pick(g, 0, 1, size)
	case g.trial.Data == Single:
		return Pick(g, 1, 1, size)
	case g.symbolic:
		return size + g.growth
	}
	return size
}

// open returns a symbol in half of the models, and otherwise its size.
func (g *G) open(symbol string, size int) any {
	if g.symbolic {
		return symbol
	}
	return size
}

// Either makes t an input or, more often, a constant.
func (g *G) Either(t *tensor.Tensor) string {
	if g.OneIn(3) {
		return g.Feed(t)
	}
	return g.Constant(t)
}

// Int64s returns a vector.
func Int64s(values ...int) *tensor.Tensor { return tensor.Vector(lists.Convert[int64](values)...) }

// List adds a constant vector of int64.
func (g *G) List(values ...int) string { return g.Constant(Int64s(values...)) }

// Number adds a constant float32 scalar.
func (g *G) Number(x float64) string { return g.Constant(tensor.Scalar(float32(x))) }

// Call adds a node with no attributes.
func (g *G) Call(op string, inputs ...string) string { return g.Op(op, nil, inputs...) }

// Commute adds a node with its two inputs in either order.
func (g *G) Commute(op, a, b string) string {
	if g.Flip() {
		a, b = b, a
	}
	return g.rounded(g.Call(op, a, b))
}

// Out makes values outputs.
func (g *G) Out(values ...string) {
	for _, value := range values {
		name := fmt.Sprint("out", len(g.Outputs))
		g.Output(name, value)
		g.Outputs = append(g.Outputs, name)
	}
}

// tap now and then makes an inner value an output too, which no fusion may lose.
func (g *G) tap(value string) string {
	if g.OneIn(14) {
		g.Out(value)
	}
	return g.rounded(value)
}

// Reduce adds a reduction, with its axes where the opset wants them.
func (g *G) Reduce(op, x string, keep bool, axes ...int) string {
	if g.Opset >= 18 || op == "ReduceSum" && g.Opset >= 13 {
		return g.Op(op, Attrs{"keepdims": keep}, x, g.List(axes...))
	}
	return g.Op(op, Attrs{"keepdims": keep, "axes": axes}, x)
}
