package cuda

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/internal/gpu"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// repeats is how often a timed graph does its work, so that the cost of starting it is small.
const repeats = 20

// tap is a driver that keeps the work that it was last asked to record.
type tap struct {
	backend.Driver
	work []backend.Work
}

func (t *tap) Record(work []backend.Work, after [][]int) (backend.Replayer, error) {
	t.work = work
	return t.Driver.(backend.Recorder).Record(work, after)
}

// timer returns the layer's result, and a function that gives the time of its kernels alone.
func (l layer) timer(b *testing.B, target gpu.Target, inputs []*tensor.Tensor) (*tensor.Tensor, func() time.Duration) {
	tapped := &tap{Driver: target.(backend.Driver)}
	device := backend.NewDevice(tapped)
	model, in := l.open(b, inputs, tenon.With(extension(device, target)), tenon.Place(Name))
	out := tenon.Values{}
	for range 2 {
		must(b, model.RunInto(b.Context(), in, out))
	}
	recording, err := device.Record(slices.Repeat(tapped.work, repeats), backend.InOrder)
	must(b, err)
	b.Cleanup(func() {
		recording.Free()
		must(b, model.Close())
	})
	return out["y0"].(*tensor.Tensor), func() time.Duration {
		start := time.Now()
		must(b, recording.Replay())
		must(b, device.Sync())
		return time.Since(start) / repeats
	}
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// timedLayers are of BERT-base, of a small decoder and of ResNet-50.
func timedLayers() (layers []layer) {
	dense := func(m, n, k int, activation operator.Activation) {
		layers = append(layers, layer{name: fmt.Sprintf("fc_%dx%dx%d", m, n, k), op: operator.FC{Activation: activation}, dims: [][]int{{m, k}, {k, n}, {n}}})
	}
	for _, m := range []int{128, 1024, 4096} {
		dense(m, 768, 768, operator.Activation{})
		dense(m, 3072, 768, operator.Gelu{}.Activation())
		dense(m, 768, 3072, operator.Activation{})
	}
	for _, m := range []int{1, 8, 32} {
		dense(m, 1536, 576, operator.Activation{})
		dense(m, 576, 1536, operator.Activation{})
		dense(m, 49152, 576, operator.Activation{})
		dense(m, 8192, 4096, operator.Activation{})
	}
	dense(2048, 2048, 2048, operator.Activation{})
	dense(4096, 4096, 4096, operator.Activation{})
	for _, images := range []int{1, 32} {
		conv := func(side, inputs, outputs, taps, stride int) {
			w := operator.Window{Strides: []int{stride, stride}, Pads: slices.Repeat([]int{taps / 2}, 4)}
			l := layer{
				name: fmt.Sprintf("conv_%dx%dx%d_%dx%d", images, inputs, side, outputs, taps),
				op:   operator.Conv{Window: w, Activation: operator.Relu{}.Activation()},
				dims: [][]int{{images, inputs, side, side}, {outputs, inputs, taps, taps}, {outputs}},
			}
			if taps == 1 && outputs > inputs {
				l.dims = append(l.dims, []int{images, outputs, side, side})
			}
			layers = append(layers, l)
		}
		conv(224, 3, 64, 7, 2)
		for side, width := 56, 64; side >= 7; side, width = side/2, width*2 {
			conv(side, 4*width, width, 1, 1)
			conv(side, width, width, 3, 1)
			conv(side, width, 4*width, 1, 1)
		}
	}
	return layers
}

// BenchmarkKernels times layers of common models, without copies or launch costs.
func BenchmarkKernels(b *testing.B) {
	type dims = [][]int
	heads, tokens := operator.Attention{Heads: 12, KVHeads: 12}, []int{32, 128, 768}
	long, images := []int{1, 32, 4096, 128}, []int{32, 64, 112, 112}
	window := operator.Window{Kernel: []int{3, 3}, Strides: []int{2, 2}, Pads: []int{1, 1, 1, 1}}
	layers := []layer{
		{name: "attention", op: heads, dims: dims{tokens, tokens, tokens, {32, 1, 1, 128}}},
		{name: "attention_one", op: heads, dims: dims{{1, 128, 768}, {1, 128, 768}, {1, 128, 768}, {1, 1, 1, 128}}},
		{name: "attention_causal", op: operator.Attention{Causal: true}, dims: dims{long, long, long}},
		{name: "attention_decoding", op: operator.Attention{}, dims: dims{{32, 9, 1, 64}, {32, 3, 128, 64}, {32, 3, 128, 64}}},
		{name: "attention_long_cache", op: operator.Attention{}, dims: dims{{1, 32, 1, 128}, {1, 8, 8192, 128}, {1, 8, 8192, 128}}},
		{name: "layernorm", op: operator.LayerNorm{Axis: -1, Epsilon: 1e-5}, dims: dims{tokens, {768}, {768}}},
		{name: "layernorm_one", op: operator.LayerNorm{Axis: -1, Epsilon: 1e-5}, dims: dims{{128, 768}, {768}, {768}}},
		{name: "softmax", op: operator.Softmax{Axis: -1}, dims: dims{tokens}},
		{name: "add", op: operator.Add{}, dims: dims{images, images}},
		{name: "maxpool", op: operator.MaxPool{Window: window}, dims: dims{images}},
		{name: "depthwise", op: operator.Conv{Window: window, Group: 64}, dims: dims{images, {64, 1, 3, 3}}},
	}
	device, target, err := open(needGPU(b))
	must(b, err)
	defer device.Close()
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.Float32} {
		for _, l := range append(timedLayers(), layers...) {
			b.Run(fmt.Sprint(dtype, "/", l.name), func(b *testing.B) {
				_, timer := l.timer(b, target, l.draw(b, dtype, normal))
				var times []time.Duration
				for b.Loop() {
					times = append(times, timer())
				}
				b.ReportMetric(median(times).Seconds()*1e6, "µs")
			})
		}
	}
}
