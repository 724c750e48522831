package onnx_test

import (
	stdcmp "cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/opcases"
	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/onnx/builtin"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/standard"
	"github.com/tenon/tenon/tensor"
)

// TestExportKeepsResults exports random models after fusion, so that fused operators must be decomposed again.
func TestExportKeepsResults(t *testing.T) {
	run := func(t *testing.T, data []byte, in tenon.Values) tenon.Values {
		model, err := tenon.OpenBytes(data, tenon.NoRewrites())
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		out, err := model.Run(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		return out
	}
	for _, network := range randgraph.Networks {
		for seed := range 15 {
			t.Run(fmt.Sprint(network.Name, seed), func(t *testing.T) {
				g, tolerance := network.Draw(seed), valuediff.Elementwise
				if network.Rounds {
					tolerance = valuediff.RelativeL2(0.03)
				}
				model, err := onnx.Import(g.Bytes(), onnx.Options{Importers: builtin.Importers()})
				if err != nil {
					t.Fatal(err)
				}
				rewrite.New(standard.Rules(), nil).Optimize(model.Graph)
				data, err := onnx.Export(model, onnx.ExportOptions{})
				if err != nil {
					t.Fatal(err)
				}
				got := run(t, data, g.Feeds)
				for name, want := range run(t, g.Bytes(), g.Feeds) {
					if err := valuediff.Compare(got[name], want, tolerance); err != nil {
						t.Errorf("%s: %v\n%v", name, err, g)
					}
				}
			})
		}
	}
}

// TestExportOfEachOperator exports the small cases, which have the attributes that no importer sets.
func TestExportOfEachOperator(t *testing.T) {
	lacking := map[string]bool{}
	for i, c := range opcases.Small() {
		b, in, fed := graph.NewBuilder(new(graph.Graph)), make([]*graph.Value, len(c.In)), tenon.Values{}
		params, _, _ := c.Op.Signature().Parse()
		for j, value := range c.Tensors(1) {
			if value != nil && value.DType().IsFloat() {
				value, _ = tensor.Cast(value, stdcmp.Or(params.At(j).DType, tensor.Float32))
			}
			if value != nil && j == 0 && !params.At(j).Shaping {
				in[j], fed["x"] = b.Input("x", operator.Constant(value)), value
			} else if value != nil {
				in[j] = b.Constant(value)
			}
		}
		b.Output(b.Add(c.Op, in...).Out...)
		built, err := tenon.OpenGraph(b.Graph, tenon.Seed(1))
		if err != nil {
			continue // the operator takes no floats
		}
		name := filepath.Join(stdcmp.Or(os.Getenv("TENON_EXPORTS"), t.TempDir()), fmt.Sprint("case_", i, "_", operator.Name(c.Op)))
		if err := roundTrip(t, name, b.Graph, built, fed); errors.As(err, new(*onnx.ExportError)) {
			lacking[operator.Name(c.Op)] = true
		} else if err != nil {
			t.Errorf("%v: %v", c, err)
		}
	}
	want := []string{"BitCast", "CropAndResize", "CumProd", "Inverse", "LinearAttention", "MurmurHash3", "TensorScatter", "WriteCache"}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(lacking))); diff != "" {
		t.Errorf("the operators with no ONNX form, -want +got:\n%s", diff)
	}
}

// roundTrip stores a graph and its results as a case in ONNX's layout, and checks that.
func roundTrip(t *testing.T, folder string, g *graph.Graph, built *tenon.Model, fed tenon.Values) error {
	defer built.Close()
	model, err := onnx.ModelOf(g)
	if err != nil {
		return err
	}
	data, err := onnx.Export(model, onnx.ExportOptions{})
	if err != nil {
		return err
	}
	out, err := built.Run(t.Context(), fed)
	set := filepath.Join(folder, "test_data_set_0")
	errs := []error{err, os.MkdirAll(set, 0o777), os.WriteFile(cases.Case(folder).Model(), data, 0o666)}
	write := func(side string, ports []tenon.Port, values tenon.Values) {
		for i, port := range ports {
			data, err := onnx.MarshalValue(port.Name, values[port.Name])
			errs = append(errs, err, os.WriteFile(filepath.Join(set, fmt.Sprint(side, "_", i, ".pb")), data, 0o666))
		}
	}
	write("input", model.Inputs, fed)
	write("output", model.Outputs, out)
	if err := errors.Join(errs...); err != nil || operator.IsRandom(g.Outputs[0].Producer.Op) {
		return err
	}
	return cases.Case(folder).Check(t.Context())
}

// Relu is not ONNX's, whatever its name.
type Relu struct{ operator.Neg }

func exportBuilt(build func(b *graph.Builder, x *graph.Value), options onnx.ExportOptions) ([]string, error) {
	b := graph.NewBuilder(new(graph.Graph))
	build(b, b.Input("x", operator.Tensor(tensor.Float32, tensor.Symbol("n"), tensor.Fixed(4))))
	model, err := onnx.ModelOf(b.Graph)
	if err != nil {
		return nil, err
	}
	data, err := onnx.Export(model, options)
	if err != nil {
		return nil, err
	}
	proto, err := pb.DecodeModel(data)
	if err != nil {
		return nil, err
	}
	var nodes []string
	for _, n := range proto.Graph.Nodes {
		text := fmt.Sprint(n.OpType+" ", n.Inputs, n.Outputs)
		for _, a := range n.Attrs {
			text += fmt.Sprintf(" %s=%d", a.Name, a.I)
		}
		nodes = append(nodes, text)
	}
	return nodes, nil
}

func TestExportedNodes(t *testing.T) {
	negating := rewrite.On("Relu as Neg", rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, _ Relu) {
		e.Replace(n.Out[0], e.Apply(operator.Neg{}, n.In[0]))
	})
	for _, c := range []struct {
		name  string
		build func(b *graph.Builder, x *graph.Value)
		want  []string
	}{
		{"a layer keeps its weights' names", func(b *graph.Builder, x *graph.Value) {
			w, bias := b.Weight("w", graph.He(4), 3, 4), b.Weight("b", graph.Filled(0), 3)
			b.Output(b.Named("y", b.Apply(operator.FC{TransposeW: true, Activation: operator.Relu{}.Activation()}, x, w, bias)))
		}, []string{"Gemm [x w b] [FC] transA=0 transB=1", "Relu [FC] [y]"}},
		{"a zero that is not the default is written", func(b *graph.Builder, x *graph.Value) {
			b.Output(b.Apply(operator.Softmax{Axis: 0}, x), b.Apply(operator.Softmax{Axis: -1}, x))
		}, []string{"Softmax [x] [output_0] axis=0", "Softmax [x] [output_1]"}},
		{"what Tenon would widen is cast", func(b *graph.Builder, x *graph.Value) {
			b.Output(b.Apply(operator.Reshape{}, x, b.Named("dims", b.Constant(tensor.Vector[int32](-1)))))
		}, []string{"Cast [dims] [Cast] to=7", "Reshape [x Cast] [output]"}},
		{"a scalar for a list becomes a vector", func(b *graph.Builder, x *graph.Value) {
			b.Output(b.Apply(operator.Unsqueeze{}, x, b.Named("axis", b.Scalar(tensor.Int64, 0))))
		}, []string{"Reshape [axis constant] [Reshape]", "Unsqueeze [x Reshape] [output]"}},
		{"a loop lists its absent condition", func(b *graph.Builder, x *graph.Value) {
			body := graph.NewBuilder(new(graph.Graph))
			trip := body.Input("trip", operator.Tensor(tensor.Int64))
			body.Output(body.Input("proceed", operator.Tensor(tensor.Bool)), trip)
			loop := b.Add(operator.Loop{Results: []operator.Info{operator.UnknownDims(tensor.Int64, 1)}}, b.Named("trips", b.Scalar(tensor.Int64, 2)))
			loop.Bodies = []*graph.Graph{body.Graph}
			b.Output(loop.Out...)
		}, []string{"Loop [trips ] [output] body=0"}},
		{"a rule decomposes an operator of one's own", func(b *graph.Builder, x *graph.Value) {
			b.Output(b.Apply(Relu{}, x))
		}, []string{"Neg [x] [output]"}},
	} {
		got, err := exportBuilt(c.build, onnx.ExportOptions{Rules: []rewrite.Rule{negating}})
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v; -want +got:\n%s", c.name, err, diff)
		}
	}
}

func TestExportRefuses(t *testing.T) {
	for want, build := range map[string]func(b *graph.Builder, x *graph.Value){
		`for CumProd ("second"), Relu (2 nodes, first "first")`: func(b *graph.Builder, x *graph.Value) {
			b.Name = "first"
			x = b.Apply(Relu{}, x)
			b.Name = "second"
			b.Output(b.Apply(operator.CumProd{}, b.Apply(Relu{}, x), b.Scalar(tensor.Int64, 0)))
		},
		"is int2, want a dtype that opset 23 has": func(b *graph.Builder, x *graph.Value) { b.Output(b.Cast(x, tensor.Int2)) },
		"has no output":                        func(*graph.Builder, *graph.Value) {},
		`is named "x", want a name of its own`: func(b *graph.Builder, x *graph.Value) { b.Output(b.Named("x", b.Apply(operator.Neg{}, x))) },
		"MatMul of [float32[n 4] float32[5 2]]: ": func(b *graph.Builder, x *graph.Value) {
			b.Output(b.Apply(operator.Neg{}, b.Apply(operator.MatMul{}, x, b.Weight("w", graph.He(5), 5, 2))))
		},
		`reads "z"`: func(b *graph.Builder, x *graph.Value) {
			b.Output(b.Apply(operator.Add{}, x, graph.NewBuilder(new(graph.Graph)).Input("z", x.Info)))
		},
	} {
		_, err := exportBuilt(build, onnx.ExportOptions{})
		if _, typed := errors.AsType[*onnx.ExportError](err); err == nil || !strings.Contains(err.Error(), want) || typed != strings.HasPrefix(want, "for ") {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
