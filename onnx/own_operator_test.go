package onnx_test

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/attribute"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Relative compares each element with the first along Axis.
type Relative struct {
	Axis  int    `onnx:"axis,default=-1"`
	Ratio bool   `onnx:"mode,oneof=difference|ratio"`
	Unit  string `onnx:"unit,default=metre"`
	Note  string
}

func (Relative) Signature() operator.Signature { return "x:T -> y:T" }

func (op Relative) Infer(in []operator.Info) ([]operator.Info, error) {
	_, err := in[0].Axis(op.Axis)
	return in[:1], err
}

func (op Relative) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	return out.Except(op.Axis, in[0])
}

type relativeKernel struct {
	backend.In1[Relative, float32, float32]
}

func (k relativeKernel) Bind(op Relative, n *backend.Node) (backend.Step, error) {
	_, size, inner := n.In[0].Around(op.Axis)
	return func(f *backend.Frame) error {
		x, y := k.Args(f)
		for i := range x {
			first := x[i-i/inner%size*inner]
			y[i] = x[i] - first
			if op.Ratio {
				y[i] = x[i] / first
			}
		}
		return nil
	}, nil
}

var relative = tenon.Extension{
	Importers: []onnx.Importer{onnx.Direct[Relative]("com.example", "Relative")},
	Kernels:   backend.Forward(relativeKernel{}),
}

func graphOf(op operator.Operator) *graph.Graph {
	b := graph.NewBuilder(new(graph.Graph))
	x := b.Input("x", operator.Tensor(tensor.Float32, tensor.Symbol("n"), tensor.Fixed(2)))
	b.Output(b.Named("y", b.Apply(op, x)))
	return b.Graph
}

func TestOwnOperatorIsSavedAndBatched(t *testing.T) {
	for _, c := range []struct {
		name      string
		op        Relative
		want      []float32
		batchable bool
	}{
		{"differences within a row", Relative{Axis: -1}, []float32{0, 4, 0, 12}, true},
		{"ratios within a row", Relative{Axis: 1, Ratio: true}, []float32{1, 3, 1, 4}, true},
		{"differences between rows", Relative{Axis: 0}, []float32{0, 0, 2, 10}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			name := filepath.Join(t.TempDir(), "model.onnx")
			if err := tenon.SaveGraph(name, graphOf(c.op), tenon.Metadata{}, relative); err != nil {
				t.Fatal(err)
			}
			model, err := tenon.Open(name, tenon.With(relative), tenon.Batchable())
			if (err == nil) != c.batchable || err != nil && !strings.Contains(err.Error(), "may mix rows") {
				t.Fatalf("Batchable: got %v, want it to pass: %v", err, c.batchable)
			}
			if err != nil {
				model, err = tenon.Open(name, tenon.With(relative))
			}
			if err != nil {
				t.Fatal(err)
			}
			defer model.Close()
			out, err := model.Run(t.Context(), tenon.Values{"x": tensor.Of([]float32{2, 6, 4, 16}, 2, 2)})
			if err != nil {
				t.Fatal(err)
			}
			got, _ := tensor.Data[float32](out["y"])
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestOwnOperatorKeepsItsAttributes(t *testing.T) {
	third := onnx.Importer{Domain: "com.example", Name: "Relative", Import: relative.Importers[0].Import,
		Export: func(n *graph.Node, f *onnx.Form) bool {
			op, ok := n.Op.(Relative)
			f.Opset = 3
			return ok && f.Encode(op)
		}}
	for opset, importers := range map[int][]onnx.Importer{1: relative.Importers, 3: {third}} {
		for _, op := range []Relative{{}, {Axis: -1, Unit: "metre"}, {Axis: 1, Ratio: true, Unit: "foot"}} {
			model, _ := onnx.ModelOf(graphOf(op))
			data, err := onnx.Export(model, onnx.ExportOptions{Importers: importers})
			if err != nil {
				t.Fatal(err)
			}
			model, err = onnx.Import(data, onnx.Options{Importers: importers})
			if err != nil {
				t.Fatal(err)
			}
			if got := model.Graph.Outputs[0].Producer.Op; got != op {
				t.Errorf("got %+v, want %+v", got, op)
			}
			if diff := cmp.Diff(map[string]int{"": 23, "com.example": opset}, model.Metadata.Opsets); diff != "" {
				t.Errorf("the opsets, -want +got:\n%s", diff)
			}
		}
	}
}

func TestAFieldWithNoTagIsNotLostInSaving(t *testing.T) {
	err := tenon.SaveGraph(filepath.Join(t.TempDir(), "model.onnx"), graphOf(Relative{Note: "kept"}), tenon.Metadata{}, relative)
	if !errors.As(err, new(*onnx.ExportError)) {
		t.Errorf("got %v, want an ExportError", err)
	}
}

func TestStandardOperatorsTagEveryField(t *testing.T) {
	for _, s := range operator.Standard() {
		for field := range attribute.Fields(reflect.ValueOf(s.Op)) {
			if field.Name == "" {
				t.Errorf("%s.%s has no tag, so the operator needs an entry in table.go", operator.Name(s.Op), field.GoName)
			}
		}
	}
}
