package command

import (
	"regexp"
	"strings"
	"testing"
)

func TestBench(t *testing.T) {
	inFolder(t)
	for line, want := range map[string]string{
		"bench conv --shapes 1x4x8x8,4x4x3x3 --attr strides=2,2 --dtypes float32,Float16": `(?m)^Conv 1x4x8x8,4x4x3x3 +float16 +cpu `,
		"bench Expand --shapes 1x4,[3x4] --format go":                                     `(?m)^BenchmarkTenon/Expand/1x4/float32/cpu/\w+-\d+\t\d+\t\d+ ns/op`,
		"bench sub.onnx five.npy two.pb --steps --format csv":                             `(?m)^"Sub_1 Sub 2,2",float32,cpu,Sub,`,
	} {
		if out := succeed(t, line+" --time 1us --threads 1"); !regexp.MustCompile(want).MatchString(out) {
			t.Errorf("tenon %s: want %s in:\n%s", line, want, out)
		}
	}
}

func TestBenchRefusesBadArguments(t *testing.T) {
	inFolder(t)
	for line, want := range map[string]string{
		"bench Warp":                          `no kernel is registered for an operator named "Warp" (tenon ops lists those with kernels), and it is no model`,
		"bench FC --format xml":               `--format is "xml"`,
		"bench FC --dtypes float":             "--dtypes",
		"bench FC --shapes 2xq":               `--shapes has "2xq"`,
		"bench FC --shapes 2x3,4x5":           "FC 2x3,4x5: ",
		"bench FC --shapes 99999x99999,4x5":   "at most 268435456 elements",
		"bench Softmax --attr axis":           "want name=value",
		"bench Softmax --attr size=1":         `Softmax has no attribute "size"; it has [Axis]`,
		"bench Softmax --backend tpu":         `no backend is named "tpu"`,
		"bench Reshape":                       "no typical inputs are known for Reshape",
		"bench sub.onnx --shapes 2x2":         "are for an operator",
		"bench Neg --shapes 4 --kernels nope": "none of the kernels [nope] runs it",
	} {
		if _, err := execute(t, line+" --threads 1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("tenon %s: got %v, want an error with %s", line, err, want)
		}
	}
}
