package conv_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/gemm/gemmtest"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var (
	f32    = testkit.F32
	values = testkit.Values
	relu   = operator.Relu{}.Activation()
)

func TestConv(t *testing.T) {
	line, pair := f32(1, 1, 4).Of(1, 2, 3, 4), f32(1, 1, 2).Of(1, 10)
	conv := func(w operator.Window) operator.Conv { return operator.Conv{Window: w} }
	testkit.Run(t, []testkit.Case{
		{Name: "a kernel is not flipped", Op: operator.Conv{}, In: values(line, pair), Want: values(f32(1, 1, 3).Of(21, 32, 43))},
		{Name: "SAME_UPPER pads the end", Op: conv(operator.Window{AutoPad: "SAME_UPPER"}), In: values(line, pair), Want: values(f32(1, 1, 4).Of(21, 32, 43, 4))},
		{Name: "SAME_LOWER is sized from the dilated kernel", Op: conv(operator.Window{AutoPad: "SAME_LOWER", Dilations: []int{3}}),
			In: values(line, pair), Want: values(f32(1, 1, 4).Of(20, 30, 41, 2))},
		{Name: "a window may lie wholly in the padding", Op: conv(operator.Window{Pads: []int{2, 0}, Strides: []int{2}}),
			In: values(line, pair, f32(1).Of(5)), Want: values(f32(1, 1, 3).Of(5, 26, 48))},
		{Name: "the residual comes before the activation", Op: operator.Conv{Activation: relu},
			In: values(line, pair, nil, f32(1, 1, 3).Of(-30, -30, -30)), Want: values(f32(1, 1, 3).Of(0, 2, 13))},
		{Name: "groups keep apart", Op: operator.Conv{Group: 2}, In: values(f32(1, 2, 1, 2).Of(1, 2, 3, 4), f32(4, 1, 1, 1).Of(1, 2, 10, 20)),
			Want: values(f32(1, 4, 1, 2).Of(1, 2, 2, 4, 30, 40, 60, 80))},
		{Name: "three axes in float64", Op: conv(operator.Window{Pads: []int{1, 0, 0, 0, 0, 0}}),
			In:   values(testkit.F64(1, 1, 2, 1, 2).Of(1, 2, 3, 4), testkit.F64(1, 1, 2, 1, 1).Of(1, 10)),
			Want: values(testkit.F64(1, 1, 2, 1, 2).Of(10, 20, 31, 42))},
		{Name: "no channels leave the bias", Op: operator.Conv{}, In: values(f32(1, 0, 2).Of(), f32(1, 0, 1).Of(), f32(1).Of(7)), Want: values(f32(1, 1, 2).Of(7, 7))},
		{Name: "no pixels leave the bias in the padding", Op: conv(operator.Window{Pads: []int{1, 1}}),
			In: values(f32(1, 1, 0).Of(), pair, f32(1).Of(7)), Want: values(f32(1, 1, 1).Of(7))},
		{Name: "an empty batch", Op: operator.Conv{}, In: values(f32(0, 1, 4).Of(), pair), Want: values(f32(0, 1, 3).Of())},
		{Name: "wrong channels", Op: operator.Conv{}, In: values(f32(1, 2, 2).Of(1, 2, 3, 4), pair), Err: "1 input channels in each of 1 groups"},
		{Name: "wrong bias", Op: operator.Conv{}, In: values(line, pair, f32(2).Of(1, 2)), Err: "one element for each of 1 channels"},
		{Name: "a kernel larger than the image", Op: operator.Conv{}, In: values(pair, line), Err: "the window spans 4"},
		{Name: "a stride of 0", Op: conv(operator.Window{Strides: []int{0}}), In: values(line, pair), Err: "strides is [0]"},
		{Name: "an unknown auto_pad", Op: conv(operator.Window{AutoPad: "SAME"}), In: values(line, pair), Err: `auto_pad is "SAME"`},
	})
}

func TestConvTranspose(t *testing.T) {
	x, w, byTwo := f32(1, 1, 2).Of(1, 10), f32(1, 1, 3).Of(1, 2, 3), operator.Window{Strides: []int{2}}
	testkit.Run(t, []testkit.Case{
		{Name: "windows overlap", Op: operator.ConvTranspose{Window: byTwo}, In: values(x, w), Want: values(f32(1, 1, 5).Of(1, 2, 13, 20, 30))},
		{Name: "output padding gets the bias", Op: operator.ConvTranspose{Window: byTwo, OutputPadding: []int{1}},
			In: values(x, w, f32(1).Of(100)), Want: values(f32(1, 1, 6).Of(101, 102, 113, 120, 130, 100))},
		{Name: "a stated shape cuts the start first", Op: operator.ConvTranspose{Window: byTwo, OutputShape: []int{4}},
			In: values(x, w), Want: values(f32(1, 1, 4).Of(2, 13, 20, 30))},
		{Name: "SAME_UPPER cuts the end first", Op: operator.ConvTranspose{Window: operator.Window{Strides: []int{2}, AutoPad: "SAME_UPPER"}},
			In: values(x, w), Want: values(f32(1, 1, 4).Of(1, 2, 13, 20))},
		{Name: "groups keep apart", Op: operator.ConvTranspose{Group: 2}, In: values(f32(1, 2, 1).Of(1, 10), f32(2, 1, 2).Of(1, 2, 3, 4)),
			Want: values(f32(1, 2, 2).Of(1, 2, 30, 40))},
		{Name: "wrong channels", Op: operator.ConvTranspose{}, In: values(f32(1, 2, 1).Of(1, 10), w), Err: "the weight has 1 input channels"},
	})
}

// network draws random layers.
type network struct {
	*graph.Builder
	*rand.Rand
	layers *[]string
}

func (n network) among(choices ...int) int { return choices[n.IntN(len(choices))] }

// weight has elements small enough to keep results near 1.
func (n network) weight(dims ...int) *graph.Value {
	t := testkit.Random(n.Uint64(), dims...)
	data, _ := tensor.Data[float32](t)
	for i := range data {
		data[i] /= float32(1 + len(data)/dims[0]/40)
	}
	return n.Constant(t)
}

// window returns one that fits x.
func (n network) window(x *graph.Value, plain bool) (w operator.Window) {
	axes, kernel, stride := x.Rank()-2, n.among(1, 2, 3, 3, 3, 5, 5, 7), n.among(1, 1, 2)
	w.Pads = make([]int, 2*axes)
	for i, size := range x.Dims()[2:] {
		dilation := 1
		w.Pads[i], w.Pads[axes+i] = kernel/2, (kernel-1)/2
		if !plain {
			kernel, stride, dilation = n.among(1, 2, 3, 3, 5, 7), n.among(1, 1, 1, 2, 3), n.among(1, 1, 1, 2)
			w.Pads[i] = n.among(0, 0, 1, 2, 4)
			w.Pads[axes+i] = max(n.among(0, 0, 1, 3), (kernel-1)*dilation+1-size-w.Pads[i])
		}
		w.Kernel, w.Strides, w.Dilations = append(w.Kernel, kernel), append(w.Strides, stride), append(w.Dilations, dilation)
	}
	return w
}

func (n network) apply(op operator.Operator, in ...*graph.Value) *graph.Value {
	y := n.Apply(op, in...)
	*n.layers = append(*n.layers, fmt.Sprintf("%v %T%+v %v", in[0].Info, op, op, y.Info))
	return y
}

func (n network) conv(x *graph.Value, w operator.Window, outputs, groups int) *graph.Value {
	kernel := w.Kernel
	if kernel == nil {
		kernel = slices.Repeat([]int{1}, x.Rank()-2)
	}
	var bias *graph.Value
	if n.IntN(4) > 0 {
		bias = n.weight(outputs)
	}
	y := n.apply(operator.Conv{Window: w, Group: groups}, x, n.weight(append([]int{outputs, x.Dims()[1] / groups}, kernel...)...), bias)
	if y.Shape.Same(x.Shape) && n.IntN(2) == 0 {
		y = n.apply(operator.Add{}, y, x)
	} else if n.IntN(4) == 0 {
		y = n.apply(operator.Add{}, y, n.Constant(testkit.Random(n.Uint64(), y.Dims()...)))
	}
	if act := []operator.Operator{nil, operator.Relu{}, operator.Swish{Alpha: 1.5}}[n.IntN(3)]; act != nil {
		y = n.apply(act, y)
	}
	return y
}

func (n network) layer(x *graph.Value) *graph.Value {
	channels, outputs, w := x.Dims()[1], n.among(1, 3, 8, 16, 20, 36, 72, x.Dims()[1], x.Dims()[1]), n.window(x, n.IntN(3) > 0)
	switch n.IntN(12) {
	case 0, 1:
		return n.conv(x, w, outputs, 1)
	case 2, 3, 4:
		return n.conv(x, operator.Window{}, outputs, 1)
	case 5:
		return n.conv(x, w, channels*n.among(1, 2, 3), channels)
	case 6, 7:
		return n.conv(x, w, channels, channels)
	case 8:
		size := n.among(2, 4, 8, 17)
		if channels%size != 0 {
			size = channels
		}
		if n.IntN(2) == 0 {
			w = n.window(x, true)
			w.Kernel, w.Pads = slices.Repeat([]int{3}, len(w.Kernel)), slices.Repeat([]int{1}, len(w.Pads))
		}
		return n.conv(x, w, channels/size*n.among(1, 5, size, size), channels/size)
	case 9:
		if n.IntN(2) == 0 {
			return n.apply(operator.AveragePool{Window: w, Ceil: n.IntN(2) == 0, CountPadding: n.IntN(2) == 0}, x)
		}
		return n.apply(operator.Clamp{Min: -9, Max: 9}, n.apply(operator.MaxPool{Window: w, Ceil: n.IntN(2) == 0}, x))
	case 10:
		gate := n.conv(n.apply(operator.GlobalAveragePool{}, x), operator.Window{}, channels, 1)
		return n.conv(n.apply(operator.Mul{}, gate, x), operator.Window{}, outputs, 1)
	}
	if x.Len() == 0 {
		return x // the transpose would have a negative dim
	}
	op := operator.ConvTranspose{Window: w}
	for i := range w.Kernel {
		op.OutputPadding = append(op.OutputPadding, n.IntN(w.Strides[i]))
		w.Pads[i], w.Pads[len(w.Kernel)+i] = n.IntN(w.Kernel[i]/2+1), n.IntN((w.Kernel[i]+1)/2)
	}
	op.AutoPad = []string{"", "", "SAME_UPPER", "SAME_LOWER"}[n.IntN(4)]
	outputs = min(outputs, 8)
	return n.apply(op, x, n.weight(append([]int{channels, outputs}, w.Kernel...)...), n.weight(outputs))
}

func TestRandomNetworksEqualTheirPlanarForms(t *testing.T) {
	simdtest.Levels(t, randomNetworks(250))
	gemmtest.OnAMXTwin(t, randomNetworks(40))
}

func randomNetworks(count int) func(t *testing.T) {
	return func(t *testing.T) {
		for seed := range uint64(testkit.Draws(count)) {
			n := network{Rand: rand.New(rand.NewPCG(seed, 0))}
			dims := []int{n.among(1, 1, 2), n.among(1, 3, 8, 20, 68), n.among(1, 5, 9, 14, 18), n.among(1, 2, 7, 10, 16, 29, 43)}
			if seed%10 == 0 {
				dims[2+n.IntN(2)] = 0
			}
			switch n.IntN(8) {
			case 0, 1:
				dims = []int{dims[0], dims[1], dims[2] * dims[3]}
			case 2:
				dims = []int{dims[0], dims[1], 3, 2, dims[2]}
			}
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				var layers []string
				defer func() { t.Log(layers) }()
				x := testkit.Random(seed, dims...)
				testkit.SameRewritten(t, func(b *graph.Builder) {
					layers = nil
					n := network{b, rand.New(rand.NewPCG(seed, 1)), &layers}
					y := b.Input("0", testkit.TypeOf(x))
					for range 1 + n.IntN(4) {
						y = n.layer(y)
					}
					b.Output(y)
				}, x)
			})
		}
	}
}
