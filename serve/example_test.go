package serve_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/serve"
	"github.com/tenon/tenon/tensor"
)

func Example() {
	folder, err := os.MkdirTemp("", "models")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	b, path := onnxtest.New(21), filepath.Join(folder, "relu.onnx")
	b.Output("y", b.Op("Relu", nil, b.Input("x", tensor.Float32, "batch", 2)))
	if err := os.WriteFile(path, b.Bytes(), 0o666); err != nil {
		log.Fatal(err)
	}

	server, err := serve.New(serve.Config{Timeout: 10 * time.Second},
		serve.Model{Name: "relu", Path: path, MaxBatch: 32, Poll: time.Second})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	mux := http.NewServeMux()
	mux.Handle("/ml/", http.StripPrefix("/ml", server))

	web := httptest.NewServer(mux)
	defer web.Close()
	response, err := http.Post(web.URL+"/ml/v2/models/relu/infer", "application/json",
		strings.NewReader(`{"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [-1, 2]}]}`))
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	fmt.Println(string(body), err)
	// Output:
	// {"model_name":"relu","model_version":"1","outputs":[{"name":"y","datatype":"FP32","shape":[1,2],"data":[0,2]}]} <nil>
}
