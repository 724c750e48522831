package main

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// network has two convolutions and a dense layer, with weights that are yet to be trained.
func network() *graph.Graph {
	b := graph.NewBuilder(new(graph.Graph))
	halve := func(name string, x *graph.Value, from, to int) *graph.Value {
		w := b.Weight(name+".weight", graph.He(from*3*3), to, from, 3, 3)
		bias := b.Weight(name+".bias", graph.Filled(0), to)
		x = b.Apply(operator.Conv{Window: operator.Window{Pads: []int{1, 1, 1, 1}}}, x, w, bias)
		x = b.Apply(operator.Relu{}, x)
		return b.Apply(operator.MaxPool{Window: operator.Window{Kernel: []int{2, 2}, Strides: []int{2, 2}}}, x)
	}
	side := tensor.Fixed(imageSide)
	x := b.Input("image", operator.Tensor(tensor.Float32, tensor.Symbol("batch"), tensor.Fixed(1), side, side))
	x = halve("conv2", halve("conv1", x, 1, 8), 8, 16)

	const features, classes = 16 * imageSide / 4 * imageSide / 4, len(glyphs)
	w := b.Weight("dense.weight", graph.Glorot(features, classes), features, classes)
	bias := b.Weight("dense.bias", graph.Filled(0), classes)
	logits := b.Named("logits", b.Apply(operator.FC{Flatten: true}, x, w, bias))
	b.Output(b.Named("probabilities", b.Apply(operator.Softmax{Axis: -1}, logits)))
	return b.Graph // whatever takes it reports the builder's error
}
