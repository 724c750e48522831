package cpu_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var layerSeeds = flag.Uint64("layers", 25, "how many random layers of each kind have their gradients checked")

func TestGradientsOfRandomLayers(t *testing.T) {
	for name, draw := range map[string]func(drawer) layers{
		"Conv": drawer.conv, "ConvTranspose": drawer.convTranspose, "pool": drawer.pool, "FC": drawer.fc,
		"MatMul": drawer.matMul, "BatchNorm": drawer.batchNorm, "Attention": drawer.attention,
	} {
		for seed := range *layerSeeds {
			if testing.Short() && seed > 3 {
				break
			}
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				d := drawer{rand.New(rand.NewPCG(seed, 0))}
				l := draw(d)
				if d.flip() {
					l.frozen |= uint(d.Uint64())
				}
				l.check(t)
			})
		}
	}
}

// window returns a window and spatial dims that hold it.
func (d drawer) window() (w operator.Window, size []int) {
	axes := d.among(1, 2, 2, 3)
	for range axes {
		kernel, dilation := d.among(1, 1, 2, 3, 3), d.among(1, 1, 2, 3)
		w.Kernel, w.Dilations, w.Strides = append(w.Kernel, kernel), append(w.Dilations, dilation), append(w.Strides, d.among(1, 1, 2, 3, 4))
		w.Pads, size = append(w.Pads, d.IntN(3), d.IntN(3)), append(size, (kernel-1)*dilation+1+d.IntN(12/axes))
	}
	w.AutoPad = []string{"", "", "", "SAME_UPPER", "SAME_LOWER"}[d.IntN(5)]
	return w, size
}

// groups returns their number, and the channels of each on both sides.
func (d drawer) groups() (count, inputs, outputs int) {
	if d.IntN(4) == 0 {
		return d.among(2, 19), 1, 1
	}
	return d.among(1, 1, 2), d.among(1, 3, 17), d.among(1, 5, 18)
}

func (d drawer) conv() layers {
	w, size := d.window()
	groups, inputs, outputs := d.groups()
	x, weight := d.tensor(append([]int{d.among(0, 1, 2, 2, 3), groups * inputs}, size...)...), d.tensor(append([]int{groups * outputs, inputs}, w.Kernel...)...)
	return single(operator.Conv{Window: w, Group: groups}, x, weight, d.maybe(groups*outputs))
}

func (d drawer) convTranspose() layers {
	w, size := d.window()
	groups, inputs, outputs := d.groups()
	op := operator.ConvTranspose{Window: w, Group: groups}
	for i, stride := range w.Strides {
		w.Pads[i], op.OutputPadding = 0, append(op.OutputPadding, d.IntN(stride))
		w.Pads[len(size)+i] = min(w.Pads[len(size)+i], size[i]-1)
	}
	x, weight := d.tensor(append([]int{d.among(1, 2), groups * inputs}, size...)...), d.tensor(append([]int{groups * inputs, outputs}, w.Kernel...)...)
	return single(op, x, weight, d.maybe(groups*outputs))
}

func (d drawer) pool() layers {
	w, size := d.window()
	pools := []operator.Operator{
		operator.AveragePool{Window: w, Ceil: d.flip(), CountPadding: d.flip()}, operator.LpPool{Window: w, P: float32(d.among(2, 3))},
		operator.GlobalAveragePool{}, operator.GlobalMaxPool{}, operator.GlobalLpPool{P: 3},
	}
	// A window of padding alone would give -Inf.
	w.Pads, w.AutoPad = make([]int, len(w.Pads)), ""
	for i, kernel := range w.Kernel {
		if w.Dilations[i] == 1 {
			w.Pads[i] = kernel / 2
		}
	}
	pools = append(pools, operator.MaxPool{Window: w}, operator.MaxPool{Window: w, Ceil: true})
	return single(pools[d.IntN(len(pools))], d.tensor(append([]int{2, d.among(1, 5, 70)}, size...)...))
}

func (d drawer) fc() layers {
	op, rows, k, n := operator.FC{TransposeW: d.flip()}, d.among(0, 1, 7, 50), d.among(1, 20, 70), d.among(1, 9, 80)
	w := d.tensor(k, n)
	if op.TransposeW {
		w = d.tensor(n, k)
	}
	return single(op, d.tensor(2, rows, k), w, d.maybe(n), d.maybe(2, rows, n))
}

func (d drawer) matMul() layers {
	op, k := operator.MatMul{TransposeA: d.flip(), TransposeB: d.flip(), Scale: float32(d.among(0, 0, 2))}, d.among(1, 5, 20)
	operand := func(depthFirst bool) *tensor.Tensor {
		dims := []int{d.among(1, 2), d.among(1, 3), d.among(1, 4, 19), k}
		if depthFirst {
			dims[2], dims[3] = k, dims[2]
		}
		if rank := d.among(1, 2, 2, 3, 4); rank > 1 {
			return d.tensor(dims[4-rank:]...)
		}
		return d.tensor(k)
	}
	return single(op, operand(op.TransposeA), operand(!op.TransposeB))
}

// statistics returns the inputs of a BatchNorm after the first.
func (d drawer) statistics(channels int) []*tensor.Tensor {
	variance := d.tensor(channels).Floats()
	for i := range variance {
		variance[i] = float64(float32(variance[i] + 1.5))
	}
	return []*tensor.Tensor{d.tensor(channels), d.tensor(channels), d.tensor(channels), tensor.Of(variance, channels)}
}

func (d drawer) batchNorm() layers {
	dims := []int{d.among(6, 300), d.among(1, 3, 20), d.among(1, 4), 2}[:d.among(2, 3, 4)]
	return single(operator.BatchNorm{Epsilon: 1e-3, Training: d.flip()}, append([]*tensor.Tensor{d.tensor(dims...)}, d.statistics(dims[1])...)...)
}

func (d drawer) attention() layers {
	batch, queries, keys, size := d.among(1, 2), d.among(1, 5, 140), d.among(1, 7, 33), d.among(3, 16)
	op := operator.Attention{KVHeads: d.among(1, 2), Scale: float32(d.among(0, 1)), Softcap: float32(d.among(0, 0, 2)), Causal: d.IntN(3) == 0}
	op.Heads = op.KVHeads * d.among(1, 2)
	heads := func(count, length, size int) *tensor.Tensor {
		if d.flip() {
			return d.tensor(batch, length, count*size)
		}
		return d.tensor(batch, count, length, size)
	}
	mask := d.maybe(d.among(1, batch), d.among(1, op.Heads), d.among(1, 1, queries), d.among(1, keys, keys))
	if mask != nil && mask.Dims()[3] > 2 && d.flip() {
		padded, _ := tensor.Data[float32](mask)
		for end := keys; end <= len(padded); end += keys {
			padded[end-1], padded[end-2] = float32(math.Inf(-1)), -math.MaxFloat32
		}
	}
	return single(op, heads(op.Heads, queries, size), heads(op.KVHeads, keys, size), heads(op.KVHeads, keys, d.among(2, size)), mask)
}

func TestGradientsOfLargeLayers(t *testing.T) {
	if testing.Short() {
		t.Skip("these are slow under an emulator or the race detector")
	}
	d := drawer{rand.New(rand.NewPCG(0, 0))}
	padded := func(stride int, pads ...int) operator.Conv {
		return operator.Conv{Window: operator.Window{Pads: pads, Strides: slices.Repeat([]int{stride}, len(pads)/2)}}
	}
	for name, l := range map[string]layers{
		"Winograd in a plane":           single(padded(1, 1, 0, 3, 1), d.tensor(3, 40, 22, 25), d.tensor(70, 40, 3, 3), d.tensor(70)),
		"Winograd along a line":         single(padded(1, 2, 2), d.tensor(2, 48, 400), d.tensor(40, 48, 5)),
		"a stride, and several blocks":  single(padded(2, 1, 1, 1, 1), d.tensor(2, 50, 25, 25), d.tensor(20, 50, 3, 3), d.tensor(20)),
		"an image of few channels":      single(padded(2, 3, 3, 3, 3), d.tensor(2, 3, 30, 31), d.tensor(20, 3, 7, 7)),
		"samples in parts":              single(operator.FC{TransposeW: true}, d.tensor(2100, 20), d.tensor(30, 20), d.tensor(30)),
		"a weight of several blocks":    single(operator.FC{TransposeW: true}, d.tensor(30, 400), d.tensor(390, 400), d.tensor(390)),
		"keys for several query blocks": single(operator.Attention{Causal: true}, d.tensor(1, 2, 300, 8), d.tensor(1, 1, 300, 8), d.tensor(1, 1, 300, 8)),
	} {
		t.Run(name, func(t *testing.T) { l.check(t) })
	}
}

func TestAResidualNetworkTrainsWithChannelsLast(t *testing.T) {
	for _, training := range []bool{false, true} {
		d := drawer{rand.New(rand.NewPCG(0, 0))}
		l := layers{frozen: 1, in: slices.Concat([]*tensor.Tensor{d.tensor(2, 3, 12, 12), d.tensor(8, 3, 3, 3), d.tensor(8, 8, 3, 3), d.tensor(8, 8, 1, 1)}, d.statistics(8))}
		l.build = func(b *graph.Builder, in []*graph.Value) *graph.Value {
			normed := func(x, w *graph.Value) *graph.Value {
				y := b.Apply(operator.Conv{Window: operator.Window{AutoPad: "SAME_UPPER"}}, x, w)
				return b.Apply(operator.BatchNorm{Epsilon: 1e-3, Training: training}, y, in[4], in[5], in[6], in[7])
			}
			relu := func(x *graph.Value) *graph.Value { return b.Apply(operator.Relu{}, x) }
			x := b.Apply(operator.MaxPool{Window: operator.Window{Kernel: []int{3, 3}, Strides: []int{2, 2}}}, relu(normed(in[0], in[1])))
			for range 2 {
				x = relu(b.Apply(operator.Add{}, normed(b.Apply(operator.Clamp{Min: -1, Max: 0.5}, normed(x, in[2])), in[3]), x))
			}
			return b.Apply(operator.GlobalAveragePool{}, x)
		}
		counts := map[string]int{}
		for _, name := range l.check(t) {
			counts[name]++
		}
		if counts["Transpose"] > 2 || counts["ReluBackward"] > 2 || counts["Relu"]+counts["Clamp"]+counts["ClampBackward"] > 0 {
			t.Errorf("training %v: the plan has %v, want at most two of Transpose and of ReluBackward, and no other activation", training, counts)
		}
	}
}

func TestGradientsAtTheEdges(t *testing.T) {
	hidden := float32(math.Inf(-1))
	for _, c := range []struct {
		name     string
		op       operator.Operator
		in       []*tensor.Tensor
		dy, want *tensor.Tensor // the gradients of the result and of the first input
	}{
		{
			name: "the first of equal maxima takes the gradient", op: operator.MaxPool{Window: operator.Window{Kernel: []int{3}}},
			in: []*tensor.Tensor{testkit.F32(1, 1, 4).Of(0, 2, 2, 2)}, dy: testkit.F32(1, 1, 2).Of(1, 10), want: testkit.F32(1, 1, 4).Of(0, 11, 0, 0),
		},
		{
			name: "a norm of zeros passes nothing back", op: operator.GlobalLpPool{P: 2},
			in: []*tensor.Tensor{testkit.F32(1, 2, 2).Of(0, 0, 3, -4)}, dy: testkit.F32(1, 2, 1).Of(1, 5), want: testkit.F32(1, 2, 2).Of(0, 0, 3, -4),
		},
		{
			name: "a query that sees nothing has no gradient", op: operator.Attention{},
			in: []*tensor.Tensor{
				testkit.F32(1, 1, 2, 1).Of(0, 0), testkit.F32(1, 1, 2, 1).Of(1, 3), testkit.F32(1, 1, 2, 1).Of(0, 4), testkit.F32(2, 2).Of(hidden, hidden, 0, 0),
			},
			dy: testkit.F32(1, 1, 2, 1).Of(1, 1), want: testkit.F32(1, 1, 2, 1).Of(0, 2),
		},
		{
			name: "a large mean cancels nothing", op: operator.BatchNorm{Training: true},
			in: []*tensor.Tensor{testkit.F32(4, 1).Of(1e6-1, 1e6-1, 1e6+1, 1e6+1), testkit.F32(1).Of(2), testkit.F32(1).Of(0), testkit.F32(1).Of(0), testkit.F32(1).Of(1)},
			dy: testkit.F32(4, 1).Of(1, 0, 0, 0), want: testkit.F32(4, 1).Of(1, -1, 0, 0),
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			plan, err := testkit.Compile(testkit.Config(t, false), func(b *graph.Builder) {
				var in []*graph.Value
				for _, v := range c.in {
					in = append(in, b.Constant(v))
				}
				b.Output(b.Backward(b.Add(c.op, in...), []*graph.Value{b.Input("", testkit.TypeOf(c.dy))}, func(i int) bool { return i == 0 })[0])
			})
			if err != nil {
				t.Fatal(err)
			}
			if diff := testkit.Diff(outputs(t, plan, testkit.Values(c.dy))[0], c.want, 1e-5); diff != "" {
				t.Error(diff)
			}
		})
	}
}
