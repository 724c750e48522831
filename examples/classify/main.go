// Classify names what a photograph shows, with an ImageNet classifier from torchvision, such as ResNet-50.
//
//	go run ./classify resnet50.onnx classes.txt cat.jpg
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/imaging"
	"github.com/tenon/tenon/tensor"
)

// imageNet is how the model's training images were prepared.
var imageNet = imaging.Options{
	Width: 224, Height: 224, Shorter: 256,
	Mean: []float64{0.485, 0.456, 0.406},
	Std:  []float64{0.229, 0.224, 0.225},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: classify MODEL LABELS IMAGE")
	}
	if err := classify(context.Background(), os.Stdout, os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func classify(ctx context.Context, w io.Writer, modelPath, labelsPath, imagePath string) error {
	labelsFile, err := os.ReadFile(labelsPath)
	if err != nil {
		return err
	}
	labels := strings.Split(strings.TrimSpace(string(labelsFile)), "\n")
	input, err := readImage(imagePath)
	if err != nil {
		return err
	}
	model, err := tenon.Open(modelPath)
	if err != nil {
		return err
	}
	defer model.Close()

	out, err := model.Run(ctx, tenon.Values{model.Inputs()[0].Name: input})
	if err != nil {
		return err
	}
	logits, err := tensor.Data[float32](out[model.Outputs()[0].Name])
	if err != nil {
		return err
	}
	if len(logits) != len(labels) {
		return fmt.Errorf("got %d labels, want one for each of %d classes", len(labels), len(logits))
	}
	if math.IsNaN(float64(slices.Max(logits))) {
		return errors.New("the model gave NaN, which names no class")
	}
	for _, c := range rank(labels, logits)[:min(3, len(labels))] {
		fmt.Fprintf(w, "%5.1f%%  %s\n", 100*c.probability, c.label)
	}
	return nil
}

func readImage(path string) (*tensor.Tensor, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	photo, err := imaging.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return imaging.Tensor(imageNet, photo)
}

type class struct {
	label       string
	probability float64
}

// rank takes the softmax, and puts the likeliest class first.
func rank(labels []string, logits []float32) []class {
	classes, largest, sum := make([]class, len(labels)), slices.Max(logits), 0.0
	for i, x := range logits {
		classes[i] = class{strings.TrimSpace(labels[i]), math.Exp(float64(x - largest))}
		sum += classes[i].probability
	}
	for i := range classes {
		classes[i].probability /= sum
	}
	slices.SortStableFunc(classes, func(a, b class) int { return cmp.Compare(b.probability, a.probability) })
	return classes
}
