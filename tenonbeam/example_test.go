package tenonbeam_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tenonbeam"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/embed"
	"github.com/tenon/tenon/text/texttest"
)

func init() {
	beam.RegisterFunction(toInputs)
	beam.RegisterFunction(printScore)
	beam.RegisterFunction(printFailure)
	beam.RegisterFunction(withKey)
	beam.RegisterFunction(printVector)
	tenonbeam.RegisterOptions("one thread", tenon.Threads(1))
}

func toInputs(features []float32) ([]float32, tenon.Values) {
	return features, tenon.Values{"x": tensor.Of(features, 1, len(features))}
}

func printScore(features []float32, out tenon.Values) error {
	y, err := tensor.Data[float32](out["y"])
	fmt.Println(features, "scores", y)
	return err
}

func printFailure(features []float32, failure tenonbeam.Failure) {
	fmt.Println(features, "failed:", failure.Reason)
}

func ExampleScore() {
	folder, err := os.MkdirTemp("", "models")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	b, path := onnxtest.New(21), filepath.Join(folder, "sum.onnx")
	b.Output("y", b.Op("MatMul", nil, b.Input("x", tensor.Float32, "batch", 2), b.Constant(tensor.Vector[float32](1, 10))))
	if err := os.WriteFile(path, b.Bytes(), 0o666); err != nil {
		log.Fatal(err)
	}
	ctx, runner := context.Background(), "prism"

	beam.Init()
	p, s := beam.NewPipelineWithRoot()
	rows := beam.ParDo(s, toInputs, beam.Create(s, []float32{1, 2}, []float32{3, 4}, []float32{5}))
	scored, failed := tenonbeam.Score(s, tenonbeam.Config{Path: path, Options: "one thread"}, rows)
	beam.ParDo0(s, printScore, scored)
	beam.ParDo0(s, printFailure, failed)
	if _, err := beam.Run(ctx, runner, p); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// [1 2] scores [21]
	// [3 4] scores [43]
	// [5] failed: input "x": got float32[1 1], want float32[batch 2]
}

func withKey(text string) (string, string) { return text, text }

func printVector(text string, result embed.Result) { fmt.Printf("%s: %.2f\n", text, result.Vector) }

func ExampleEmbed() {
	folder, err := os.MkdirTemp("", "models")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	if err := os.CopyFS(folder, texttest.Embedder().FS()); err != nil {
		log.Fatal(err)
	}

	beam.Init()
	p, s := beam.NewPipelineWithRoot()
	texts := beam.ParDo(s, withKey, beam.Create(s, "Cats sit", "Dogs sit"))
	config := tenonbeam.EmbedConfig{Path: folder, Request: embed.Request{PromptName: "document"}}
	embedded, _ := tenonbeam.Embed(s, config, texts)
	beam.ParDo0(s, printVector, embedded)
	if _, err := beam.Run(context.Background(), "prism", p); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// Cats sit: [0.60 0.80]
	// Dogs sit: [0.00 1.00]
}
