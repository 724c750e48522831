package tenon_test

import (
	"testing"
	"weak"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestPlansShareTheirWeightsFromAnySource(t *testing.T) {
	for source, open := range sources {
		t.Run(source, func(t *testing.T) {
			file, results, _ := layersModel(5)
			in := tenon.Values{"ids": tensor.Vector[int64](1, 2)}
			want := runModel(t, openModel(t, file, tenon.Outputs(results...)), in)
			model, err := open(t, file)
			if err != nil {
				t.Fatal(err)
			}
			defer model.Close()
			before := model.Usage().Weights
			for _, name := range results {
				expectValue(t, eval(t, model, in, name, "y")[name], want[name])
			}
			if added := model.Usage().Weights - before; added >= layerBytes {
				t.Errorf("five plans added %d bytes to %d", added, before)
			}
		})
	}
}

func TestASecondPlanSharesTheWeights(t *testing.T) {
	b := onnxtest.New(21)
	sum := b.Op("Add", nil, b.Input("a", tensor.Float32, "n", layerWidth), b.Input("b", tensor.Float32, "n", layerWidth))
	b.Output("y", b.Op("MatMul", nil, sum, b.Constant(testkit.Random(1, layerWidth, layerWidth))))
	model := openModel(t, b.Bytes())
	defer model.Close()
	before := model.Usage().Weights
	runModel(t, model, tenon.Values{"a": testkit.Random(2, 1, layerWidth), "b": testkit.Random(3, 2, layerWidth)})
	if after := model.Usage().Weights; after != before {
		t.Errorf("the weights went from %d bytes to %d", before, after)
	}
}

// The weight keeps its name, its dims and its kernel, but in the first plan it has taken in the factor.
func TestAWeightThatFoldingChangedIsNotShared(t *testing.T) {
	file, product := foldedModel(1)
	in := tenon.Values{"x": testkit.Random(4, 1, 512, 1, 1)}
	model := openModel(t, file)
	defer model.Close()
	expectValue(t, eval(t, model, in, product)[product], runModel(t, openModel(t, file, tenon.Outputs(product)), in)[product])
}

func TestSharedWeightsAreCountedOnceAndGoWithTheirLastPlan(t *testing.T) {
	file, results, weights := layersModel(12)
	in, budget := tenon.Values{"ids": tensor.Vector[int64](1, 2)}, tenon.NewBudget(0)
	want := runModel(t, openModel(t, file, tenon.Outputs(results...)), in)
	// The first plan has the table and one layer, so the later ones must share the rest among themselves.
	model := openModel(t, file, tenon.Outputs(results[0]), tenon.Within(budget), tenon.Limit(tenon.Limits{WeightBytes: 4 * layerBytes}))
	defer model.Close()
	before := model.Usage().Weights
	expectAdded := func(layers int64) {
		t.Helper()
		if got := model.Usage(); got.Weights != before+layers*layerBytes || got != budget.Usage() {
			t.Errorf("the model holds %+v and the budget %+v, want %d layers more than %d", got, budget.Usage(), layers, before)
		}
	}
	eval(t, model, in, results[2])
	eval(t, model, in, results[1], results[2])
	expectAdded(2)
	_, err := model.Eval(t.Context(), in, results[3])
	expectRefusal(t, err, "WeightBytes")
	expectAdded(2)
	displace := func(weight string) {
		eval(t, model, tenon.Values{"ids": in["ids"], weight: tensor.New(tensor.Float32, layerWidth, layerWidth)}, "ids")
	}
	for _, weight := range weights[:7] {
		displace(weight)
	}
	expectValue(t, eval(t, model, in, results[2], results[1])[results[2]], want[results[2]]) // the plan that packed them is gone
	expectAdded(2)
	for _, weight := range weights[:8] {
		displace(weight)
	}
	expectAdded(0)
}

func TestIdlePlansMakeWayInABudget(t *testing.T) {
	file, results, weights := layersModel(3)
	first := openModel(t, file, tenon.Outputs(results[0])).Usage().Weights
	model := openModel(t, file, tenon.Outputs(results[0]), tenon.Within(tenon.NewBudget(first+layerBytes*7/4)))
	defer model.Close()
	eval(t, model, tenon.Values{"ids": tensor.Vector[int64](1)}, results[1])
	eval(t, model, tenon.Values{results[1]: testkit.Random(1, 1, layerWidth)}, results[2])
	_, err := model.Eval(t.Context(), nil, weights[1], weights[2])
	if err == nil {
		t.Error("two more weights fit a budget that has room for one")
	}
}

func TestAModelFromAGraphLetsGoOfTheWeightsThatItPacked(t *testing.T) {
	b := graph.NewBuilder(new(graph.Graph))
	weight := b.Weight("w", graph.He(layerWidth), layerWidth, layerWidth)
	b.Output(b.Apply(operator.MatMul{}, b.Input("x", operator.Tensor(tensor.Float32, tensor.Fixed(1), tensor.Fixed(layerWidth))), weight))
	want, held := weight.Const.Clone(), weak.Make(&weight.Const.Bytes()[0])
	model, err := tenon.OpenGraph(b.Graph)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	collectAtRest()
	if held.Value() != nil {
		t.Error("the model keeps the graph's weight")
	}
	expectValue(t, eval(t, model, nil, "w")["w"], want)
}
