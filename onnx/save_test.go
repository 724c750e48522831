package onnx_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/tensor"
)

type weights = map[string]*tensor.Tensor

// field encodes a field of bytes, or of the message that has these fields.
func field(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, "")))
}

func number(field protowire.Number, value int) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(value)))
}

func rawOf[T tensor.Elem](values ...T) string {
	return field(9, string(tensor.Vector(values...).Bytes()))
}

func TestReplaceWeightsKeepsAllElse(t *testing.T) {
	// Each message has a doc string, and a field that ONNX does not define.
	unknown := field(999, "later") + number(998, 7)
	model := func(inGraph ...string) string {
		return number(1, 10) + unknown + field(7, field(10, "doc"), strings.Join(inGraph, ""), unknown) + field(14, field(1, "k"), field(2, "v"))
	}
	pair := func(dtype tensor.DType, data string) string {
		return number(1, 2) + number(2, int(dtype)) + data + field(8, "w") + field(12, "doc") + unknown
	}
	floats := func(data string) string { return field(5, pair(tensor.Float32, data)) }
	constant := func(attribute ...string) string {
		return field(1, field(2, "w"), field(4, "Constant"), field(5, attribute...), field(6, "doc"), unknown)
	}
	value := func(parts ...string) string {
		return constant(field(1, "value"), number(20, int(pb.AttrTensor)), field(5, parts...))
	}
	branch := func(inGraph string) string {
		return field(1, field(4, "If"), field(5, field(1, "then_branch"), field(6, inGraph, unknown), unknown))
	}
	old, fresh := rawOf[float32](1, 2), rawOf[float32](3, 0.5)
	dense := number(1, 2) + number(2, 1) + field(8, "w") + fresh
	outside := field(13, field(1, "location"), field(2, "data")) + field(13, field(1, "checksum"), field(2, "ab")) + number(14, 1)
	other := func(data string) string { return field(5, number(1, 2), number(2, 1), field(8, "other"), data) }
	for _, c := range []struct{ name, before, after string }{
		{"raw data", floats(old), floats(fresh)},
		{"a typed field", floats(field(4, old[2:])), floats(fresh)},
		{"a typed field in parts", floats(field(4, old[2:6]) + field(4, old[6:])), floats(fresh)},
		{"float16 in int32_data", field(5, pair(tensor.Float16, field(5, "\x01\x02"))), field(5, pair(tensor.Float16, rawOf[uint16](0x4200, 0x3800)))},
		{"a Constant", value(pair(tensor.Float32, old)), value(pair(tensor.Float32, fresh))},
		{"a Constant's list", constant(field(1, "value_floats"), field(7, old[2:])), value(dense)},
		{"a sparse initializer", field(15, field(1, number(1, 0), number(2, 1), field(8, "w")), number(3, 2)), field(5, dense)},
		{"in a body", branch(floats(old)), branch(floats(fresh))},
		{"a body's own weight of that name stays", branch(floats(old)) + floats(old), branch(floats(old)) + floats(fresh)},
		{"external data comes inside", floats(outside) + other(outside), floats(fresh) + other(old)},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := onnx.ReplaceWeights([]byte(model(c.before)), onnx.SaveOptions{
				Weights:  weights{"w": tensor.Vector[float32](3, 0.5)},
				External: func(string) ([]byte, error) { return []byte(old[2:]), nil },
			})
			if diff := cmp.Diff([]byte(model(c.after)), got); err != nil || diff != "" {
				t.Errorf("error %v; -want +got:\n%s", err, diff)
			}
		})
	}

	pairOf := tensor.Vector[float32](1, 1e6)
	for _, c := range []struct {
		model   string
		weights weights
		want    string
	}{
		{model(floats(old)), weights{"v": pairOf}, `the model has no weight "v"`},
		{model(floats(old)), weights{"w": pairOf.Reshape(1, 2)}, `weight "w": got float32[1 2], want float32[2]`},
		{model(floats(old)), weights{"w": tensor.Vector[int32](1, 2)}, "got int32[2], want float32[2]"},
		{model(floats(old)), weights{"w": nil}, `weight "w": `},
		{model(field(5, pair(tensor.Float16, rawOf[uint16](0, 0)))), weights{"w": pairOf}, "element 1 is 1e+06, want one that float16 can hold"},
		{model(branch(floats(old)), branch(floats(old))), weights{"w": pairOf}, `2 of the model's bodies have a weight "w"`},
		{model(other(outside)), nil, `its data is in the file "data"`},
		{model(floats(old))[:40], nil, "cut short"},
	} {
		if _, err := onnx.ReplaceWeights([]byte(c.model), onnx.SaveOptions{Weights: c.weights}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

// affineFile writes a model that gives x*w + b, with both in the file "data" beside it.
func affineFile(t *testing.T) string {
	model := protoModel(protoNode("Mul x,w p"), protoNode("Add p,b y"))
	for i, name := range []string{"w", "b"} {
		place := &pb.External{Location: "data", Offset: int64(4 * i), Length: 4}
		model.Graph.Initializers = append(model.Graph.Initializers, &pb.Tensor{Name: name, DType: tensor.Float32, Dims: []int{1}, External: place})
	}
	folder := t.TempDir()
	name := filepath.Join(folder, "m.onnx")
	if err := errors.Join(os.WriteFile(name, model.Encode(), 0o600), os.WriteFile(filepath.Join(folder, "data"), tensor.Vector[float32](2, 1).Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return name
}

func saveWeight(from, to string, w float32) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return onnx.Save(to, data, onnx.SaveOptions{Weights: weights{"w": tensor.Vector(w)}, External: func(location string) ([]byte, error) {
		return os.ReadFile(filepath.Join(filepath.Dir(from), location))
	}})
}

func wantAtTen(t *testing.T, name string, want float64) {
	t.Helper()
	model, err := tenon.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(t.Context(), tenon.Values{"x": tensor.Vector[float32](10)})
	if err != nil || out["y"].(*tensor.Tensor).Floats()[0] != want {
		t.Errorf("%s gives %v, %v, want %v", filepath.Base(name), out, err, want)
	}
}

func TestSaveLosesNoModel(t *testing.T) {
	name := affineFile(t)
	folder := filepath.Dir(name)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	wantFiles := func(want int) {
		t.Helper()
		if entries, _ := os.ReadDir(folder); len(entries) != want {
			t.Errorf("the folder has %v, want %d files", entries, want)
		}
	}
	original, _ := os.ReadFile(name)
	must(saveWeight(name, name, 3))
	wantAtTen(t, name, 31)
	must(saveWeight(name, name, 4))
	must(saveWeight(name, name, 4))
	wantAtTen(t, name, 41)
	wantFiles(3) // the model, its data, and the data that Save did not write

	saved, _ := os.ReadFile(name)
	must(errors.Join(os.WriteFile(filepath.Join(folder, "copy.onnx"), saved, 0o600), os.WriteFile(filepath.Join(folder, "first.onnx"), original, 0o600)))
	must(saveWeight(name, name, 5))
	wantAtTen(t, filepath.Join(folder, "first.onnx"), 21)
	wantAtTen(t, filepath.Join(folder, "copy.onnx"), 41)

	elsewhere := filepath.Join(t.TempDir(), "n.onnx")
	must(saveWeight(name, elsewhere, 6))
	wantAtTen(t, elsewhere, 61)
	wantAtTen(t, name, 51)

	// The data is written, and then the model cannot take the place of a folder.
	must(os.Mkdir(filepath.Join(folder, "taken"), 0o700))
	if err := saveWeight(name, filepath.Join(folder, "taken"), 7); err == nil {
		t.Error("a model was saved over a folder")
	}
	wantAtTen(t, name, 51)
	wantFiles(7)

	saved, _ = os.ReadFile(name)
	must(os.WriteFile(name+".bak", saved, 0o600))
	must(os.Chmod(name, 0o600))
	must(saveWeight(name, name, 8))
	files, _ := filepath.Glob(name + "*")
	saved, _ = os.ReadFile(name)
	data, err := os.Stat(files[slices.IndexFunc(files, func(file string) bool { return bytes.Contains(saved, []byte(filepath.Base(file))) && file != name })])
	must(err)
	if model, _ := os.Stat(name); data.Mode() != model.Mode() {
		t.Errorf("the data has the mode %v, want the model's, %v", data.Mode(), model.Mode())
	}
	wantAtTen(t, name+".bak", 51)
	if err := saveWeight(name, filepath.Join(folder, `a\b.onnx`), 9); err == nil {
		t.Error("a model was saved under a name by which it cannot find its data")
	}
}

func TestSaveSeparatesLargeWeights(t *testing.T) {
	model, large := protoModel(protoNode("ReduceSum w s"), protoNode("Mul x,s p"), protoNode("Add p,b y")), tensor.Vector(slices.Repeat([]float32{0.5}, 256)...)
	model.Graph.Initializers = []*pb.Tensor{pb.NewTensor("w", large), pb.NewTensor("b", tensor.Vector[float32](1))}
	name := filepath.Join(t.TempDir(), "m.onnx")
	if err := onnx.Save(name, model.Encode(), onnx.SaveOptions{Separate: true}); err != nil {
		t.Fatal(err)
	}
	wantAtTen(t, name, 1281)
	files, _ := filepath.Glob(name + ".*.data")
	if data, err := os.ReadFile(strings.Join(files, "")); err != nil || !bytes.Equal(data, large.Bytes()) {
		t.Errorf("%v holds %d bytes (%v), want the large weight alone", files, len(data), err)
	}
}

func TestSaveSeparatesWeightsInTypedFields(t *testing.T) {
	want := tensor.Vector(slices.Repeat([]int64{7}, 128)...)
	weight := field(5, number(1, 128), number(2, int(tensor.Int64)), field(7, strings.Repeat("\x07", 128)), field(8, "w"))
	name := filepath.Join(t.TempDir(), "m.onnx")
	if err := onnx.Save(name, []byte(number(1, 10)+field(7, weight)), onnx.SaveOptions{Separate: true}); err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(name + ".*.data")
	if data, err := os.ReadFile(strings.Join(files, "")); err != nil || !bytes.Equal(data, want.Bytes()) {
		t.Errorf("%v holds %d bytes (%v), want the weight", files, len(data), err)
	}
}
