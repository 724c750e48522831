package scheduler_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// network is y = relu(product), where product = x·w.
func network() *graph.Graph {
	b := graph.NewBuilder(new(graph.Graph))
	x := b.Input("x", operator.Tensor(tensor.Float32, tensor.Symbol("batch"), tensor.Fixed(2)))
	w := b.Constant(tensor.Of([]float32{1, -1, 2, -2}, 2, 2))
	product := b.Apply(operator.MatMul{}, x, w)
	y := b.Apply(operator.Relu{}, product)
	w.Name = "w"
	product.Name = "product"
	y.Name = "y"
	b.Output(y)
	return b.Graph
}

func Example() {
	ctx, g := context.Background(), network()
	config, err := tenon.Configure()
	if err != nil {
		log.Fatal(err)
	}
	s, err := scheduler.New(g, config)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	given := map[string]tensor.Value{"x": tensor.Of([]float32{1, 1}, 1, 2)}
	out, err := s.Eval(ctx, given, "y", "product")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["product"]))

	plan, err := s.Plan(ctx, scheduler.Request{Outputs: []string{"y"}, Overrides: []string{"w"}})
	if err != nil {
		log.Fatal(err)
	}
	given["w"] = tensor.Of([]float32{0, 5, 0, 5}, 2, 2)
	if err := plan.Run(ctx, given, out); err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["y"]))
	// Output:
	// [3 -3] <nil>
	// [0 10] <nil>
}
