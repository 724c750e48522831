package command

import (
	"math"
	"strings"
	"testing"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

type attrs = onnxtest.Attrs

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
	expect(t, "run cities.onnx rows.csv --encoding windows-1252", "p_south,p_north\n0,2\n3,0\n")
	expect(t, "run cities.onnx rows.csv --encoding latin1 --top 1", "p_top1,p_top1_score\nnorth,2\nsouth,3\n")
	if _, errs, code := invoke(t, "run cities.onnx rows.csv", ""); code != exitFailed || !strings.Contains(errs, "--encoding") {
		t.Errorf("got %d and %q for a file that is not UTF-8", code, errs)
	}
}

func TestAnOutlierMovesNoOtherRow(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "rows.csv", "a,b\n255,3\n-9999,0\n255,7\n")
	for _, batch := range []any{"n", 1, 2, 3, 8} {
		b := onnxtest.New(21)
		quantized := b.OpN(3, "DynamicQuantizeLinear", nil, b.Input("x", tensor.Float32, batch, 2))
		b.Output("y", b.Op("Round", nil, b.Op("DequantizeLinear", nil, quantized...)))
		save(t, "int8.onnx", b.Bytes())
		expect(t, "run int8.onnx rows.csv --batch 100", "y_0,y_1\n255,3\n-9999,0\n255,7\n")
		succeed(t, "run int8.onnx rows.csv -o out")
		saveEcho(t, tensor.Float32, 3, 2)
		expect(t, "run echo.onnx out/output_0.pb --format json", `{"y":[[255,3],[-9999,0],[255,7]]}`+"\n")
	}
}

func TestOnlyRowsThatMayMixAreScoredAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "rows.csv", "1,2\n3,4\n")
	for _, batch := range []any{"n", 2} {
		saveEcho(t, tensor.Float32, batch, 2)
		if _, errs, _ := invoke(t, "run echo.onnx rows.csv", ""); errs != "" {
			t.Errorf("got %q for a model that keeps rows apart", errs)
		}
	}
	b := onnxtest.New(21)
	b.Output("total", b.Op("ReduceSum", nil, b.Input("x", tensor.Float32, "n", 2)))
	save(t, "sum.onnx", b.Bytes())
	if got, errs, _ := invoke(t, "run sum.onnx rows.csv", ""); got != "total\n3\n7\n" || !strings.Contains(errs, "each row is scored alone") {
		t.Errorf("got %q and %q", got, errs)
	}
	expect(t, "run sum.onnx x=rows.csv --format csv", "total\n10\n")
	if got := succeed(t, "run sum.onnx rows.csv --format text"); !strings.HasPrefix(got, "total: float32[1 1]\n  10\n") {
		t.Errorf("got %q for a table that gives one result", got)
	}

	b = onnxtest.New(21)
	b.Output("y", b.Op("CumSum", nil, b.Input("x", tensor.Float32, 2, 2), b.Constant(tensor.Scalar[int64](0))))
	save(t, "series.onnx", b.Bytes())
	refuse(t, "run series.onnx rows.csv", "depends on a row's place")
}

// The graphs are those that skl2onnx writes for a ColumnTransformer.
func TestEachColumnIsHeldToItsEncoder(t *testing.T) {
	t.Chdir(t.TempDir())
	const ml = "ai.onnx.ml."
	sexes := []string{"female", "male"}
	type encoder func(b *onnxtest.Builder, column string) string
	op := func(name string, a attrs) encoder {
		return func(b *onnxtest.Builder, column string) string { return b.Op(ml+name, a, column) }
	}
	normalized := func(b *onnxtest.Builder, column string) string {
		lower := b.Op("StringNormalizer", attrs{"case_change_action": "LOWER"}, column)
		return b.Op(ml+"LabelEncoder", attrs{"keys_strings": sexes, "values_int64s": []int{4, 5}}, lower)
	}
	for _, c := range []struct {
		name         string
		dtype        tensor.DType
		encode       encoder
		cell, result string
		note         string
	}{
		{"another case", tensor.String, op("LabelEncoder", attrs{"keys_strings": sexes, "values_int64s": []int{4, 5}}), "Female", "4", ""},
		{"a label", tensor.String, op("LabelEncoder", attrs{"keys_strings": sexes, "values_int64s": []int{4, 5}}), "x", "", `line 2, column b: the model does not know "x", only ["female" "male"]`},
		{"a chosen default", tensor.String, op("LabelEncoder", attrs{"keys_strings": sexes, "values_int64s": []int{4, 5}, "default_int64": 9}), "x", "9", "does not know: 1"},
		{"a normalised label", tensor.String, normalized, "FEMALE", "4", "scored alone"},
		{"an unknown normalised label", tensor.String, normalized, "x", "", `the model does not know "x"`},
		{"a mapper", tensor.String, op("CategoryMapper", attrs{"cats_strings": []string{"1", "2"}, "cats_int64s": []int{4, 5}}), "2.0", "5", ""},
		{"float keys", tensor.Float32, op("LabelEncoder", attrs{"keys_floats": []float32{0.1, 2}, "values_int64s": []int{4, 5}}), "0.1", "4", ""},
		{"integers", tensor.Int64, op("OneHotEncoder", attrs{"cats_int64s": []int{1, 2}, "zeros": 0}), "3", "", `line 2, column b: the model does not know "3", only ["1" "2"]`},
		{"ignored integers", tensor.Float32, op("OneHotEncoder", attrs{"cats_int64s": []int{1, 2}}), "3", "0,0", "does not know: 1"},
		{"an imputed number", tensor.Float32, func(b *onnxtest.Builder, column string) string {
			filled := b.Op(ml+"Imputer", attrs{"imputed_value_floats": []float32{2}, "replaced_value_float": math.NaN()}, column)
			return b.Op(ml+"OneHotEncoder", attrs{"cats_int64s": []int{1, 2}, "zeros": 0}, filled)
		}, "", "0,1", ""},
		{"an imputed word", tensor.String, func(b *onnxtest.Builder, column string) string {
			missing := b.Op(ml+"LabelEncoder", attrs{"keys_strings": []string{""}, "values_int64s": []int{1}, "default_int64": 0}, column)
			filled := b.Op("Where", nil, b.Op("Cast", attrs{"to": 9}, missing), b.Constant(tensor.Vector("male")), column)
			return b.Op(ml+"OneHotEncoder", attrs{"cats_strings": sexes, "zeros": 0}, filled)
		}, "NA", "0,1", ""},
	} {
		b := onnxtest.New(21)
		b.Import("ai.onnx.ml", 4)
		b.Output("y", c.encode(b, b.Op(ml+"ArrayFeatureExtractor", nil, b.Input("x", c.dtype, "n", 2), b.Constant(tensor.Vector[int64](1)))))
		save(t, "m.onnx", b.Bytes())
		out, errs, code := invoke(t, "run m.onnx - --columns a,b", "a,b\n77,"+c.cell+"\n")
		_, got, _ := strings.Cut(strings.TrimSpace(out), "\n")
		if got != c.result || (code == 0) != (got != "") || !strings.Contains(errs, c.note) || c.note == "" && errs != "" {
			t.Errorf("%s: got %q and %q (%d), want %q and %q", c.name, got, errs, code, c.result, c.note)
		}
	}
}

func TestValuesFromNoTableAreHeldToTheirEncoders(t *testing.T) {
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	b.Import("ai.onnx.ml", 4)
	second := b.Op("Gather", attrs{"axis": 1}, b.Input("x", tensor.String, "n", 2), b.Constant(tensor.Scalar[int64](1)))
	b.Output("sex", b.Op("ai.onnx.ml.LabelEncoder", attrs{"keys_strings": []string{"female", " male"}, "values_int64s": []int{4, 5}}, second))
	b.Output("class", b.Op("ai.onnx.ml.OneHotEncoder", attrs{"cats_int64s": []int{1, 2}}, b.Input("k", tensor.Int64, "n")))
	save(t, "m.onnx", b.Bytes())
	save(t, "in.json", `{"x": [["a", "Female"], ["b", "male"]], "k": [2, 1]}`)
	expect(t, "run m.onnx in.json --format json", `{"sex":[4,5],"class":[[0,1],[1,0]]}`+"\n")
	refuse(t, `run m.onnx x=["a","fem"] k=1`, `input "x", element 1: the model does not know "fem", only ["female" " male"]`)
	expect(t, `run m.onnx x=["a","fem"] k=1 --unknown score --format json`, `{"sex":[-1],"class":[[1,0]]}`+"\n")
	if _, errs, code := invoke(t, `run m.onnx x=["a","female"] k=3`, ""); code != 0 || !strings.Contains(errs, `does not know: 1, the first "3"`) {
		t.Errorf("got %d and %q for a value that the model ignores", code, errs)
	}
}
