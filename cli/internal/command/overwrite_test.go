package command

import (
	"io"
	"os"
	"strings"
	"testing"
)

func TestNoCommandWritesOverWhatItReads(t *testing.T) {
	inFolder(t)
	succeed(t, "run sub.onnx five.npy two.pb -o out")
	for _, line := range []string{
		"run sub.onnx five.npy two.pb -o sub.onnx --format json",
		"run sub.onnx five.npy b=two.pb -o two.pb --format json",
		"run sub.onnx five.npy out/output_0.pb -o out",
		"profile sub.onnx --time 0 --trace ./sub.onnx",
		"profile sub.onnx five.npy two.pb --time 0 --trace two.pb",
		"bench sub.onnx --time 1us --output sub.onnx",
		"bench sub.onnx five.npy two.pb --time 1us --output five.npy",
	} {
		if _, errs, code := invoke(t, line, ""); code != exitUsage || !strings.Contains(errs, "which is being read") {
			t.Errorf("tenon %s: got %d and %q", line, code, errs)
		}
	}
	save(t, "rows.csv", "1,2\n")
	rows, err := os.Open("rows.csv")
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	if code := Execute(t.Context(), strings.Fields("run sub.onnx - -o rows.csv"), Streams{rows, io.Discard, io.Discard}, nil); code != exitUsage {
		t.Errorf("got %d for an output that is standard input", code)
	}
}

func TestOutputMayBeStandardOutputOrADevice(t *testing.T) {
	inFolder(t)
	save(t, "rows.csv", "5,2\n")
	expect(t, "run sub.onnx rows.csv -o -", "difference\n3\n")
	expect(t, "run sub.onnx rows.csv -o "+os.DevNull, "")
}
