package quantize_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/quantize"
	"github.com/tenon/tenon/tensor"
)

func ExampleModel() {
	b := graph.NewBuilder(new(graph.Graph))
	b.Name = "dense"
	x := b.Input("x", operator.Tensor(tensor.Float32, tensor.Symbol("batch"), tensor.Fixed(4)))
	b.Output(b.Apply(operator.MatMul{}, x, b.Weight("w", graph.He(4), 4, 256)))
	model, err := onnx.ModelOf(b.Graph) // or onnx.Import
	if err != nil {
		log.Fatal(err)
	}
	samples := []tenon.Values{{"x": tensor.Of([]float32{0.1, 0.7, -0.4, 0.9}, 1, 4)}}

	options := quantize.Options{To: tensor.Int8, Samples: samples, Calibrate: true, MaxError: 0.02}
	result, err := quantize.Model(context.Background(), model, options)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", result.Layers)
	// Output: [{Node:dense Weights:1024 DType:int8 Widened:false}]
}
