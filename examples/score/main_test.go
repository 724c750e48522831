package main

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/examples/internal/fixture"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func check(t *testing.T, model, table, want string) {
	var got strings.Builder
	if err := score(t.Context(), &got, strings.NewReader(table), model); err != nil || got.String() != want {
		t.Errorf("got %.200q (%v), want %.200q", got.String(), err, want)
	}
}

func TestScoresSeveralBatches(t *testing.T) {
	b := onnxtest.New(21)
	results := b.OpN(2, "ai.onnx.ml.TreeEnsembleClassifier", onnxtest.Attrs{
		"nodes_treeids": []int{0, 0, 0}, "nodes_nodeids": []int{0, 1, 2}, "nodes_featureids": []int{1, 0, 0},
		"nodes_modes": []string{"BRANCH_LEQ", "LEAF", "LEAF"}, "nodes_values": []float32{30, 0, 0},
		"nodes_truenodeids": []int{1, 0, 0}, "nodes_falsenodeids": []int{2, 0, 0}, "nodes_missing_value_tracks_true": []int{1, 0, 0},
		"class_treeids": []int{0, 0, 0, 0}, "class_nodeids": []int{1, 1, 2, 2}, "class_ids": []int{0, 1, 0, 1},
		"class_weights": []float32{0.75, 0.25, 0.125, 0.875}, "classlabels_int64s": []int{0, 1},
	}, b.Input("features", tensor.Float32, "rows", 2))
	b.Output("label", results[0])
	b.Output("probabilities", results[1])
	check(t, fixture.File(t, b.Bytes()), "size,age\n"+strings.Repeat("1,20\n1,40\n1,\n", 400),
		"size,age,class,probability\n"+strings.Repeat("1,20,0,0.7500\n1,40,1,0.8750\n1,,0,0.7500\n", 400))
}

func TestAnOutlierMovesNoOtherRow(t *testing.T) {
	b := onnxtest.New(21)
	rounded := b.Op("DequantizeLinear", nil, b.OpN(3, "DynamicQuantizeLinear", nil, b.Input("features", tensor.Float32, "rows", 2))...)
	b.Output("label", b.Op("ArgMax", onnxtest.Attrs{"axis": 1, "keepdims": 0}, rounded))
	b.Output("probabilities", b.Op("Softmax", nil, rounded))
	check(t, fixture.File(t, b.Bytes()), "a,b\n0,1\n-9999,0\n", "a,b,class,probability\n0,1,1,0.7311\n-9999,0,1,1.0000\n")
}

// The answers are ONNX Runtime's.
func TestScoresIrisesWithXGBoost(t *testing.T) {
	check(t, fixture.Cached(t, "real/xgboost_iris").Model(), "length,width\n5.1,3.5\n7.7,3\n",
		"length,width,class,probability\n5.1,3.5,0,0.6960\n7.7,3,2,0.6715\n")
}
