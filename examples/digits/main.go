// Digits builds a small convolutional network in Go, trains it to read digits that it
// draws itself, and saves it as digits.onnx, with ten new images in samples.npy.
// The model of "tenon demo" is made so.
//
//	go run ./digits -folder /tmp
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/train"
)

const (
	batchSize  = 32
	testImages = 5_000
	reports    = 10
)

func main() {
	folder := flag.String("folder", ".", "where to write the files")
	steps := flag.Int("steps", 1875, "how many batches to learn from")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *folder, *steps); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, progress io.Writer, folder string, steps int) error {
	g, random := network(), rand.New(rand.NewPCG(1, 2))
	trainer, err := train.New(train.Graph(g), train.Config{
		Loss:      train.CrossEntropy("logits", "labels"),
		Optimizer: train.AdamW{Rate: 0.01},
		Schedule:  func(done int) float64 { return 1 - float64(done)/float64(steps) },
	})
	if err != nil {
		return err
	}
	defer trainer.Close()

	tests, answers := examples(random, testImages)
	right := 0
	for step := 1; step <= steps; step++ {
		images, labels := examples(random, batchSize)
		loss, err := trainer.Step(ctx, tenon.Values{"image": images, "labels": labels})
		if err != nil {
			return err
		}
		if step*reports%steps < reports {
			right, err = score(ctx, trainer, tests, answers)
			if err != nil {
				return err
			}
			fmt.Fprintf(progress, "step %4d of %d: loss %.4f, reads %.1f%% of new images\n", step, steps, loss, 100*float64(right)/testImages)
		}
	}
	name := filepath.Join(folder, "digits.onnx")
	summary := fmt.Sprintf("trained on %d generated images; reads %d of %d new ones correctly", steps*batchSize, right, testImages)
	if err := save(name, g, trainer.Weights(), summary); err != nil {
		return err
	}
	fmt.Fprintf(progress, "%s was %s\n", name, summary)
	return saveSamples(filepath.Join(folder, "samples.npy"), random)
}

// examples draws random digits.
func examples(random *rand.Rand, count int) (images, labels *tensor.Tensor) {
	var pixels []float32
	digits := make([]int64, count)
	for i := range digits {
		digits[i] = random.Int64N(int64(len(glyphs)))
		pixels = append(pixels, draw(random, int(digits[i]))...)
	}
	return tensor.Of(pixels, count, 1, imageSide, imageSide), tensor.Vector(digits...)
}

// score counts the images that the model reads correctly, with its weights as they are now.
func score(ctx context.Context, trainer *train.Trainer, images, labels *tensor.Tensor) (right int, err error) {
	model, err := trainer.Model()
	if err != nil {
		return 0, err
	}
	defer model.Close()
	out, err := model.Run(ctx, tenon.Values{"image": images})
	if err != nil {
		return 0, err
	}
	probabilities, err := tensor.Data[float32](out["probabilities"])
	if err != nil {
		return 0, err
	}
	for i, digit := range labels.Ints() {
		if row := probabilities[i*len(glyphs):][:len(glyphs)]; slices.Index(row, slices.Max(row)) == digit {
			right++
		}
	}
	return right, nil
}

// save is Trainer.Save with a note in the metadata.
func save(name string, g *graph.Graph, weights map[string]*tensor.Tensor, summary string) error {
	model, err := onnx.ModelOf(g)
	if err != nil {
		return err
	}
	model.Metadata.Properties = map[string]string{"training": summary}
	untrained, err := onnx.Export(model, onnx.ExportOptions{})
	if err != nil {
		return err
	}
	return onnx.Save(name, untrained, onnx.SaveOptions{Weights: weights})
}
