package command

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func save[T string | []byte](t *testing.T, name string, contents T) {
	if err := os.WriteFile(name, []byte(contents), 0o666); err != nil {
		t.Fatal(err)
	}
}

// saveEcho writes a model whose output y is its input x.
func saveEcho(t *testing.T, dtype tensor.DType, dims ...any) {
	b := onnxtest.New(21)
	b.Output("y", b.Input("x", dtype, dims...))
	save(t, "echo.onnx", b.Bytes())
}

// invoke runs a command line as the process would.
func invoke(t *testing.T, line, stdin string, extensions ...tenon.Extension) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	code = Execute(t.Context(), strings.Fields(line), Streams{strings.NewReader(stdin), &out, &errs}, extensions)
	return out.String(), errs.String(), code
}

func expect(t *testing.T, line, want string) {
	t.Helper()
	if got, errs, code := invoke(t, line, ""); got != want || code != 0 {
		t.Errorf("tenon %s: got %q (%d: %s), want %q", line, got, code, errs, want)
	}
}

func TestImagesTakeTheInputsForm(t *testing.T) {
	t.Chdir(t.TempDir())
	var file bytes.Buffer
	if err := png.Encode(&file, &image.NRGBA{Pix: []uint8{255, 0, 51, 255, 0, 102, 0, 255}, Stride: 8, Rect: image.Rect(0, 0, 2, 1)}); err != nil {
		t.Fatal(err)
	}
	save(t, "two.PNG", file.Bytes())
	for _, c := range []struct {
		dtype       tensor.DType
		dims        []any
		flags, want string
	}{
		{tensor.Float32, []any{"n", 3, "h", "w"}, "", "[[[[1,0]],[[0,0.4]],[[0.2,0]]]]"},
		{tensor.Uint8, []any{"n", "h", "w", 3}, "--bgr", "[[[[51,0,255],[0,102,0]]]]"},
		{tensor.Float32, []any{1, 1, 1, 3}, "--scale 1/2 --mean 64,0,0 --std 2", "[[[[0,12.75,6.5]]]]"},
		{tensor.Uint8, []any{1, 1, 1, 3}, "--layout nchw --filter nearest", "[[[[82,60,60]]]]"},
		{tensor.Uint8, []any{3, "h", "w"}, "--size 1", "[[[128]],[[51]],[[26]]]"},
		{tensor.Uint8, []any{"n", 2, 2}, "", "[[[82,60],[82,60]]]"},
		{tensor.Int64, []any{"n", 2}, "", "[[82,60]]"},
	} {
		saveEcho(t, c.dtype, c.dims...)
		expect(t, "run echo.onnx two.PNG --format json "+c.flags, `{"y":`+c.want+"}\n")
	}
}

func TestTopClasses(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEcho(t, tensor.Float32, "n", 3, 1, 1)
	save(t, "x.json", "[0, 2, 1]")
	save(t, "labels.txt", "\ufeffant\r\n=bee, small\r\ncat\r\n\r\n")
	save(t, "two.txt", "ant\nbee\n")
	expect(t, "run echo.onnx x.json --top 1 --format json", `{"y":[[{"class":1,"label":"1","score":2}]]}`+"\n")
	expect(t, "run echo.onnx x.json --labels labels.txt --format csv",
		"y_top1,y_top1_score,y_top2,y_top2_score,y_top3,y_top3_score\n\"'=bee, small\",2,cat,1,ant,0\n")
	if got := succeed(t, "run echo.onnx x.json --labels labels.txt --softmax --top 2"); !strings.Contains(got, "0.6652     1  =bee, small\n      0.2447     2  cat\nopened") {
		t.Errorf("got %s", got)
	}
	if _, errs, _ := invoke(t, "run echo.onnx x.json --labels two.txt", ""); !strings.Contains(errs, "got 2 labels, but no output has as many") {
		t.Errorf("got %s", errs)
	}
}

func TestSoftmaxOfProbabilitiesIsNoted(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEcho(t, tensor.Float32, "n", 2)
	for rows, want := range map[string]int{"0.25,0.75\n1,0\n": 1, "2,-1\n": 0, "0.25,0.5\n": 0} {
		if _, errs, _ := invoke(t, "run echo.onnx - --softmax", rows); strings.Count(errs, "already sum to 1") != want {
			t.Errorf("%q: got %q, want %d notes", rows, errs, want)
		}
	}
}

func TestJSONNamesItsInputs(t *testing.T) {
	inFolder(t)
	save(t, "both.json", `{"b": [1, 2], "a": [10, 20]}`)
	save(t, "b.json", "\xff\xfe[\x001\x00,\x001\x00]\x00")
	save(t, "b.csv", "3\n4\n")
	expect(t, "run sub.onnx both.json --format json", `{"difference":[9,18]}`+"\n")
	expect(t, "run sub.onnx five.npy b.json --format csv", "difference\n4\n49\n")
	expect(t, "run sub.onnx b=b.csv five.npy --format json", `{"difference":[2,46]}`+"\n")
}

func TestScoresDoNotDependOnTheBatch(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "rows.csv", "id;a;b\n=x;1,5;2\n7;3;4\nz;5;\n")
	for _, batch := range []any{"n", 1, 2, 5} {
		saveEcho(t, tensor.Float32, batch, 2)
		for _, flag := range []string{"", " --batch 1", " --batch 2"} {
			expect(t, "run echo.onnx rows.csv --keep id"+flag, "id,y_0,y_1\n'=x,1.5,2\n7,3,4\nz,5,NaN\n")
		}
	}
	expect(t, "run echo.onnx rows.csv --keep id --format json", `{"id":"=x","y":[1.5,2]}`+"\n"+`{"id":"7","y":[3,4]}`+"\n"+`{"id":"z","y":[5,"NaN"]}`+"\n")
	saveEcho(t, tensor.Float32, "n", 2)
	if _, errs, code := invoke(t, "run echo.onnx x=rows.csv --keep id", ""); code != 0 || !strings.Contains(errs, "--keep are only left out") {
		t.Errorf("got %d and %q for columns that are not copied", code, errs)
	}
	if got, _, _ := invoke(t, "run echo.onnx -", "8,9\n"); got != "y_0,y_1\n8,9\n" {
		t.Errorf("got %q from standard input", got)
	}
}

func TestPipelineWithAnInputForEachColumn(t *testing.T) {
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	hot := b.Op("ai.onnx.ml.OneHotEncoder", onnxtest.Attrs{"cats_strings": []string{"Rome", "Malmö"}}, b.Input("city", tensor.String, "n"))
	scores := b.Op("Mul", nil, hot, b.Input("size", tensor.Float32, "n", 1))
	b.Output("p", b.Op("ai.onnx.ml.ZipMap", onnxtest.Attrs{"classlabels_strings": []string{"south", "north"}}, scores))
	save(t, "cities.onnx", b.Bytes())
	save(t, "rows.csv", "Size,City\n2,Malm\xf6\n3,ROME\n")
	got, errs, _ := invoke(t, "run cities.onnx rows.csv --encoding windows-1252", "")
	if got != "p_south,p_north\n0,2\n0,0\n" || !strings.Contains(errs, `line 3, column City: the model does not know "ROME", only ["Malmö" "Rome"]`) {
		t.Errorf("got %q and %q", got, errs)
	}
	expect(t, "run cities.onnx rows.csv --encoding latin1 --top 1", "p_top1,p_top1_score\nnorth,2\nsouth,0\n")
	if _, errs, code := invoke(t, "run cities.onnx rows.csv", ""); code != exitFailed || !strings.Contains(errs, "--encoding") {
		t.Errorf("got %d and %q for a file that is not UTF-8", code, errs)
	}
}

func TestAFailureLeavesTheOutputFile(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEcho(t, tensor.Float32, "n")
	save(t, "good.csv", "1\n")
	save(t, "late.csv", strings.Repeat("2\n", 5000)+"oops\n")
	expect(t, "run echo.onnx good.csv -o out.csv", "")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	silent, end := io.Pipe()
	defer end.Close()
	for _, table := range []string{"good.csv", "-"} {
		var errs strings.Builder
		code := Execute(cancelled, []string{"run", "echo.onnx", table, "-o", "out.csv", "--format", "json"}, Streams{silent, io.Discard, &errs}, nil)
		if code != exitFailed || errs.String() != "tenon: interrupted\n" {
			t.Errorf("an interrupted run on %s gave %d and %q", table, code, errs.String())
		}
	}
	for line, want := range map[string]string{"run echo.onnx late.csv -o out.csv": "line 5001", "run echo.onnx out.csv -o ./out.csv": "would replace ./out.csv"} {
		if _, errs, _ := invoke(t, line, ""); !strings.Contains(errs, want) {
			t.Errorf("tenon %s: got %q, want %s", line, errs, want)
		}
	}
	if got, _ := os.ReadFile("out.csv"); string(got) != "y\n1\n" {
		t.Errorf("the file now has %.20q", got)
	}
}

func TestRowsThatTheModelMixesAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	b.Output("total", b.Op("ReduceSum", nil, b.Input("x", tensor.Float32, "n", 2)))
	save(t, "sum.onnx", b.Bytes())
	save(t, "rows.csv", "1,2\n3,4\n")
	if _, errs, _ := invoke(t, "run sum.onnx rows.csv", ""); !strings.Contains(errs, "want a row for each of 2") {
		t.Errorf("got %q", errs)
	}
	expect(t, "run sum.onnx rows.csv --batch 1", "total\n3\n7\n")
	expect(t, "run sum.onnx x=rows.csv --format csv", "total\n10\n")
}

func TestProgressFollowsTheFile(t *testing.T) {
	var drawn strings.Builder
	r := &progressReader{Reader: strings.NewReader("abcd"), total: 4, report: drawBar(&drawn)}
	for range 2 {
		_, _ = r.Read(make([]byte, 2))
	}
	if want := "\r[" + strings.Repeat("#", 20) + strings.Repeat(" ", 20) + "]  50%\r" + strings.Repeat(" ", 47) + "\r"; drawn.String() != want {
		t.Errorf("drew %q", drawn.String())
	}
}

func TestExitCodes(t *testing.T) {
	inFolder(t)
	saveUnsupported(t)
	for line, want := range map[string]int{
		"--version": 0, "completion zsh": 0, "run sub.onnx five.npy two.pb": 0,
		"run absent.onnx": exitFailed, "run sub.onnx five.npy": exitFailed,
		"walk": exitUsage, "run": exitUsage, "run sub.onnx --colour": exitUsage, "run sub.onnx --format pb": exitUsage, "run sub.onnx --size 0": exitUsage,
		"verify sub.onnx . --l2 1 --atol 1": exitUsage, "run sub.onnx --backend abacus": exitUsage, "completion tcsh": exitUsage, "help walk": exitUsage,
		"run warp.onnx": exitUnsupported,
	} {
		if out, errs, code := invoke(t, line, ""); code != want || (code == 0) != (errs == "") || (code == 0) == (out == "") {
			t.Errorf("tenon %s: got %d, %.40q and %q, want %d", line, code, out, errs, want)
		}
	}
	_, closed := io.Pipe()
	_ = closed.Close()
	if code := Execute(t.Context(), []string{"inspect", "sub.onnx"}, Streams{nil, closed, io.Discard}, nil); code != exitFailed {
		t.Errorf("got %d when the output was lost", code)
	}
}

// wrongNeg shows by its answer that it ran.
type wrongNeg struct {
	backend.In1[operator.Neg, float32, float32]
}

func (k wrongNeg) Bind(operator.Neg, *backend.Node) (backend.Step, error) {
	return func(f *backend.Frame) error {
		x, y := k.Args(f)
		for i := range x {
			y[i] = -10 * x[i]
		}
		return nil
	}, nil
}

func TestEveryCommandKnowsTheExtensions(t *testing.T) {
	inFolder(t)
	b := onnxtest.New(21)
	b.Output("y", b.Op("CumSum", nil, b.Op("Neg", nil, b.Input("x", tensor.Float32, "n")), b.Constant(tensor.Scalar[int64](0))))
	save(t, "neg.onnx", b.Bytes())
	abacus := tenon.Extension{Backend: "abacus", Kernels: backend.Forward(wrongNeg{})}
	for line, want := range map[string]string{
		"run neg.onnx five.npy":                                        "-5 -55",
		"run neg.onnx five.npy --backend abacus":                       "-50 -550",
		"inspect neg.onnx --plan --backend abacus":                     "abacus",
		"ops neg --backend abacus":                                     "abacus",
		"bench Neg --shapes 4 --time 1us --threads 1 --backend abacus": "abacus",
		"__complete profile --backend a":                               "abacus",
	} {
		if out, errs, _ := invoke(t, line, "", abacus); !strings.Contains(out, want) {
			t.Errorf("tenon %s: got %q and %q, want %s", line, out, errs, want)
		}
	}
	abacus.Backend = ""
	if out, errs, _ := invoke(t, "run neg.onnx five.npy", "", abacus); !strings.Contains(out, "-50 -550") {
		t.Errorf("an extension with no backend: got %q and %q", out, errs)
	}
}
