package layout

import (
	"strings"
	"testing"
)

func TestModelFile(t *testing.T) {
	tests := []struct{ name, files, root, variant, want string }{
		{"optimum's", "config.json model.onnx", ".", "", "model.onnx"},
		{"onnx/ comes first", "model.onnx onnx/model.onnx", ".", "", "onnx/model.onnx"},
		{"a variant", "onnx/model.onnx onnx/model_q4.onnx onnx/model_q4f16.onnx", ".", "q4", "onnx/model_q4.onnx"},
		{"a file of another name", "onnx/encoder_model.onnx", ".", "encoder_model", "onnx/encoder_model.onnx"},
		{"in a module's folder", "model.onnx 0_Transformer/model.onnx", "0_Transformer", "", "0_Transformer/model.onnx"},
		{"a variant is never picked unasked", "onnx/model_q4.onnx", ".", "", "m has no model.onnx; its variants are q4"},
		{"only safetensors", "model.safetensors", ".", "", "m has no model.onnx, only model.safetensors; export it with: optimum-cli export onnx --model m NEW_FOLDER"},
		{"nothing", "other/model.onnx", ".", "", "m has no model.onnx, in onnx/ or at its top"},
	}
	for _, test := range tests {
		got, err := ModelFile("m", strings.Fields(test.files), test.root, test.variant)
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
