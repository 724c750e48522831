package command

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func execute(t *testing.T, line string) (string, error) {
	var out strings.Builder
	root := rootCommand(nil)
	root.SetOut(&out)
	root.SetArgs(strings.Fields(line))
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func succeed(t *testing.T, line string) string {
	t.Helper()
	out, err := execute(t, line)
	if err != nil {
		t.Fatalf("tenon %s: %v", line, err)
	}
	return out
}

// inFolder moves to a folder with sub.onnx, which gives a-b, and five.npy and two.pb to feed it.
func inFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	b.Output("difference", b.Op("Sub", nil, b.Input("a", tensor.Float32, "n"), b.Input("b", tensor.Float32, "n")))
	for _, err := range []error{
		os.WriteFile("sub.onnx", b.Bytes(), 0o666),
		codec.Write("five.npy", "", tensor.Vector[float32](5, 50)),
		codec.Write("two.pb", "", tensor.Vector[float32](2, 20)),
		codec.Write("bytes.npy", "", tensor.Vector[uint8](2, 20)),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestRunMatchesFilesToInputs(t *testing.T) {
	inFolder(t)
	for inputs, want := range map[string]string{
		"five.npy two.pb": "3 30", "two.pb five.npy": "-3 -30", "b=five.npy a=two.pb": "-3 -30", "five.npy a=two.pb": "-3 -30",
		"five.npy b=[1,2.5]": "4 47.5",
	} {
		if out := succeed(t, "run sub.onnx "+inputs); !strings.HasPrefix(out, "difference: float32[2]\n  "+want+"\n") {
			t.Errorf("%s: got %q, want %s", inputs, out, want)
		}
	}
}

func TestRunWritesOutputs(t *testing.T) {
	inFolder(t)
	for format, start := range map[string]string{"pb": "\x08\x02\x10\x01", "npy": "\x93NUMPY"} {
		succeed(t, "run sub.onnx five.npy two.pb --output new/out --format "+format)
		path := "new/out/output_0." + format
		file, _ := os.ReadFile(path)
		got, err := codec.Read(path, operator.Info{})
		if err != nil || !strings.HasPrefix(string(file), start) || !cmp.Equal(got, tensor.Vector[float32](3, 30)) {
			t.Errorf("%s holds %q (%v)", path, file, err)
		}
	}
}

func TestMistakesAreExplained(t *testing.T) {
	inFolder(t)
	for line, want := range map[string]string{
		"run":                                             "no model given",
		"run five.npy":                                    "five.npy: ",
		"run sub.onnx two.pb":                             `input "b": got nothing, want float32[n]`,
		"run sub.onnx two.pb bytes.npy":                   `input "b": got uint8[2], want float32[n]`,
		"run sub.onnx two.pb sub.onnx":                    `input "b": reading sub.onnx as float32[n]`,
		"run sub.onnx two.pb two.pb two.pb":               `got 3 inputs, but the model takes "a" float32[n], "b" float32[n]`,
		"run sub.onnx a=two.pb a=two.pb":                  `input "a" is given twice`,
		"run sub.onnx c=two.pb":                           `got input "c", want one of "a" float32[n], "b"`,
		"run sub.onnx --format xml":                       `--format is "xml", want one of text, json`,
		"run sub.onnx --backend abacus":                   `no backend is named "abacus"`,
		"profile sub.onnx --dim m=3":                      `no input has a dim named "m"`,
		"profile sub.onnx --dim n=-3":                     "got dims [-3]",
		"profile absent":                                  "absent is not a file",
		"ops --dtype half":                                `unknown dtype "half"`,
		"run sub.onnx two.pb two.pb -o out.xlsx":          "want a name that ends in .csv",
		"run sub.onnx rows.csv -o out.tsv":                "want a name that ends in .csv",
		"run sub.onnx two.pb two.pb --mean 0.5":           "--mean is for an image",
		"run sub.onnx rows.csv --bgr":                     "--bgr is for an image",
		"run sub.onnx two.pb two.pb --keep id":            "--keep is for a table",
		"run sub.onnx sub.onnx":                           "want a .npy, .npz, .pb, .json",
		"verify sub.onnx":                                 "no folder of inputs and outputs given",
		"bench":                                           "no operator or model given",
		"bench Gemm":                                      "tenon ops lists",
		"serve sub.onnx --max-body 1MiB --log-level loud": "--log-level",
		"inspect sub.onnx --dim m=3":                      `the inputs are "a" float32[n], "b" float32[n]`,
		"run sub.onnx two.pb b=[[1],2]":                   `input "b": at [1]: got 2, want an array`,
		"profile sub.onnx --top -1":                       "want neither negative",
		"ops abacus":                                      "no operator's name contains",
	} {
		if _, err := execute(t, line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("tenon %s: got %v, want an error with %q", line, err, want)
		}
	}
}

func TestDemoReadsItsSamples(t *testing.T) {
	var got string
	for _, answer := range regexp.MustCompile(`reads (\d) \(`).FindAllStringSubmatch(succeed(t, "demo"), -1) {
		got += answer[1]
	}
	if got != "0123456789" {
		t.Errorf("read %s, want 0123456789", got)
	}
}

func TestProfile(t *testing.T) {
	inFolder(t)
	out := succeed(t, "profile sub.onnx --dim n=300 --time 0 --trace trace.json")
	if !regexp.MustCompile(`(?m)^Sub .* 100.0% .*\[300\] \[300\] > \[300\] +Sub_1$`).MatchString(out) {
		t.Errorf("no row for the Sub in:\n%s", out)
	}
	var trace struct{ TraceEvents []struct{ Name string } }
	file, _ := os.ReadFile("trace.json")
	if err := json.Unmarshal(file, &trace); err != nil || len(trace.TraceEvents) != 1 || trace.TraceEvents[0].Name != "Sub" {
		t.Errorf("got the trace %s (%v), want one event, a Sub", file, err)
	}
}

func TestOpsShowsTheKernelThatServesADType(t *testing.T) {
	if out := succeed(t, "ops det --dtype bfloat16"); !regexp.MustCompile(`(?m)^Det +cpu +\w+ +float32$`).MatchString(out) {
		t.Errorf("want only Det's float32 kernel in:\n%s", out)
	}
}

func TestOperatorsPageIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../../docs/operators.md")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(page), succeed(t, "ops --markdown")); diff != "" {
		t.Errorf("docs/operators.md is stale; run go generate ./cmd/tenon\n%s", diff)
	}
}

func TestHelpShowsNoEmptyDefault(t *testing.T) {
	for _, cmd := range rootCommand(nil).Commands() {
		if help := succeed(t, "help "+cmd.Name()); strings.Contains(help, "(default [])") || strings.Contains(help, "(default )") {
			t.Errorf("got:\n%s", help)
		}
	}
}
