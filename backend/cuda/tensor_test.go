package cuda

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cuda/internal/ptx"
	"github.com/tenon/tenon/backend/cuda/internal/simulator"
	"github.com/tenon/tenon/backend/internal/gpu"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/optest"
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

// watched is a target that remembers the programs asked of it.
type watched struct {
	olderGPU
	used sync.Map
}

func (w *watched) Function(p *gpu.Program, entry string) (any, error) {
	w.used.Store(p.Name, true)
	return w.olderGPU.Function(p, entry)
}

// runOn runs the layer with only one tiling, and fails unless it used a program whose name has the prefix.
func (l layer) runOn(t testing.TB, device *backend.Device, target gpu.Target, tiling, prefix string, inputs []*tensor.Tensor) []float64 {
	w := &watched{olderGPU: olderGPU{target, target.Traits()}}
	w.traits.Tiling = tiling
	results := l.run(t, inputs, tenon.With(extension(device, w)), tenon.Place(Name))
	for name := range w.used.Range {
		if strings.HasPrefix(name.(string), prefix) {
			return results
		}
	}
	t.Errorf("%s did not use %s", l.name, prefix)
	return results
}

// dtypeOf is the one that a tiling multiplies.
func dtypeOf(tiling *gpu.Program) tensor.DType {
	if slices.Contains(tiling.Defines, "PLANES 1") {
		return tensor.Float16
	}
	return tensor.Float32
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
		{name: "in place", op: operator.MatMul{}, dims: dims{{128, 96}, {96, 128}}},
		{name: "b along k, in place", op: operator.MatMul{TransposeB: true}, dims: dims{{40, 64}, {136, 64}}},
		{name: "a across k", op: operator.MatMul{TransposeA: true}, dims: dims{{37, 136}, {37, 40}}},
		{name: "both transposed, ragged", op: operator.MatMul{TransposeA: true, TransposeB: true}, dims: dims{{37, 33}, {67, 37}}},
		{name: "ragged in every direction", op: operator.MatMul{Scale: 0.5}, dims: dims{{131, 35}, {35, 133}}, large: true},
		{name: "broadcast batches at odd places", op: operator.MatMul{}, dims: dims{{2, 1, 33, 17}, {2, 17, 35}}},
		{name: "broadcast batches in place", op: operator.MatMul{}, dims: dims{{3, 1, 40, 24}, {2, 24, 48}}, large: true},
		{name: "k in parts", op: operator.FC{TransposeW: true, Activation: relu}, dims: dims{{33, 3051}, {34, 3051}, {34}, {33, 34}}, large: true},
		{name: "batches in parts", op: operator.MatMul{}, dims: dims{{2, 32, 4096}, {2, 4096, 32}}, large: true},
		{name: "terms, one by one", op: operator.FC{Activation: relu}, dims: dims{{33, 40}, {40, 41}, {41}, {33, 41}}},
		{name: "terms, in fours", op: operator.FC{Activation: relu}, dims: dims{{35, 40}, {40, 44}, {44}, {35, 44}}},
		{name: "more tiles than groups", op: operator.FC{}, dims: dims{{4500, 200}, {200, 1800}, {1800}, {4500, 1800}}, large: true},
		{name: "a view at an odd place", op: operator.MatMul{}, dims: dims{{32, 32}, {32, 32}}, skewed: true},
		{name: "a layer's gradients", op: operator.FC{}, dims: dims{{72, 40}, {40, 56}}, gradient: true, large: true},
		{name: "patches in place", op: operator.Conv{Window: padded, Activation: relu}, dims: dims{{2, 26, 4, 6}, {33, 26, 3, 3}, {33}, {2, 33, 4, 6}}},
		{name: "uneven patches in groups", op: operator.Conv{Window: uneven, Group: 2}, dims: dims{{3, 140, 23, 19}, {80, 70, 3, 2}, {80}}, large: true},
		{name: "patches with no padding", op: operator.Conv{Window: window{Strides: []int{2, 2}}}, dims: dims{{5, 64, 16, 15}, {64, 64, 3, 3}}, large: true},
		{name: "patches of many images", op: operator.Conv{Window: padded}, dims: dims{{9, 64, 56, 56}, {64, 64, 3, 3}, {64}}, large: true},
		{name: "patches in parts", op: operator.Conv{Window: padded}, dims: dims{{1, 512, 7, 7}, {64, 512, 3, 3}, {64}}, large: true},
		{name: "patches of one axis", op: operator.Conv{Window: window{Pads: []int{2, 2}}}, dims: dims{{2, 80, 301}, {48, 80, 5}}, large: true},
		{name: "patches beyond TMA's reach", op: operator.Conv{Window: window{Dilations: []int{130}}}, dims: dims{{1, 32, 301}, {48, 32, 2}}, large: true},
		{name: "patches written out", op: operator.Conv{Window: uneven}, dims: dims{{2, 3, 11, 10}, {32, 3, 3, 2}, {32}}},
		{name: "pointwise on small images", op: operator.Conv{}, dims: dims{{3, 24, 3, 5}, {32, 24, 1, 1}, {32}}},
		{name: "pointwise in place", op: operator.Conv{Group: 2}, dims: dims{{3, 48, 24, 24}, {80, 24, 1, 1}, {80}, {3, 80, 24, 24}}, large: true},
		{name: "pointwise with a stride", op: operator.Conv{Window: window{Strides: []int{2, 2}}}, dims: dims{{2, 40, 9, 9}, {32, 40, 1, 1}}, large: true},
		{name: "transposed", op: operator.ConvTranspose{Window: uneven, Group: 2}, dims: dims{{2, 12, 5, 4}, {12, 32, 3, 2}, {64}}, large: true},
		{name: "a convolution's gradients", op: operator.Conv{Window: padded, Group: 2}, dims: dims{{2, 64, 6, 5}, {68, 32, 3, 3}}, gradient: true, large: true},
	}
}

func TestEveryTilingEqualsTheCPU(t *testing.T) {
	t.Parallel()
	onEach(t, ptx.Capabilities, func(t *testing.T, device *backend.Device, target gpu.Target) {
		_, simulated := target.(*simulator.Device)
		for _, l := range productLayers() {
			for _, dtype := range []tensor.DType{tensor.Float16, tensor.Float32} {
				if l.large && simulated {
					continue
				}
				// float64 has no tuned convolution, whose rounding would differ.
				exact := l.run(t, l.draw(t, tensor.Float64, smallInteger))
				want, err := tensor.Cast(tensor.Vector(exact...), dtype)
				must(t, err)
				inputs := l.draw(t, dtype, smallInteger)
				for _, tiling := range gpu.TensorTilings(target.Traits()) {
					if dtypeOf(tiling) == dtype {
						wantSame(t, l.name+" by "+tiling.Name, l.runOn(t, device, target, tiling.Name, tiling.Name, inputs), want.Floats())
					}
				}
			}
		}
	})
}

// inParts runs a test where float32 is multiplied in parts.
func inParts(t *testing.T, test func(t *testing.T, multiply func(a, b *tensor.Tensor) []float64)) {
	onEach(t, []int{90}, func(t *testing.T, device *backend.Device, target gpu.Target) {
		test(t, func(a, b *tensor.Tensor) []float64 {
			return layer{name: "MatMul", op: operator.MatMul{}}.runOn(t, device, target, "", "product_wgmma", []*tensor.Tensor{a, b})
		})
	})
}

func TestPartsOfFloat32KeepExactProducts(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	tests := []struct{ a, b, want float32 }{
		{12345679, 1, 12345679}, {1, -16777215, -16777215}, {4095, 4095, 16769025}, {65537, 255, 16711935},
		{-math.MaxFloat32, 1, -math.MaxFloat32}, {0x1.fffffep-100, 0x1p100, 0x1.fffffep0}, {1e30, -1.1e30, -inf},
		{inf, 1, inf}, {1.001, -inf, -inf}, {-inf, -inf, inf}, {inf, 0, nan}, {nan, 1, nan}, {math.Float32frombits(0x7f800001), 1, nan},
	}
	inParts(t, func(t *testing.T, multiply func(a, b *tensor.Tensor) []float64) {
		const side = 32
		for _, test := range tests {
			a, b := make([]float32, side*side), make([]float32, side*side)
			a[5], b[5*side] = test.a, test.b
			y := multiply(tensor.Of(a, side, side), tensor.Of(b, side, side))
			wantSame(t, fmt.Sprint(test.a, " times ", test.b), []float64{y[0], y[side+1]}, []float64{float64(test.want), 0})
		}
	})
}

func TestPartsOfFloat32AreAsAccurateAsTheCPU(t *testing.T) {
	positive := func(r *rand.Rand) float32 { return r.Float32() } // a bias in rounding shows most where no terms cancel
	inParts(t, func(t *testing.T, multiply func(a, b *tensor.Tensor) []float64) {
		for name, draw := range map[string]func(*rand.Rand) float32{"normal": normal, "positive": positive} {
			for _, depth := range []int{768, 4096} {
				l := layer{op: operator.MatMul{}, dims: [][]int{{64, depth}, {depth, 64}}}
				in, exact := l.draw(t, tensor.Float32, draw), l.run(t, l.draw(t, tensor.Float64, draw))
				errorOf := func(got []float64) float64 {
					var wrong, whole float64
					for i, want := range exact {
						wrong += (got[i] - want) * (got[i] - want)
						whole += want * want
					}
					return math.Sqrt(wrong / whole)
				}
				got, cpu := errorOf(multiply(in[0], in[1])), errorOf(l.run(t, in))
				t.Logf("%s data at depth %d: the relative error is %.2g, and the CPU's %.2g", name, depth, got, cpu)
				if !(got <= 2*cpu) {
					t.Errorf("that is over twice the CPU's")
				}
			}
		}
	})
}

func TestAttentionOnTensorCores(t *testing.T) {
	t.Parallel()
	type dims = [][]int
	layers := []layer{
		{name: "a mask, and heads at odd places", op: operator.Attention{Heads: 2, KVHeads: 2}, dims: dims{{1, 17, 10}, {1, 70, 10}, {1, 70, 6}, {17, 70}}},
		{name: "causal, with a past and shared heads", op: operator.Attention{Causal: true}, dims: dims{{1, 2, 9, 40}, {1, 1, 9, 40}, {1, 1, 9, 40}, nil, {1, 1, 65, 40}, {1, 1, 65, 40}}},
		{name: "whole tiles", op: operator.Attention{Heads: 3, KVHeads: 3}, dims: dims{{2, 128, 192}, {2, 128, 192}, {2, 128, 192}, {2, 1, 1, 128}}, large: true},
		{name: "long and causal", op: operator.Attention{Causal: true}, dims: dims{{2, 4, 333, 128}, {2, 2, 333, 128}, {2, 2, 333, 128}}, large: true},
		{name: "capped", op: operator.Attention{Softcap: 2}, dims: dims{{1, 2, 100, 72}, {1, 2, 200, 72}, {1, 2, 200, 96}}, large: true},
	}
	onEach(t, ptx.Capabilities, func(t *testing.T, device *backend.Device, target gpu.Target) {
		_, simulated := target.(*simulator.Device)
		for _, l := range layers {
			if l.large && simulated {
				continue
			}
			inputs := l.draw(t, tensor.Float16, normal)
			got, want := l.runOn(t, device, target, "", "attention_mma", inputs), l.run(t, inputs)
			const oneStep = 1.1e-3
			if diff := optest.Diff(tensor.Vector(got...), tensor.Vector(want...), oneStep); diff != "" {
				t.Errorf("%s: %s", l.name, diff)
			}
		}
	})
}
