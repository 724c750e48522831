package command

import (
	"archive/zip"
	"bytes"
	"context"
	"image"
	"image/png"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/internal/npy"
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

func refuse(t *testing.T, line, want string) {
	t.Helper()
	if _, errs, code := invoke(t, line, ""); !strings.Contains(errs, want) || code == 0 {
		t.Errorf("tenon %s: got %q (%d), want an error with %q", line, errs, code, want)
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

func TestNaNRanksNoClass(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEcho(t, tensor.Float32, "n", 2)
	save(t, "rows.csv", "NA,NA\nNA,1\ninf,1\n")
	expect(t, "run echo.onnx rows.csv --top 2", "y_top1,y_top1_score,y_top2,y_top2_score\n,NaN,,NaN\n1,1,,NaN\n0,Inf,1,1\n")
	expect(t, "run echo.onnx rows.csv --top 1 --softmax", "y_top1,y_top1_score\n,NaN\n,NaN\n0,1\n")
	expect(t, "run echo.onnx x=[NaN,NaN] --top 1 --format json", `{"y":[[{"class":null,"label":null,"score":"NaN"}]]}`+"\n")
}

func TestNumPyArraysTakeTheInputsDType(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		array *tensor.Tensor
		dtype tensor.DType
		want  string
	}{
		{tensor.Vector(0.1, math.Inf(1)), tensor.Float32, `[0.1,"Infinity"]`},
		{tensor.Vector[int64](3), tensor.Float16, "[3]"},
		{tensor.Vector[int32](-3), tensor.Int64, "[-3]"},
		{tensor.Vector(1.0, 0), tensor.Bool, "[true,false]"},
		{tensor.Vector(0, 1e39), tensor.Float32, "element 1 is 1e+39, which is too large for float32"},
		{tensor.Vector(1.5), tensor.Int64, "element 0 is 1.5, want a whole number"},
		{tensor.Vector(math.NaN()), tensor.Int64, "want a whole number"},
		{tensor.Vector[int64](1 << 40), tensor.Int32, "fits int32"},
		{tensor.Vector[int64](-1), tensor.Uint64, "fits uint64"},
	} {
		saveEcho(t, c.dtype, "n")
		if err := codec.Write("x.npy", "", c.array); err != nil {
			t.Fatal(err)
		}
		if out, errs, _ := invoke(t, "run echo.onnx x.npy --format json", ""); !strings.Contains(out+errs, c.want) {
			t.Errorf("%v as %v: got %s%s, want %s", c.array, c.dtype, out, errs, c.want)
		}
	}
}

func saveArchive(t *testing.T, name string, arrays map[string]*tensor.Tensor) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, array := range arrays {
		member, _ := w.Create(name + ".npy")
		file, _ := npy.Encode(array)
		if _, err := member.Write(file); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	save(t, name, archive.Bytes())
}

func TestArchivesNameTheirInputs(t *testing.T) {
	inFolder(t)
	five, two := tensor.Vector(5.0, 50), tensor.Vector(2.0, 20)
	saveArchive(t, "named.npz", map[string]*tensor.Tensor{"b": two, "a": five, "labels": two})
	saveArchive(t, "numbered.npz", map[string]*tensor.Tensor{"arr_0": five, "arr_1": two})
	saveArchive(t, "one.npz", map[string]*tensor.Tensor{"any": two})
	saveArchive(t, "others.npz", map[string]*tensor.Tensor{"p": five, "q": two})
	for _, inputs := range []string{"named.npz", "numbered.npz", "five.npy one.npz", "b=named.npz five.npy"} {
		expect(t, "run sub.onnx --format json "+inputs, `{"difference":[3,30]}`+"\n")
	}
	refuse(t, "run sub.onnx others.npz", `got the arrays ["p" "q"], want them named as the inputs`)
}

func TestAFolderHoldsOneRunsOutputs(t *testing.T) {
	inFolder(t)
	b := onnxtest.New(21)
	x := b.Input("x", tensor.Float32, "n")
	b.Output("y", x)
	b.Output("z", b.Op("Neg", nil, x))
	save(t, "two.onnx", b.Bytes())
	succeed(t, "run two.onnx five.npy -o out")
	save(t, "out/output_2024.pb", "mine")
	save(t, "output_1.pb", "mine")
	refuse(t, "run sub.onnx five.npy two.pb -o .", "output_1.pb would pass for")
	refuse(t, "run sub.onnx five.npy out/output_1.pb -o out", "which is being read")
	refuse(t, "run sub.onnx five.npy two.pb -o out --format npy", "output_0.pb holds another run's result")
	succeed(t, "run sub.onnx five.npy two.pb -o out")
	succeed(t, "run sub.onnx five.npy two.pb -o out --format npy")
	if got, _ := fs.Glob(os.DirFS("out"), "*"); strings.Join(got, " ") != "output_0.npy output_0.pb output_2024.pb" {
		t.Errorf("the folder has %v", got)
	}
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

func TestWantAndSetReachInnerValues(t *testing.T) {
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	weight := b.Constant(tensor.Vector[float32](10, 20))
	sum := b.Op("Add", nil, b.Input("x", tensor.Float32, "n", 2), weight)
	b.Output("y", b.Op("Neg", nil, sum))
	save(t, "m.onnx", b.Bytes())
	save(t, "w.json", "[3, 4]")
	save(t, "rows.csv", "1,2\n3,4\n")
	const run = "run m.onnx --format json "
	expect(t, run+"x=[[1,2]] --want "+sum+" --want y", `{"`+sum+`":[[11,22]],"y":[[-11,-22]]}`+"\n")
	expect(t, run+"x=[[1,2]] --set "+weight+"=w.json", `{"y":[[-4,-6]]}`+"\n")
	expect(t, run+"--set "+sum+"=[[5,6]]", `{"y":[[-5,-6]]}`+"\n")
	expect(t, run+"rows.csv --want "+sum, `{"`+sum+`":[11,22]}`+"\n"+`{"`+sum+`":[13,24]}`+"\n")
	refuse(t, run+"rows.csv --set "+weight+"=w.json", "give the table as NAME=FILE")
	expect(t, run+"x=rows.csv --set "+weight+"=w.json", `{"y":[[-4,-6],[-6,-8]]}`+"\n")
	refuse(t, run+"x=[[1,2]] --want "+sum+"x", `the nearest names are ["`+sum+`"`)
	refuse(t, run+"x=[[1,2]] --set "+weight, "want NAME=FILE")
}
