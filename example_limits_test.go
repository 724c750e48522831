package tenon_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// applying returns a model that applies one operator to a vector.
func applying(op string) []byte {
	b := onnxtest.New(21)
	b.Output("y", b.Op(op, nil, b.Input("x", tensor.Float32, "n")))
	return b.Bytes()
}

func ExampleHolder() {
	first, firstErr := tenon.OpenBytes(applying("Neg"))
	next, nextErr := tenon.OpenBytes(applying("Sqrt"))
	if err := errors.Join(firstErr, nextErr); err != nil {
		log.Fatal(err)
	}
	ctx, in := context.Background(), tenon.Values{"x": tensor.Vector[float32](4, 9)}

	holder := tenon.NewHolder(first)
	defer holder.Close()
	if err := holder.Swap(next); err != nil { // while other goroutines call holder.Run
		log.Fatal(err)
	}
	out, err := holder.Run(ctx, in)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["y"]))
	// Output: [2 3] <nil>
}

func ExampleLimit() {
	file := applying("Neg")
	ctx, in := context.Background(), tenon.Values{"x": tensor.New(tensor.Float32, 1_000_000)}

	model, err := tenon.OpenBytes(file, tenon.Limit(tenon.Limits{RunBytes: 1 << 20, Nodes: 10_000}))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	_, err = model.Run(ctx, in)
	if past, ok := errors.AsType[*tenon.LimitError](err); ok {
		fmt.Println(past.Limit, past.Got, past.Max)
	}
	// Output: RunBytes 4000000 1048576
}

func ExampleBudget() {
	file := applying("Neg")

	budget := tenon.NewBudget(8 << 30)
	model, err := tenon.OpenBytes(file, tenon.Within(budget))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	if _, err := model.Run(context.Background(), tenon.Values{"x": tensor.New(tensor.Float32, 1000)}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("arenas:", budget.Usage().Arenas)
	// Output: arenas: 4000
}
