package openvino_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tenon/tenon/bench/peer/internal/openvino"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestInputsReachTheModel(t *testing.T) {
	if _, err := os.Stat(openvino.DefaultLibrary()); err != nil {
		t.Skip("OpenVINO is not in the cache")
	}
	b := onnxtest.New(17)
	b.Output("y", b.Op("Sub", nil, b.Input("a", tensor.Float32, "n"), b.Input("b", tensor.Float32)))
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(path, b.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
	runtime, err := openvino.Load(openvino.DefaultLibrary(), openvino.Config{Threads: 1, Streams: 1})
	if err != nil {
		t.Fatal(err)
	}
	model, err := runtime.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	request, err := model.Bind([]string{"b", "a"}, []*tensor.Tensor{tensor.Scalar[float32](2), tensor.Vector[float32](5, 50, 500)})
	if err == nil {
		err = request.Run()
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, err := request.Output("y"); err != nil || !slices.Equal(got, tensor.Vector[float32](3, 48, 498).Bytes()) {
		t.Errorf("got the bytes %v and %v, want those of 3, 48 and 498", got, err)
	}
}

func TestAMissingLibraryIsAnError(t *testing.T) {
	if _, err := openvino.Load(filepath.Join(t.TempDir(), "none.so"), openvino.Config{}); err == nil {
		t.Error("got no error")
	}
}
