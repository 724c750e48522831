package command

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

const awkwardName = "a\"];\\N &lt;\x1b"

func saveUnsupported(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("y", b.Op("com.example.Warp", nil, b.Input(awkwardName, tensor.Float32, 2), b.Constant(tensor.New(tensor.Float16, 50, 40))))
	save(t, "warp.onnx", b.Bytes())
}

func TestInspect(t *testing.T) {
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	hidden := b.Op("MatMul", nil, b.Input("x", tensor.Float32, "batch", 50), b.Constant(tensor.New(tensor.Float32, 50, 40)))
	b.Output("y", b.Op("MatMul", nil, hidden, b.Constant(tensor.New(tensor.Float32, 40, 25))))
	save(t, "two.onnx", b.Bytes())
	out := succeed(t, "inspect two.onnx --dim batch=10")
	for _, want := range []string{
		`opsets +ai.onnx 21`, `inputs +x: float32\[batch 50\]`, `outputs +y: float32\[batch 25\]`, `parameters +3 k float32 \(12 kB\)`,
		`operators +MatMul 2, Identity 1`, `cost +60 k operations in 2 steps, for float32\[10 50\]`, `memory +1.6\d? kB of arena`,
	} {
		if !regexp.MustCompile("(?m)^" + want).MatchString(out) {
			t.Errorf("want %s in:\n%s", want, out)
		}
	}
}

func TestInspectDescribesWhatItCannotRun(t *testing.T) {
	t.Chdir(t.TempDir())
	saveUnsupported(t)
	out, _, code := invoke(t, "inspect warp.onnx", "")
	if code != exitUnsupported || !strings.Contains(out, "2 k float16 (4 kB)") || !strings.HasSuffix(out, "unsupported  com.example.Warp\n") || strings.Contains(out, "\x1b") {
		t.Errorf("got %d and %q", code, out)
	}
	out, _, _ = invoke(t, "inspect warp.onnx --dot", "")
	want := `digraph model {
node [shape=box, style=rounded, fontname=Helvetica, fontsize=10];
n1 [label="a\"];\\N &amp;lt;�\nfloat32[2]", shape=ellipse];
n2 [label="com.example.Warp\nWarp_2\nfloat16[50 40]", color=red, fontcolor=red];
n3 [label="Identity\ny"];
n4 [label="y", shape=ellipse];
n1 -> n2;
n2 -> n3;
n3 -> n4;
}
`
	if diff := cmp.Diff(want, out); diff != "" {
		t.Error(diff)
	}
}
