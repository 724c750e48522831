package command

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/backend/cuda"
	"github.com/tenon/tenon/backend/opencl"
	"github.com/tenon/tenon/bench"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestDeviceFlagsAreChecked(t *testing.T) {
	inFolder(t)
	mistakes := map[string]string{
		"--device 0": "need a backend with a device", "--device-memory 1GiB": "need a backend with a device",
		"--device-memory lots": "want a positive size", "--place =Sub_1": "want BACKEND or BACKEND=NODE",
		"--place opengl": "there are: cpu, cuda, opencl",
	}
	if _, err := cuda.Devices(); err != nil {
		mistakes["--backend cuda"] = "CUDA is not available"
	}
	for flags, want := range mistakes {
		if _, err := execute(t, "run sub.onnx five.npy two.pb "+flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", flags, err, want)
		}
	}
}

func TestByteSizes(t *testing.T) {
	for text, want := range map[string]byteSize{"4096": 4096, "512MiB": 512 << 20, "1.5 gb": 15e8, "": 0, "0": 0, "-1": 0, "1m": 0, "NaN": 0, "1e30": 0} {
		var got byteSize
		if err := got.Set(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q gives %d, %v, want %d", text, got, err, want)
		}
	}
}

func TestCommandsOnOpenCL(t *testing.T) {
	if _, err := opencl.Find(""); errors.Is(err, opencl.ErrUnavailable) && os.Getenv("TENON_NEED_OPENCL") == "" {
		if out := succeed(t, "devices"); !strings.Contains(out, err.Error()) {
			t.Errorf("the list is %q, without the reason", out)
		}
		t.Skip(err)
	}
	inFolder(t)
	b := onnxtest.New(21)
	b.Output("y", b.Op("Relu", nil, b.Input("x", tensor.Float32, 2)))
	if err := os.WriteFile("relu.onnx", b.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"devices": `opencl +\d+ \*`,
		"devices --check --backend opencl --ops Gelu":         `ok +Gelu, many elements, float16`,
		"run relu.onnx five.npy --backend opencl --device 0":  `5 50`,
		"ops relu --backend opencl":                           `Relu +opencl`,
		"profile relu.onnx --time 1ms --backend opencl":       `upload`,
		"profile relu.onnx --time 1ms --place opencl":         `upload`,
		"bench relu.onnx --time 1ms --backend opencl,cpu":     `opencl .* - .*\n.*cpu .*% +\S+ +native`,
		"bench relu.onnx --time 1ms --backend opencl --steps": `opencl copy`,
	} {
		if out := succeed(t, line); !regexp.MustCompile(want).MatchString(out) {
			t.Errorf("tenon %s: got %s, want %s", line, out, want)
		}
	}
	for _, flags := range []string{"--device-memory 1", "--place cpu=Relu*"} {
		if out := succeed(t, "profile relu.onnx --time 1ms --backend opencl "+flags); strings.Contains(out, "upload") {
			t.Errorf("%s leaves the node on the device:\n%s", flags, out)
		}
	}

	var report bench.Report
	if err := json.Unmarshal([]byte(succeed(t, "bench Relu --shapes 1000 --time 1ms --backend opencl --format json")), &report); err != nil {
		t.Fatal(err)
	}
	if row := report.Rows[0]; row.Backend != "opencl" || row.Operator != "Relu" || row.Bytes != 8000 || row.Layout == 0 || row.Share != 0 || *row.Error > 1e-6 {
		t.Errorf("got %+v, want Relu on the device with its copies apart", row)
	}
}
