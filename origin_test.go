package tenon_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestErrorsNameTheModelsOwnNodes(t *testing.T) {
	zeros := func(dims ...int) *tensor.Tensor { return tensor.New(tensor.Float32, dims...) }
	for _, c := range []struct {
		name  string
		build func(b *onnxtest.Builder) string
		in    tenon.Values
		want  string
	}{
		{"an element-wise chain", func(b *onnxtest.Builder) string {
			sum := b.Op("Add", nil, b.Input("x", tensor.Float32, "n"), b.Input("z", tensor.Float32, 3))
			return b.Op("Tanh", nil, b.Op("Mul", nil, sum, "z"))
		}, tenon.Values{"x": zeros(2), "z": zeros(3)}, `node "Tanh_3" (Tanh), fused with "Mul_2" (Mul), "Add_1" (Add): `},
		{"an operator that the importer renames", func(b *onnxtest.Builder) string {
			return b.Op("Gemm", nil, b.Input("x", tensor.Float32, 1, "n"), b.Constant(zeros(4, 2)))
		}, tenon.Values{"x": zeros(1, 3)}, `node "Gemm_2" (Gemm): the input`},
		{"a convolution in another layout, after one that is not at fault", func(b *onnxtest.Builder) string {
			first := b.Op("Conv", nil, b.Input("x", tensor.Float32, 1, 16, "h", "w"), b.Constant(zeros(16, 16, 1, 1)))
			second := b.Op("Conv", nil, b.Op("Erf", nil, first), b.Constant(zeros(16, 16, 5, 5)))
			return b.Op("Relu", nil, second)
		}, tenon.Values{"x": zeros(1, 16, 2, 2)}, `node "Relu_6" (Relu), fused with "Conv_5" (Conv): the window`},
		{"an operator that the importer decomposes", func(b *onnxtest.Builder) string {
			return b.Op("ai.onnx.ml.ArrayFeatureExtractor", nil, b.Input("x", tensor.Float32, 1, 2), b.Input("i", tensor.Int64, 1))
		}, tenon.Values{"x": zeros(1, 2), "i": tensor.Vector[int64](7)}, `node "ArrayFeatureExtractor_1" (ArrayFeatureExtractor): index 7`},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := onnxtest.New(21)
			b.Output("y", c.build(b))
			model, err := tenon.OpenBytes(b.Bytes())
			if err != nil {
				t.Fatal(err)
			}
			defer model.Close()
			_, err = model.Run(t.Context(), c.in)
			if !strings.HasPrefix(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want it to start with %s", err, c.want)
			}
		})
	}
}

func TestAnErrorInACastNamesItsValue(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Erf", nil, b.Input("x", tensor.Float16, "n")))
	model, err := tenon.OpenBytes(b.Bytes(), tenon.Limit(tenon.Limits{TensorBytes: 3000}))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	_, err = model.Run(t.Context(), tenon.Values{"x": tensor.New(tensor.Float16, 1000)})
	if want := `casting "x" to float32: `; !strings.HasPrefix(fmt.Sprint(err), want) {
		t.Errorf("got %v, want it to start with %s", err, want)
	}
}
