package tenon_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func eval(t *testing.T, model *tenon.Model, given tenon.Values, names ...string) tenon.Values {
	t.Helper()
	out, err := model.Eval(t.Context(), given, names...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestEvalGivesAndOverridesAnyValueFromAnySource(t *testing.T) {
	_, weight, sum := sumModel()
	a, b, ones := row(1, 2), row(2, 2), tensor.Vector[float32](1, 1)
	for source, open := range sources {
		t.Run(source, func(t *testing.T) {
			file, _, _ := sumModel()
			model, err := open(t, file)
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range []struct {
				name        string
				given, want tenon.Values
			}{
				{"several at once", tenon.Values{"a": a, "b": b}, tenon.Values{sum: row(11, 22), "y": row(22, 44)}},
				{"an unneeded input left out", tenon.Values{"a": a}, tenon.Values{sum: row(11, 22)}},
				{"a weight and an input", tenon.Values{"a": a}, tenon.Values{weight: tensor.Vector[float32](10, 20), "a": a}},
				{"a weight overridden", tenon.Values{"a": a, "b": b, weight: ones}, tenon.Values{"y": row(4, 6)}},
				{"an inner value overridden", tenon.Values{sum: row(3, 4), "b": b}, tenon.Values{"y": row(6, 8), sum: row(3, 4)}},
				{"an override behind another", tenon.Values{sum: row(3, 4), weight: ones, "b": b}, tenon.Values{"y": row(6, 8)}},
				{"an unneeded override", tenon.Values{"a": a, "y": b}, tenon.Values{sum: row(11, 22)}},
				{"one name for two sizes", tenon.Values{"a": a, "b": row(1, 1, 2, 2), weight: ones}, tenon.Values{"y": row(2, 3, 4, 6)}},
				{"no override lasts", tenon.Values{"a": a, "b": b}, tenon.Values{"y": row(22, 44)}},
			} {
				t.Run(c.name, func(t *testing.T) {
					got := eval(t, model, c.given, slices.Collect(maps.Keys(c.want))...)
					if len(got) != len(c.want) {
						t.Errorf("got %v, want %v", got, c.want)
					}
					for name, want := range c.want {
						expectValue(t, got[name], want)
					}
				})
			}
			expectValue(t, eval(t, model, tenon.Values{"a": a, "b": b, weight: ones})["y"], row(4, 6))
			_, wanting := model.Eval(t.Context(), tenon.Values{"a": a}, sum+"x")
			_, giving := model.Eval(t.Context(), tenon.Values{"a": a, sum + "x": a}, "y")
			for _, err := range []error{wanting, giving} {
				if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("the nearest names are [%q", sum)) {
					t.Errorf("a mistyped name gave %v", err)
				}
			}
			_, err = model.Eval(t.Context(), tenon.Values{"a": a, weight: tensor.Vector[int64](1, 1)}, sum)
			if fault, ok := errors.AsType[*tenon.InputError](err); !ok || fault.Name != weight {
				t.Errorf("an override of another dtype gave %v", err)
			}
			model.Close()
			if _, err := model.Eval(t.Context(), tenon.Values{"a": a}, sum); !errors.Is(err, tenon.ErrClosed) {
				t.Errorf("a closed model gave %v", err)
			}
		})
	}
}

// evalAsOpened holds Eval, for some wanted and overridden values, to a model that was opened for them.
// The overrides are not the values that they replace, so that a stale weight would show.
func evalAsOpened(t *testing.T, file []byte, in tenon.Values, seed uint64, draws int) {
	outline, _, err := onnx.ReadOutline(file)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, n := range outline.Nodes {
		names = append(append(names, n.Inputs...), n.Outputs...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || in[name] != nil })
	model, random := openModel(t, file, tenon.Seed(1)), rand.New(rand.NewPCG(seed, 0))
	defer model.Close()
	for draw := range draws {
		wanted := []string{names[random.IntN(len(names))], model.Outputs()[0].Name}
		slices.Sort(wanted)
		wanted = slices.Compact(wanted)
		given, options := maps.Clone(in), []tenon.Option{tenon.Seed(1), tenon.Outputs(wanted...)}
		if draw%2 == 1 {
			name := names[random.IntN(len(names))]
			old, _ := eval(t, model, in, name)[name].(*tensor.Tensor)
			if old != nil && old.DType() == tensor.Float32 {
				given[name], options = testkit.Random(seed, old.Dims()...), append(options, tenon.Override(name))
			}
		}
		got, err := model.Eval(t.Context(), given, wanted...)
		var want tenon.Values
		opened, refusal := tenon.OpenBytes(file, options...)
		if refusal == nil {
			want, refusal = opened.Run(t.Context(), given)
			opened.Close()
		}
		if (err == nil) != (refusal == nil) {
			t.Fatalf("for %q, Eval gave the error %v, and a model opened for them %v", wanted, err, refusal)
		}
		for name := range want {
			expectValue(t, got[name], want[name])
		}
	}
}

func TestEvalEqualsAModelOpenedForItOnRandomGraphs(t *testing.T) {
	for _, network := range randgraph.Networks {
		t.Run(network.Name, func(t *testing.T) {
			for seed := range max(*seeds, 3) {
				g := network.Try(seed, randgraph.Trial{})
				if _, err := runAsWritten(t, g); err == nil {
					evalAsOpened(t, g.Bytes(), g.Feeds, uint64(seed), 4)
				}
			}
		})
	}
}

// onStoredModels runs test on each real model that opens from the bytes of its one file.
func onStoredModels(t *testing.T, test func(t *testing.T, c cases.Case, file []byte, model *tenon.Model)) {
	found, err := cases.Find(filepath.Join(cases.Cache(), "real"))
	if err != nil {
		t.Skipf("the real models are absent; see %s", exceptionsPage)
	}
	for _, c := range found {
		t.Run(c.Name(), func(t *testing.T) {
			file, err := os.ReadFile(c.Model())
			if err != nil {
				t.Fatal(err)
			}
			model, err := tenon.OpenBytes(file)
			if err != nil {
				t.Skip(err) // it has external data
			}
			defer model.Close()
			test(t, c, file, model)
		})
	}
}

func TestEvalEqualsAModelOpenedForItOnStoredModels(t *testing.T) {
	onStoredModels(t, func(t *testing.T, c cases.Case, file []byte, model *tenon.Model) {
		in, err := c.Inputs(0, model.Inputs())
		if err != nil {
			t.Fatal(err)
		}
		evalAsOpened(t, file, in, 1, max(*seeds, 2))
	})
}

func TestExplainShowsNamesThatEvalTakes(t *testing.T) {
	model := openModel(t, networkModel())
	defer model.Close()
	lines := strings.Split(model.Explain(), "\n")
	column := strings.Index(lines[0], "values")
	var names []string
	for _, line := range lines[1:] {
		if _, err := strconv.Atoi(strings.Split(line, " ")[0]); err == nil {
			for _, quoted := range regexp.MustCompile(`"([^"]+)"`).FindAllStringSubmatch(line[column:], -1) {
				names = append(names, quoted[1])
			}
		}
	}
	if len(names) < 6 {
		t.Fatalf("got the names %q, want those of results and weights\n%s", names, model.Explain())
	}
	eval(t, model, tenon.Values{"x": testkit.Random(1, 1, 8, 32, 32)}, names...)
}

func TestEvalStartsFedInputsAsAStateDoes(t *testing.T) {
	model := openModel(t, decoderModel(), tenon.Feedback(cacheFeedback))
	defer model.Close()
	in, state := tenon.Values{"tokens": tensor.Of([]int64{3, 1, 4}, 1, 3)}, model.NewState()
	for range 2 {
		given := state.Values()
		maps.Copy(given, in)
		got := eval(t, model, given, "present_key")
		if _, err := state.Run(t.Context(), in); err != nil {
			t.Fatal(err)
		}
		expectValue(t, got["present_key"], state.Values()["past_key"])
	}
}

func TestEvalInfersAGraphsDimsAgainForAnOverriddenShape(t *testing.T) {
	b := graph.NewBuilder(new(graph.Graph))
	x := b.Input("x", operator.Tensor(tensor.Float32, tensor.Fixed(6)))
	target := b.Named("target", b.Constant(tensor.Vector[int64](2, 3)))
	b.Output(b.Apply(operator.Transpose{Perm: []int{1, 0}}, b.Apply(operator.Reshape{}, x, target)))
	model, err := tenon.OpenGraph(b.Graph)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	got := eval(t, model, tenon.Values{"x": tensor.Vector[float32](1, 2, 3, 4, 5, 6), "target": tensor.Vector[int64](3, 2)})
	expectValue(t, got["output"], testkit.F32(2, 3).Of(1, 3, 5, 2, 4, 6))
}

// foldedModel has a large weight that takes in a factor, so that its plan cannot write it again.
func foldedModel(seed uint64) (file []byte, product string) {
	b := onnxtest.New(21)
	product = b.Op("Conv", nil, b.Input("x", tensor.Float32, 1, 512, 1, 1), b.Constant(testkit.Random(seed, 256, 512, 1, 1)))
	b.Output("y", b.Op("Mul", nil, product, b.Constant(testkit.Random(2, 256, 1, 1))))
	return b.Bytes(), product
}

func TestEvalReadsFilesAgainOnlyIfTheyAreUnchanged(t *testing.T) {
	file, product := foldedModel(1)
	other, _ := foldedModel(3)
	in := tenon.Values{"x": testkit.Random(4, 1, 512, 1, 1)}
	want := runModel(t, openModel(t, file, tenon.Outputs(product)), in)[product]
	folder, fsys := t.TempDir(), fstest.MapFS{"m.onnx": {Data: file}}
	t.Chdir(folder)
	writeFile(t, "m.onnx", file)
	writeFile(t, "next.onnx", other)
	onDisk, diskErr := tenon.Open("m.onnx")
	inMemory, err := tenon.OpenFS(fsys, "m.onnx")
	if err := errors.Join(diskErr, err); err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	for _, model := range []*tenon.Model{onDisk, inMemory} {
		if held := model.Usage().Weights; held > int64(len(file))*9/8 {
			t.Errorf("the model holds %d bytes, and its file has %d", held, len(file))
		}
		expectValue(t, eval(t, model, in, product)[product], want)
	}
	fsys["m.onnx"].Data = other
	if err := os.Rename(filepath.Join(folder, "next.onnx"), filepath.Join(folder, "m.onnx")); err != nil {
		t.Fatal(err)
	}
	for _, model := range []*tenon.Model{onDisk, inMemory} {
		expectValue(t, eval(t, model, in, product)[product], want)
		if _, err := model.Eval(t.Context(), in, product, "y"); err == nil || !strings.Contains(err.Error(), "has changed") {
			t.Errorf("a new plan from a changed file gave %v", err)
		}
		model.Close()
	}
}

func TestEvalReadsExternalDataThatOpenDidNotNeed(t *testing.T) {
	b, folder := onnxtest.New(21), t.TempDir()
	x := b.Input("x", tensor.Uint8, 2)
	unused := b.Op("Add", nil, x, b.External("w.bin", 0, tensor.Uint8, 2))
	b.Output("y", b.Op("Add", nil, x, x))
	writeFile(t, filepath.Join(folder, "m.onnx"), b.Bytes())
	writeFile(t, filepath.Join(folder, "w.bin"), []byte{10, 20})
	model, err := tenon.Open(filepath.Join(folder, "m.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	expectValue(t, eval(t, model, tenon.Values{"x": tensor.Vector[uint8](1, 2)}, unused)[unused], tensor.Vector[uint8](11, 22))
}

const layerWidth, layerBytes = 128, 4 * 128 * 128

// layersModel is a table and then layers of one shape. It returns the names of their results and weights.
func layersModel(layers int) (file []byte, results, weights []string) {
	b := onnxtest.New(21)
	x := b.Op("Gather", nil, b.Constant(testkit.Random(0, layerWidth, layerWidth)), b.Input("ids", tensor.Int64, "n"))
	for i := range layers {
		weights = append(weights, b.Constant(testkit.Random(uint64(i+1), layerWidth, layerWidth)))
		x = b.Op("Softmax", nil, b.Op("MatMul", nil, x, weights[i]))
		results = append(results, x)
	}
	b.Output("y", b.Op("Neg", nil, x))
	return b.Bytes(), results, weights
}

func TestEvalServesManyGoroutinesFromFewPlans(t *testing.T) {
	file, results, _ := layersModel(12)
	in, budget := tenon.Values{"ids": tensor.Vector[int64](1, 2)}, tenon.NewBudget(0)
	want := runModel(t, openModel(t, file, tenon.Outputs(results...)), in)
	model := openModel(t, file, tenon.Within(budget))
	var group sync.WaitGroup
	for worker := range 6 {
		group.Go(func() {
			for i := range 24 {
				name := results[(i+worker*5)%len(results)]
				ctx, cancel := context.WithCancel(t.Context())
				if i%7 == 0 {
					cancel()
				}
				got, err := model.Eval(ctx, in, name)
				if err == nil {
					expectValue(t, got[name], want[name])
				} else if ctx.Err() == nil {
					t.Error(err)
				}
				cancel()
				model.Usage()
			}
		})
	}
	group.Wait()
	model.Close()
	if left := budget.Usage(); left != (tenon.Usage{}) {
		t.Errorf("the closed model left %+v", left)
	}
}
