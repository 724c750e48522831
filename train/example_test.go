package train_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/train"
)

// Fine-tune the last layer of a file, and save the result.
func Example() {
	ctx, folder := context.Background(), must(os.MkdirTemp("", "train"))
	defer os.RemoveAll(folder)
	base, tuned := filepath.Join(folder, "base.onnx"), filepath.Join(folder, "tuned.onnx")
	if err := tenon.SaveGraph(base, network(1, 32, 0), tenon.Metadata{}); err != nil {
		log.Fatal(err)
	}
	x, labels := tensor.Of([]float32{-1, -1, -1, 1, 1, -1, 1, 1}, 4, 2), tensor.Vector[int64](0, 1, 1, 0)

	trainer, err := train.New(train.File(base), train.Config{
		Weights:   []string{"head.*"},
		Loss:      train.CrossEntropy("logits", "labels"),
		Optimizer: train.AdamW{Rate: 0.02},
		MaxNorm:   1,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer trainer.Close()
	for trainer.Steps() < 60 {
		loss, err := trainer.Step(ctx, tenon.Values{"x": x, "labels": labels})
		if err != nil {
			log.Fatal(err)
		}
		if trainer.Steps()%20 == 0 {
			fmt.Printf("step %d: loss %.2f\n", trainer.Steps(), loss)
		}
	}
	if err := trainer.Save(tuned); err != nil {
		log.Fatal(err)
	}
	// Output:
	// step 20: loss 0.13
	// step 40: loss 0.02
	// step 60: loss 0.01
}

// Put a new classifier on a model's features.
func ExampleLoss_head() {
	head := train.Loss{Of: []string{"features"}, Build: func(b *graph.Builder, of []*graph.Value) *graph.Value {
		w, bias := b.Weight("new.weight", graph.Glorot(32, 2), 32, 2), b.Weight("new.bias", graph.Filled(0), 2)
		logits := b.Named("classes", b.Apply(operator.FC{}, of[0], w, bias))
		b.Output(logits)
		return b.Apply(operator.CrossEntropy{}, logits, b.Input("labels", operator.UnknownDims(tensor.Int64, 1)))
	}}
	config := train.Config{Weights: []string{"new.*"}, Loss: head, Optimizer: train.AdamW{Rate: 0.05}}

	trainer := must(train.New(train.Graph(backbone()), config))
	defer trainer.Close()
	for range 40 {
		must(trainer.Step(context.Background(), xor()))
	}
	model := must(trainer.Model())
	defer model.Close()
	fmt.Println(model.Outputs()[1].Name, model.Outputs()[1].Type)
	// Output: classes float32[batch 2]
}

// Ask which inputs the second output rests on.
func ExampleGradient() {
	ctx, model := context.Background(), line(tensor.Float32)

	saliency, err := train.NewGradient(train.Graph(model), train.Weighted("y", "asked"), []string{"x"})
	if err != nil {
		log.Fatal(err)
	}
	defer saliency.Close()
	score, gradients, err := saliency.Run(ctx, tenon.Values{
		"x":     tensor.Of([]float32{1, 2}, 1, 2),
		"asked": tensor.Of([]float32{0, 1}, 1, 2),
	})
	if err != nil {
		log.Fatal(err)
	}
	slopes, err := tensor.Data[float32](gradients["x"])
	fmt.Println(score, slopes, err)
	// Output: 2.5 [-1 2] <nil>
}

// A loss of one's own is a few nodes.
func ExampleLoss() {
	absoluteError := train.Loss{Of: []string{"y"}, Build: func(b *graph.Builder, of []*graph.Value) *graph.Value {
		difference := b.Apply(operator.Sub{}, of[0], b.Input("target", of[0].Info))
		return b.Apply(operator.ReduceMean{}, b.Apply(operator.Abs{}, difference))
	}}

	trainer, err := train.New(train.Graph(line(tensor.Float32)), train.Config{Loss: absoluteError, Optimizer: train.SGD{Rate: 0.1}})
	if err != nil {
		log.Fatal(err)
	}
	defer trainer.Close()
	fmt.Println(trainer.Step(context.Background(), lineBatch(tensor.Float32)))
	// Output: 2.59375 <nil>
}
