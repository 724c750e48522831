package tenon_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// saveModel moves the test to a folder that holds the model under the name that a page uses.
func saveModel(t *testing.T, name string, b *onnxtest.Builder) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile(name, b.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestFirstRunOfTheREADME(t *testing.T) {
	b := onnxtest.New(21)
	masked := b.Op("Mul", nil, b.Input("input_ids", tensor.Int64, 1, "seq"), b.Input("attention_mask", tensor.Int64, 1, "seq"))
	sum := b.Op("Add", nil, masked, b.Input("token_type_ids", tensor.Int64, 1, "seq"))
	b.Output("last_hidden_state", b.Op("Cast", onnxtest.Attrs{"to": tensor.Float32}, sum))
	saveModel(t, "minilm.onnx", b)
	run := func(ctx context.Context, ids, mask []int64) error {
		model, err := tenon.Open("minilm.onnx")
		if err != nil {
			return err
		}
		defer model.Close()

		out, err := model.Run(ctx, tenon.Values{
			"input_ids":      tensor.Of(ids, 1, len(ids)), // wraps the slice, without a copy
			"attention_mask": tensor.Of(mask, 1, len(mask)),
			"token_type_ids": tensor.New(tensor.Int64, 1, len(ids)),
		})
		if err != nil {
			return err
		}
		hidden, err := tensor.Data[float32](out["last_hidden_state"])
		if !slices.Equal(hidden, []float32{7, 8, 0}) {
			t.Errorf("got %v, want [7 8 0]", hidden)
		}
		return err
	}
	if err := run(t.Context(), []int64{7, 8, 9}, []int64{1, 1, 0}); err != nil {
		t.Error(err)
	}
}

// A loop that allocates nothing: the input wraps one slice, and the outputs are reused.
func ExampleModel_RunInto() {
	b := onnxtest.New(21)
	b.Output("level", b.Op("ReduceMax", nil, b.Input("samples", tensor.Float32, 1, 4)))
	model, err := tenon.OpenBytes(b.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	ctx, frames := context.Background(), [][]float32{{1, 5, 2, 0}, {3, 0, 0, 1}}

	samples := make([]float32, 4)
	in, out := tenon.Values{"samples": tensor.Of(samples, 1, 4)}, tenon.Values{}
	for _, frame := range frames {
		copy(samples, frame)
		if err := model.RunInto(ctx, in, out); err != nil {
			log.Fatal(err)
		}
		fmt.Println(tensor.Data[float32](out["level"]))
	}
	// Output:
	// [5] <nil>
	// [3] <nil>
}

// A classifier from scikit-learn gives a label and a map of probabilities for each row.
func Example_classifier() {
	b := onnxtest.New(21)
	weights := onnxtest.Attrs{"coefficients": []float32{1, 0, 0, 0, 0, 1, 0, 0}, "classlabels_ints": []int{3, 7}}
	results := b.OpN(2, "ai.onnx.ml.LinearClassifier", weights, b.Input("input", tensor.Float32, "rows", 4))
	b.Output("output_label", results[0])
	b.Output("output_probability", b.Op("ai.onnx.ml.ZipMap", onnxtest.Attrs{"classlabels_int64s": []int{3, 7}}, results[1]))
	model, err := tenon.OpenBytes(b.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	ctx, features, rows := context.Background(), []float32{0.25, 0.75, 0, 0}, 1

	out, err := model.Run(ctx, tenon.Values{"input": tensor.Of(features, rows, 4)})
	if err != nil {
		log.Fatal(err)
	}
	labels, labelsErr := tensor.Data[int64](out["output_label"])
	probabilities, mapsErr := tensor.MapsOf[int64, float32](out["output_probability"]) // []map[int64]float32
	fmt.Println(labels, probabilities, errors.Join(labelsErr, mapsErr))
	// Output: [7] [map[3:0.25 7:0.75]] <nil>
}
