package train_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/train"
)

// The answers are PyTorch's after four steps: the loss, the norm, w and b.
func TestOptimizers(t *testing.T) {
	for name, c := range map[string]struct {
		config train.Config
		want   []float64
	}{
		"SGD with decay": {
			train.Config{Optimizer: train.SGD{Rate: 0.05, WeightDecay: 0.1}},
			[]float64{1.6933262139, 3.8788634244, -0.23300067629, -0.19595875216, 0.19398824833, 1.5489852902, 0.25796740029, -0.92415797597},
		},
		"momentum, clipped before the decay": {
			train.Config{Optimizer: train.SGD{Rate: 0.05, Momentum: 0.9, WeightDecay: 0.1}, MaxNorm: 2},
			[]float64{4.0318809879, 6.1501560069, -0.057893806913, -0.367769903, 0.20668638493, 1.641531703, 0.22320460788, -0.7784218809},
		},
		"Nesterov": {
			train.Config{Optimizer: train.SGD{Rate: 0.05, Momentum: 0.8, Nesterov: true}},
			[]float64{0.24642831725, 1.5193211529, -0.83908660761, 0.42895513928, 0.1312165036, 1.0913389927, 0.36092245013, -1.3889348828},
		},
		"AdamW's defaults": {
			train.Config{Optimizer: train.AdamW{}},
			[]float64{8.5268118154, 9.0641571298, 0.49600026105, -0.9960002174, 0.24600082975, 1.9960002705, 0.12899984006, -0.50399975405},
		},
		"AdamW with everything": {
			train.Config{
				Optimizer: train.AdamW{Rate: 0.1, Beta1: 0.8, Beta2: 0.9, Epsilon: 0.01, WeightDecay: 0.2},
				NoDecay:   []string{"b"}, MaxNorm: 9, Schedule: func(steps int) float64 { return 1 / float64(1+steps) },
			},
			[]float64{5.1832808053, 7.1092105843, 0.27543185312, -0.75469171579, 0.049322040812, 1.7145787927, 0.33079132951, -0.70648744886},
		},
	} {
		for dtype, tolerance := range map[tensor.DType]float64{tensor.Float64: 1e-9, tensor.Float32: 1e-5, tensor.Float16: 1e-2} {
			c.config.Loss = lineLoss
			trainer := newTrainer(t, train.Graph(line(dtype)), c.config)
			loss := steps(t, trainer, 4, lineBatch(dtype))[3]
			weights := trainer.Weights()
			got := slices.Concat([]float64{loss, trainer.GradientNorm()}, weights["w"].Floats(), weights["b"].Floats())
			if diff := cmp.Diff(c.want, got, cmpopts.EquateApprox(0, tolerance)); diff != "" {
				t.Errorf("%s in %v (-want +got):\n%s", name, dtype, diff)
			}
		}
	}
}

func TestChoosingWeights(t *testing.T) {
	for _, c := range []struct{ weights, frozen, want []string }{
		{nil, []string{"body.*"}, []string{"head.bias", "head.weight"}},
		{[]string{"body.1"}, nil, []string{"body.1.weight"}},
		{[]string{"*.bias"}, []string{"body.0.bias"}, []string{"body.1.bias", "head.bias"}},
		{[]string{"body.0.weight", "h*d.w*"}, nil, []string{"body.0.weight", "head.weight"}},
	} {
		config := classifier()
		config.Weights, config.Frozen = c.weights, c.frozen
		got := slices.Sorted(maps.Keys(newTrainer(t, train.File(saved(t, network(1, 4, 0))), config).Weights()))
		if !slices.Equal(got, c.want) {
			t.Errorf("%q without %q: got %q, want %q", c.weights, c.frozen, got, c.want)
		}
	}
}

func TestRefusedConfigurations(t *testing.T) {
	for want, change := range map[string]func(*train.Config){
		`"haed.*" matches nothing that the loss depends on; the nearest names are ["head.bias" "head.weight"`: func(c *train.Config) {
			c.Weights = []string{"haed.*"}
		},
		`in Frozen, "x" matches nothing`:     func(c *train.Config) { c.Frozen = []string{"x"} },
		`in NoDecay, "*.bais" matches`:       func(c *train.Config) { c.NoDecay = []string{"*.bais"} },
		"every chosen weight is frozen":      func(c *train.Config) { c.Frozen = []string{"*"} },
		"has no Optimizer":                   func(c *train.Config) { c.Optimizer = nil },
		"Rate is 0":                          func(c *train.Config) { c.Optimizer = train.SGD{} },
		"Rate is NaN":                        func(c *train.Config) { c.Optimizer = train.AdamW{Rate: math.NaN()} },
		"Beta2 is 1":                         func(c *train.Config) { c.Optimizer = train.AdamW{Beta2: 1} },
		"Nesterov set and no Momentum":       func(c *train.Config) { c.Optimizer = train.SGD{Rate: 1, Nesterov: true} },
		"MaxNorm is -1":                      func(c *train.Config) { c.MaxNorm = -1 },
		"the loss is of 0 values":            func(c *train.Config) { c.Loss = train.Loss{} },
		`named "scores"`:                     func(c *train.Config) { c.Loss = train.CrossEntropy("scores", "labels") },
		`adds the input "x"`:                 func(c *train.Config) { c.Loss = train.CrossEntropy("logits", "x") },
		"the loss is float32[batch 2], want": func(c *train.Config) { c.Loss = train.Loss{Of: []string{"logits"}} },
		"no gradient with respect to any": func(c *train.Config) {
			c.Loss.Build = func(b *graph.Builder, of []*graph.Value) *graph.Value {
				return b.Apply(operator.ReduceSum{}, b.Apply(operator.Floor{}, of[0]))
			}
		},
	} {
		config := classifier()
		change(&config)
		_, err := train.New(train.Graph(network(1, 4, 0)), config)
		wantError(t, err, want)
	}
	for _, source := range []train.Source{{}, train.Graph(nil), train.Bytes([]byte("no model")), train.File(t.TempDir())} {
		if _, err := train.New(source, classifier()); err == nil {
			t.Errorf("%v was taken for a model", source)
		}
	}
	_, err := train.New(train.Graph(network(1, 4, 0)), classifier(), tenon.Within(tenon.NewBudget(0)))
	wantError(t, err, "the option Within is given")
}

func TestOperatorsWithNoGradientAreNamedTogether(t *testing.T) {
	b := &graph.Builder{Graph: new(graph.Graph), Name: "before the weight"}
	x := b.Apply(operator.CumProd{}, b.Input("x", rows(tensor.Float32, 2)), b.Scalar(tensor.Int64, 0))
	y := b.Apply(operator.Mul{}, x, b.Weight("w", graph.Filled(1), 2))
	for _, b.Name = range []string{"first", "second"} {
		y = b.Apply(operator.Mod{Truncate: true}, y, x)
	}
	b.Name = "last"
	b.Output(b.Named("y", b.Apply(operator.Det{}, y)))
	_, err := train.New(train.Graph(b.Graph), train.Config{Loss: train.Loss{Of: []string{"y"}}, Optimizer: train.AdamW{}})
	wantError(t, err, `no gradient is known for Mod (2 nodes, first "first"), Det ("last")`)
	if unsupported, ok := errors.AsType[*train.UnsupportedError](err); !ok || len(unsupported.Operators) != 2 {
		t.Errorf("got %#v, want an UnsupportedError of two operators", err)
	}
}

func TestFrozenLayersCostNoBackwardWorkAndStayFused(t *testing.T) {
	var ran []string
	config := classifier()
	config.Weights = []string{"head.*"}
	steps(t, newTrainer(t, train.Graph(network(1, 4, 0)), config, tenon.Observe(func(e tenon.Event) { ran = append(ran, e.Operator) })), 1, xor())
	want := []string{"FC", "FC", "FC", "CrossEntropy", "Cast", "CrossEntropyBackward", "FCBackward", "Update"}
	if diff := cmp.Diff(want, ran); diff != "" {
		t.Errorf("steps (-want +got):\n%s", diff)
	}
}

func TestAFailedStepChangesNothing(t *testing.T) {
	root := train.Loss{Of: []string{"y"}, Build: func(b *graph.Builder, of []*graph.Value) *graph.Value {
		return b.Apply(operator.Sqrt{}, b.Apply(operator.SquaredError{}, of[0], b.Input("target", of[0].Info)))
	}}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelAfter := ""
	trainer := newTrainer(t, train.Graph(line(tensor.Float32)), train.Config{Loss: root, Optimizer: train.AdamW{}},
		tenon.Observe(func(e tenon.Event) {
			if e.Operator == cancelAfter {
				cancel()
			}
		}))
	steps(t, trainer, 2, lineBatch(tensor.Float32))
	before, zeros := stateOf(t, trainer), tensor.New(tensor.Float32, 1, 2)
	for want, batch := range map[string]tenon.Values{
		"the loss is NaN, which is not finite":  {"x": tensor.Of([]float32{1, float32(math.NaN())}, 1, 2), "target": zeros},
		"the loss is +Inf, which is not finite": {"x": tensor.Of([]float32{1e30, 0}, 1, 2), "target": zeros},
		"or its square, is not finite":          {"x": zeros, "target": trainer.Weights()["b"].Reshape(1, 2)},
	} {
		_, err := trainer.Step(ctx, batch)
		wantError(t, err, want)
		if !errors.Is(err, train.ErrNotFinite) {
			t.Errorf("%v is no ErrNotFinite", err)
		}
	}
	for want, batch := range map[string]tenon.Values{
		`input "target": got nothing`: {"x": zeros},
		`want one of ["x" "target"]`:  {"x": zeros, "target": zeros, "w": tensor.New(tensor.Float32, 2, 2)},
		"with batch = 1":              {"x": zeros, "target": tensor.New(tensor.Float32, 3, 2)},
	} {
		_, err := trainer.Step(ctx, batch)
		wantError(t, err, want)
	}
	cancelAfter = "FCBackward"
	if _, err := trainer.Step(ctx, lineBatch(tensor.Float32)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	if stateOf(t, trainer) != before || trainer.Steps() != 2 {
		t.Error("the state has changed")
	}
	ctx, cancel = context.WithCancel(t.Context())
	defer cancel()
	cancelAfter = "Update"
	if _, err := trainer.Step(ctx, lineBatch(tensor.Float32)); err != nil || trainer.Steps() != 3 {
		t.Errorf("cancelled too late: got %v after %d steps, want a third step", err, trainer.Steps())
	}
}

func TestALabelOutsideTheClassesIsRefused(t *testing.T) {
	batch := xor()
	batch["labels"] = tensor.Vector[int64](0, 1, 2, 0)
	_, err := newTrainer(t, train.Graph(network(1, 4, 0)), classifier()).Step(t.Context(), batch)
	wantError(t, err, "a label is 2, want one from 0 to 1")
}

func TestStepAllocatesNothingAndIgnoresThreads(t *testing.T) {
	var states []string
	for _, threads := range []int{1, 0} {
		trainer, batch := newTrainer(t, train.Graph(network(1, 300, 0.1)), classifier(), tenon.Threads(threads), tenon.Seed(1)), xor()
		steps(t, trainer, 3, batch)
		states = append(states, stateOf(t, trainer))
		if count := testing.AllocsPerRun(5, func() { must(trainer.Step(context.Background(), batch)) }); count != 0 {
			t.Errorf("a step makes %v allocations, want none", count)
		}
	}
	if states[0] != states[1] {
		t.Error("the state depends on the threads")
	}
}

func TestBatchNormInTrainingMovesItsStatistics(t *testing.T) {
	for training, want := range map[bool][][]float64{false: nil, true: {{1}, {1.25}}} {
		b := onnxtest.New(15)
		constant := func(v float32) string { return b.Constant(tensor.Vector(v)) }
		x, scale, bias, mean, variance := b.Input("x", tensor.Float32, "batch", 1), constant(1), constant(0), constant(0), constant(1.5)
		outputs := map[bool]int{false: 1, true: 3}[training]
		b.Output("y", b.OpN(outputs, "BatchNormalization", onnxtest.Attrs{"training_mode": training, "momentum": 0.5}, x, scale, bias, mean, variance)[0])
		trainer := newTrainer(t, train.Bytes(b.Bytes()), train.Config{Loss: lineLoss, Optimizer: train.SGD{Rate: 0.1}})
		steps(t, trainer, 1, tenon.Values{"x": tensor.Of([]float32{1, 3}, 2, 1), "target": tensor.Of([]float32{5, 5}, 2, 1)})
		var got [][]float64
		weights := trainer.Weights()
		for _, name := range []string{mean, variance} {
			if w := weights[name]; w != nil {
				got = append(got, w.Floats())
			}
		}
		if !cmp.Equal(got, want) || weights[bias].Floats()[0] <= 0 {
			t.Errorf("training %t: got statistics %v and the bias %v, want %v and one above 0", training, got, weights[bias].Floats(), want)
		}
	}
}

func TestTrainingLeavesServingAlone(t *testing.T) {
	g, in := network(1, 8, 0), tenon.Values{"x": xor()["x"]}
	name := saved(t, g)
	logitsOf := func(m *tenon.Model) []float64 {
		return must(m.Run(t.Context(), in))["logits"].(*tensor.Tensor).Floats()
	}
	for _, c := range []struct {
		source  train.Source
		serving *tenon.Model
	}{{train.Graph(g), must(tenon.OpenGraph(g))}, {train.File(name), must(tenon.Open(name))}} {
		trainer, before := newTrainer(t, c.source, classifier()), logitsOf(c.serving)
		snapshot := must(trainer.Model())
		var group sync.WaitGroup
		for _, m := range []*tenon.Model{c.serving, snapshot} {
			group.Go(func() {
				for range 50 {
					if got := logitsOf(m); !slices.Equal(got, before) {
						t.Errorf("got %v during training, want %v", got, before)
					}
				}
			})
		}
		losses := steps(t, trainer, 40, xor())
		group.Wait()
		if losses[39] > losses[0]/10 {
			t.Errorf("the loss went from %v to %v", losses[0], losses[39])
		}
		check(t, trainer.Save(name))
		check(t, trainer.Save(name))
		trained, reopened := must(trainer.Model()), must(tenon.Open(name))
		if got := logitsOf(reopened); !slices.Equal(got, logitsOf(trained)) || slices.Equal(got, before) || !slices.Equal(logitsOf(snapshot), before) {
			t.Errorf("the saved model gives %v, the trained one %v, and the first %v", got, logitsOf(trained), before)
		}
		check(t, errors.Join(c.serving.Close(), snapshot.Close(), trained.Close(), reopened.Close(), tenon.SaveGraph(name, g, tenon.Metadata{})))
	}
}

func TestSaveKeepsMetadataAndRefusesAnotherSource(t *testing.T) {
	name, config := saved(t, network(1, 4, 0)), classifier()
	config.Weights = []string{"head.*"}
	trainer := newTrainer(t, train.File(name), config)
	steps(t, trainer, 1, xor())
	check(t, trainer.Save(name))
	m := must(tenon.Open(name))
	if got := m.Metadata().Properties["licence"]; got != "MIT" || len(m.Inputs()) != 1 {
		t.Errorf("got the licence %q and the inputs %v, want MIT and x", got, m.Inputs())
	}
	check(t, errors.Join(m.Close(), tenon.SaveGraph(name, network(2, 4, 0), tenon.Metadata{})))
	wantError(t, trainer.Save(name), "the source has changed since training began")
}

func TestClosedTrainer(t *testing.T) {
	trainer := newTrainer(t, train.Graph(network(1, 4, 0)), classifier())
	check(t, trainer.Close())
	_, stepErr := trainer.Step(t.Context(), xor())
	_, modelErr := trainer.Model()
	for i, err := range []error{stepErr, modelErr, trainer.Save("m"), trainer.SaveState("s"), trainer.LoadState("s")} {
		if !errors.Is(err, tenon.ErrClosed) || trainer.Weights() != nil {
			t.Errorf("call %d: got %v, want ErrClosed", i, err)
		}
	}
}

func TestCrossEntropyOfProbabilitiesIsRefused(t *testing.T) {
	for _, opset := range []int{11, 21} {
		b := onnxtest.New(opset)
		scores := b.Op("Mul", nil, b.Input("x", tensor.Float32, "n", 2), b.Constant(tensor.Vector[float32](1, 2)))
		b.Output("p", b.Op("Identity", nil, b.Op("Softmax", nil, scores)))
		config := classifier()
		config.Loss = train.CrossEntropy("p", "labels")
		_, err := train.New(train.Bytes(b.Bytes()), config)
		wantError(t, err, `"p" is the result of a Softmax, want logits: name its input, "`+scores+`"`)
	}
}
