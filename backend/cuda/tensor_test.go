package cuda

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend/cuda/internal/simulator"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// drawn returns a tensor whose elements come from a seeded source, or nil for nil dims.
func drawn(t testing.TB, dtype tensor.DType, dims []int, draw func(*rand.Rand) float32) *tensor.Tensor {
	if dims == nil {
		return nil
	}
	values := tensor.New(tensor.Float32, dims...)
	data, err := tensor.Data[float32](values)
	must(t, err)
	random := rand.New(rand.NewPCG(uint64(len(data)), uint64(dims[0])))
	const period = 1_000_003 // drawing more would take longer than the work that is timed
	for i := range min(len(data), period) {
		data[i] = draw(random)
	}
	for i := period; i < len(data); i += period {
		copy(data[i:], data[:period])
	}
	values, err = tensor.Cast(values, dtype)
	must(t, err)
	return values
}

// smallInteger is exact in float16, and the sums of such products in float32.
func smallInteger(r *rand.Rand) float32 { return float32(r.IntN(7) - 3) }

func normal(r *rand.Rand) float32 { return float32(r.NormFloat64()) }

// layer is an operator and the dims of its inputs.
type layer struct {
	name     string
	op       operator.Operator
	dims     [][]int
	large    bool // it is too much for the simulator
	gradient bool // the results are those of the inputs
	skewed   bool // the first input is a view that starts at its second element
}

func (l layer) draw(t testing.TB, dtype tensor.DType, draw func(*rand.Rand) float32) (inputs []*tensor.Tensor) {
	for _, dims := range l.dims {
		inputs = append(inputs, drawn(t, dtype, dims, draw))
	}
	return inputs
}

// open returns the layer as a model, whose results are y0 and so on, and its inputs.
func (l layer) open(t testing.TB, inputs []*tensor.Tensor, options ...tenon.Option) (*tenon.Model, tenon.Values) {
	b, in := &graph.Builder{Graph: new(graph.Graph)}, tenon.Values{}
	feed := func(input *tensor.Tensor) *graph.Value {
		if input == nil {
			return nil
		}
		name := fmt.Sprint("x", len(in))
		in[name] = input
		return b.Input(name, operator.Constant(input).Type())
	}
	var values []*graph.Value
	for _, input := range inputs {
		values = append(values, feed(input))
	}
	if l.skewed {
		flat := b.Apply(operator.Reshape{}, values[0], b.IntVector(-1))
		twice := b.Apply(operator.Concat{}, flat, flat)
		values[0] = b.Apply(operator.Reshape{}, b.Apply(operator.Slice{}, twice, b.IntVector(1), b.IntVector(1+inputs[0].Len())), b.IntVector(l.dims[0]...))
	}
	n := b.Add(l.op, values...)
	must(t, b.Err())
	results := n.Out[:1]
	if l.gradient {
		results = b.Backward(n, []*graph.Value{feed(drawn(t, inputs[0].DType(), n.Out[0].Dims(), smallInteger))}, func(int) bool { return true })[:2]
	}
	for i, y := range results {
		y.Name = fmt.Sprint("y", i)
		b.Output(y)
	}
	model, err := tenon.OpenGraph(b.Graph, append(options, tenon.NoRewrites())...)
	must(t, err)
	return model, in
}

func (l layer) run(t testing.TB, inputs []*tensor.Tensor, options ...tenon.Option) (results []float64) {
	model, in := l.open(t, inputs, options...)
	defer model.Close()
	out, err := model.Run(t.Context(), in)
	must(t, err)
	for i := range len(out) {
		results = append(results, out[fmt.Sprint("y", i)].(*tensor.Tensor).Floats()...)
	}
	return results
}

func wantSame(t testing.TB, name string, got, want []float64) {
	t.Helper()
	for i, w := range want {
		if got[i] != w && (!math.IsNaN(got[i]) || !math.IsNaN(w)) {
			t.Errorf("%s: element %d of %d is %v, want %v", name, i, len(want), got[i], w)
			return
		}
	}
}

func productLayers() []layer {
	type dims = [][]int
	type window = operator.Window
	relu := operator.Activation{Kind: operator.ActClamp, Beta: 60000}
	padded := window{Pads: []int{1, 1, 1, 1}}
	uneven := window{Strides: []int{2, 3}, Dilations: []int{2, 1}, Pads: []int{2, 0, 1, 3}}
	return []layer{
		{name: "aligned", op: operator.MatMul{}, dims: dims{{128, 96}, {96, 128}}},
		{name: "b along k, aligned", op: operator.MatMul{TransposeB: true}, dims: dims{{40, 64}, {136, 64}}},
		{name: "k of 1", op: operator.MatMul{}, dims: dims{{17, 1}, {1, 9}}},
		{name: "n of 1", op: operator.MatMul{}, dims: dims{{19, 45}, {45}}},
		{name: "a across k, aligned", op: operator.MatMul{TransposeA: true}, dims: dims{{40, 136}, {40, 24}}},
		{name: "a across k", op: operator.MatMul{TransposeA: true}, dims: dims{{37, 136}, {37, 40}}},
		{name: "both transposed, ragged", op: operator.MatMul{TransposeA: true, TransposeB: true}, dims: dims{{37, 33}, {67, 37}}},
		{name: "ragged in every direction", op: operator.MatMul{Scale: 0.5}, dims: dims{{131, 35}, {35, 133}}},
		{name: "broadcast batches at odd places", op: operator.MatMul{}, dims: dims{{2, 1, 33, 17}, {2, 17, 35}}},
		{name: "broadcast batches, aligned", op: operator.MatMul{}, dims: dims{{3, 1, 40, 24}, {2, 24, 48}}, large: true},
		{name: "k in parts", op: operator.FC{TransposeW: true, Activation: relu}, dims: dims{{18, 1051}, {10, 1051}, {10}, {18, 10}}},
		{name: "batches in parts", op: operator.MatMul{}, dims: dims{{2, 32, 4096}, {2, 4096, 32}}, large: true},
		{name: "terms, one by one", op: operator.FC{Activation: relu}, dims: dims{{33, 40}, {40, 41}, {41}, {33, 41}}},
		{name: "terms, in fours", op: operator.FC{Activation: relu}, dims: dims{{35, 40}, {40, 44}, {44}, {35, 44}}},
		{name: "many tiles", op: operator.FC{}, dims: dims{{4500, 200}, {200, 1800}, {1800}, {4500, 1800}}, large: true},
		{name: "a view at an odd place", op: operator.MatMul{}, dims: dims{{32, 32}, {32, 32}}, skewed: true},
		{name: "a layer's gradients", op: operator.FC{}, dims: dims{{72, 40}, {40, 56}}, gradient: true, large: true},
		{name: "patches", op: operator.Conv{Window: padded, Activation: relu}, dims: dims{{2, 26, 4, 6}, {33, 26, 3, 3}, {33}, {2, 33, 4, 6}}},
		{name: "uneven patches in groups", op: operator.Conv{Window: uneven, Group: 2}, dims: dims{{3, 140, 23, 19}, {80, 70, 3, 2}, {80}}, large: true},
		{name: "patches with no padding", op: operator.Conv{Window: window{Strides: []int{2, 2}}}, dims: dims{{5, 64, 16, 15}, {64, 64, 3, 3}}, large: true},
		{name: "patches of many images", op: operator.Conv{Window: padded}, dims: dims{{9, 64, 56, 56}, {64, 64, 3, 3}, {64}}, large: true},
		{name: "patches in parts", op: operator.Conv{Window: padded}, dims: dims{{1, 512, 7, 7}, {64, 512, 3, 3}, {64}}, large: true},
		{name: "patches of one axis", op: operator.Conv{Window: window{Pads: []int{2, 2}}}, dims: dims{{2, 80, 301}, {48, 80, 5}}, large: true},
		{name: "a wide dilation", op: operator.Conv{Window: window{Dilations: []int{130}}}, dims: dims{{1, 32, 301}, {48, 32, 2}}, large: true},
		{name: "few channels", op: operator.Conv{Window: uneven}, dims: dims{{2, 3, 11, 10}, {32, 3, 3, 2}, {32}}},
		{name: "pointwise on small images", op: operator.Conv{}, dims: dims{{3, 24, 3, 5}, {32, 24, 1, 1}, {32}}},
		{name: "pointwise in groups", op: operator.Conv{Group: 2}, dims: dims{{3, 48, 24, 24}, {80, 24, 1, 1}, {80}, {3, 80, 24, 24}}, large: true},
		{name: "pointwise with a stride", op: operator.Conv{Window: window{Strides: []int{2, 2}}}, dims: dims{{2, 40, 9, 9}, {32, 40, 1, 1}}, large: true},
		{name: "transposed", op: operator.ConvTranspose{Window: uneven, Group: 2}, dims: dims{{2, 12, 5, 4}, {12, 32, 3, 2}, {64}}, large: true},
		{name: "a convolution's gradients", op: operator.Conv{Window: padded, Group: 2}, dims: dims{{2, 64, 6, 5}, {68, 32, 3, 3}}, gradient: true, large: true},
	}
}

func TestProductsEqualTheCPU(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, e tenon.Extension, simulated *simulator.Device) {
		for _, l := range productLayers() {
			if l.large && simulated != nil {
				continue
			}
			// float64 has no tuned convolution, whose rounding would differ.
			exact := tensor.Vector(l.run(t, l.draw(t, tensor.Float64, smallInteger))...)
			for _, dtype := range []tensor.DType{tensor.Float16, tensor.Float32} {
				want, err := tensor.Cast(exact, dtype)
				must(t, err)
				got := l.run(t, l.draw(t, dtype, smallInteger), tenon.With(e), tenon.Place(Name))
				wantSame(t, fmt.Sprint(l.name, " in ", dtype), got, want.Floats())
			}
		}
		if simulated != nil && simulated.Launches("product_tensor", "multiply") == 0 {
			t.Error("nothing ran on tensor cores")
		}
	})
}
