package tenon_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func perceptron() *graph.Graph {
	g := new(graph.Graph)
	b := graph.NewBuilder(g)
	dense := func(name string, x *graph.Value, from, to int) *graph.Value {
		w := b.Weight(name+".weight", graph.He(from), from, to)
		return b.Apply(operator.FC{}, x, w, b.Weight(name+".bias", graph.Filled(0), to))
	}
	x := b.Input("x", operator.Tensor(tensor.Float32, tensor.Symbol("batch"), tensor.Fixed(4)))
	hidden := b.Apply(operator.Relu{}, dense("hidden", x, 4, 16))
	b.Output(b.Named("logits", dense("head", hidden, 16, 3)))
	return g
}

func ExampleOpenGraph() {
	model, err := tenon.OpenGraph(perceptron())
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(context.Background(), tenon.Values{"x": tensor.New(tensor.Float32, 2, 4)})
	fmt.Println(model.Outputs(), out["logits"], err)
	// Output: [{logits float32[batch 3]}] float32[2 3] <nil>
}

func ExampleSaveGraph() {
	folder, err := os.MkdirTemp("", "tenon")
	if err != nil {
		log.Fatal(err)
	}
	name := filepath.Join(folder, "perceptron.onnx")
	if err := tenon.SaveGraph(name, perceptron(), tenon.Metadata{Doc: "Tells three kinds of iris apart."}); err != nil {
		log.Fatal(err)
	}

	data, err := os.ReadFile(name)
	if err != nil {
		log.Fatal(err)
	}
	weights := map[string]*tensor.Tensor{"head.bias": tensor.Vector[float32](1, 2, 3)}
	if err := onnx.Save(name, data, onnx.SaveOptions{Weights: weights}); err != nil {
		log.Fatal(err)
	}

	model, err := tenon.Open(name)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	out, _ := model.Run(context.Background(), tenon.Values{"x": tensor.New(tensor.Float32, 1, 4)})
	logits, _ := tensor.Data[float32](out["logits"])
	fmt.Println(model.Metadata().Doc, logits, os.RemoveAll(folder))
	// Output: Tells three kinds of iris apart. [1 2 3] <nil>
}
