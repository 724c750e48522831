package command

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// withLayer moves to a folder with layer.onnx, which gives (a+b)·w for one row, and with inputs for it.
func withLayer(t *testing.T) {
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	sum := b.Op("Add", nil, b.Input("a", tensor.Float32, 1, 32), b.Input("b", tensor.Float32, 1, 32))
	b.Output("y", b.Op("MatMul", nil, sum, b.Constant(testkit.Random(1, 32, 64))))
	row := strings.Repeat("0.5,", 31) + "1\n"
	err := errors.Join(
		os.WriteFile("layer.onnx", b.Bytes(), 0o666), os.WriteFile("rows.csv", []byte(row+row), 0o666),
		codec.Write("one.npy", "", testkit.Random(2, 1, 32)), codec.Write("three.npy", "", testkit.Random(3, 3, 32)),
		os.Mkdir("set", 0o777), os.Mkdir("files", 0o777), os.Mkdir("empty", 0o777),
	)
	for _, name := range []string{"set/input_0.pb", "set/input_1.npy", "files/1a.npy", "files/1b.npy", "files/2a.pb", "files/2b.pb"} {
		err = errors.Join(err, codec.Write(name, "", testkit.Random(4, 1, 32)))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestQuantizeTakesSamplesInEachForm(t *testing.T) {
	withLayer(t)
	for inputs, want := range map[string]string{
		"":                                  "on generated inputs",
		"--calibrate b=one.npy a=one.npy":   "on 1 sample.",
		"--calibrate three.npy three.npy":   "on 3 samples.",
		"--calibrate a=rows.csv b=rows.csv": "on 2 samples.",
		"--max-error 0.05 set files":        "on 3 samples.",
	} {
		out := succeed(t, "quantize layer.onnx --to int8 --output small.onnx "+inputs)
		if !regexp.MustCompile(`(?s)size +8.* kB .*time .*error +- +0\.0[01].*1 in int8 \(2.05 k weights\)`).MatchString(out) || !strings.Contains(out, want) {
			t.Errorf("%s: got\n%s\nwant a report %s", inputs, out, want)
		}
		if plan := succeed(t, "run small.onnx --explain"); !strings.Contains(plan, "IntegerLayer") || strings.Contains(plan, "Dynamic") == strings.Contains(inputs, "calibrate") {
			t.Errorf("%s: the plan is\n%s", inputs, plan)
		}
	}
}

func TestQuantizeLeavesFilesAloneWhenItFails(t *testing.T) {
	withLayer(t)
	succeed(t, "quantize layer.onnx --to int4 --output old.onnx")
	old, _ := os.ReadFile("old.onnx")
	before, _ := os.ReadDir(".")
	for args, want := range map[string]string{
		"layer.onnx --to int8 --output ./layer.onnx":                    "would replace ./layer.onnx",
		"layer.onnx --to int8 --output set/input_0.pb set":              "would replace set/input_0.pb",
		"layer.onnx --to int8 --output set":                             "want the name of a file",
		"layer.onnx --to int8 --output nowhere/new.onnx":                "--output: ",
		"layer.onnx --to int3 --output old.onnx":                        "want bfloat16 or float16 or int4 or int8",
		"layer.onnx --output old.onnx":                                  `"to" not set`,
		"layer.onnx --to int8 --output old.onnx --calibrate":            "no INPUT is given",
		"layer.onnx --to int4 --output old.onnx --calibrate set":        "--calibrate is for --to int8",
		"layer.onnx --to int8 --output old.onnx --calibrate one.npy":    `sample 1 has no file for "b"`,
		"layer.onnx --to int8 --output old.onnx --calibrate empty":      "has no files",
		"layer.onnx --to int8 --output old.onnx three.npy one.npy":      `sample 1: input "a"`,
		"layer.onnx --to int8 --output old.onnx --max-error 0.0001 set": "cannot be kept to 0.0001",
		"old.onnx --to int8 --output new.onnx":                          "no layer with float32 weights",
	} {
		if _, err := execute(t, "quantize "+args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
	now, _ := os.ReadFile("old.onnx")
	if after, _ := os.ReadDir("."); len(after) != len(before) || string(now) != string(old) {
		t.Errorf("the folder has changed, and has %v", after)
	}
}

func TestBenchComparesFilesAndIntegerDTypes(t *testing.T) {
	withLayer(t)
	succeed(t, "quantize layer.onnx --to int4 --output small.onnx")
	for args, want := range map[string]string{
		"layer.onnx small.onnx one.npy one.npy": `(?s)layer.onnx +file's .* 0.0e\+00 .*small.onnx +file's .*e-0[12] `,
		"layer.onnx --dtypes float32,int8,int4": `(?s)float32 .* 0.0e\+00 .*int8 .*e-0[23] .*int4 .*e-0[12] `,
		"small.onnx --dtypes float32,int8":      `no layer with float32 weights to quantise to int8`,
	} {
		if out := succeed(t, "bench --time 1ms "+args); !regexp.MustCompile(want).MatchString(out) {
			t.Errorf("%s: got\n%s\nwant %s", args, out, want)
		}
	}
	if _, err := execute(t, "bench layer.onnx small.onnx --output small.onnx"); err == nil || !strings.Contains(err.Error(), "would replace") {
		t.Errorf("got %v, want the second model to be spared", err)
	}
}

func TestStoreWeightsFlag(t *testing.T) {
	withLayer(t)
	succeed(t, "run layer.onnx set/input_0.pb set/input_1.npy --output set")
	if plan := succeed(t, "run layer.onnx --explain --store-weights float16"); !strings.Contains(plan, "packed float16[32 64]") {
		t.Errorf("the plan is\n%s", plan)
	}
	succeed(t, "verify layer.onnx set --store-weights bfloat16 --l2 0.01")
	if _, err := execute(t, "verify layer.onnx set --store-weights bfloat16 --l2 0.0001"); !errors.Is(err, errDiffers) {
		t.Errorf("got %v, want the rounding to show", err)
	}
}
