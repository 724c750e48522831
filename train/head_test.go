package train_test

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/train"
)

// backbone gives features, and an output of its own.
func backbone() *graph.Graph {
	b := graph.NewBuilder(new(graph.Graph))
	x := b.Input("x", rows(tensor.Float32, 2))
	features := b.Named("features", b.Apply(operator.Relu{}, b.Apply(operator.MatMul{}, x, b.Weight("body", graph.He(2), 2, 32))))
	b.Output(b.Named("logits", b.Apply(operator.MatMul{}, features, b.Weight("old", graph.He(32), 32, 5))))
	return b.Graph
}

// newHead has a layer and a scalar factor. It marks its result with a name, unless that is empty.
func newHead(weight, result string) train.Loss {
	return train.Loss{Of: []string{"features"}, Build: func(b *graph.Builder, of []*graph.Value) *graph.Value {
		y := b.Apply(operator.MatMul{}, of[0], b.Weight(weight, graph.Glorot(32, 2), 32, 2))
		y = b.Apply(operator.Mul{}, y, b.Weight("new.factor", graph.Filled(1)))
		if result != "" {
			b.Output(b.Named(result, y))
		}
		return b.Apply(operator.CrossEntropy{}, y, b.Input("labels", operator.Tensor(tensor.Int64, tensor.Symbol("batch"))))
	}}
}

func TestNewHeadIsTrainedSavedAndResumed(t *testing.T) {
	folder := t.TempDir()
	base, tuned, state := filepath.Join(folder, "base.onnx"), filepath.Join(folder, "tuned.onnx"), filepath.Join(folder, "state")
	check(t, tenon.SaveGraph(base, backbone(), tenon.Metadata{}))
	for _, c := range []struct {
		name             string
		source           train.Source
		weight, result   string
		chosen, frozen   []string
		trained, outputs []string // the head's output is the last
	}{
		{"marked", train.File(base), "new.w", "classes", []string{"new.*"}, nil, []string{"new.factor", "new.w"}, []string{"logits", "classes"}},
		{"not marked", train.File(base), "new.w", "", nil, nil, []string{"body", "new.factor", "new.w"}, []string{"logits", "head"}},
		{"in the old one's place", train.File(base), "old", "logits", nil, nil, []string{"body", "new.factor", "old"}, []string{"logits"}},
		{"on a graph", train.Graph(backbone()), "old", "classes", nil, []string{"new.factor"}, []string{"body", "old"}, []string{"logits", "classes"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			config := train.Config{Weights: c.chosen, Frozen: c.frozen, Loss: newHead(c.weight, c.result), Optimizer: train.AdamW{Rate: 0.05}}
			trainer, resumed := newTrainer(t, c.source, config), newTrainer(t, c.source, config)
			for range 40 {
				must(trainer.Step(t.Context(), xor()))
			}
			if diff := cmp.Diff(c.trained, slices.Sorted(maps.Keys(trainer.Weights()))); diff != "" {
				t.Errorf("the trained weights, -want +got:\n%s", diff)
			}
			check(t, trainer.Save(tuned))
			check(t, trainer.SaveState(state))
			check(t, resumed.LoadState(state))
			snapshot, saved := must(resumed.Model()), must(tenon.Open(tuned))
			defer snapshot.Close()
			defer saved.Close()
			var outputs []string
			for _, port := range saved.Outputs() {
				outputs = append(outputs, port.Name)
			}
			if !slices.Equal(outputs, c.outputs) {
				t.Fatalf("the outputs are %v, want %v", outputs, c.outputs)
			}
			in, head := tenon.Values{"x": xor()["x"]}, outputs[len(outputs)-1]
			got := must(saved.Run(t.Context(), in))[head].(*tensor.Tensor)
			if diff := testkit.Diff(must(snapshot.Run(t.Context(), in))[head], got, 1e-5); diff != "" {
				t.Errorf("the resumed trainer's model: %s", diff)
			}
			for row, label := range []int{0, 1, 1, 0} {
				if scores := got.Floats()[2*row:][:2]; scores[label] < scores[1-label]+2 {
					t.Errorf("row %d has the scores %v, want class %d well ahead", row, scores, label)
				}
			}
		})
	}
}

func TestNewHeadIsNotPassedOver(t *testing.T) {
	source := train.Graph(backbone())
	_, err := train.New(source, train.Config{Weights: []string{"body"}, Loss: newHead("new.w", ""), Optimizer: train.AdamW{}})
	wantError(t, err, "none would be trained")
	_, err = train.New(source, train.Config{Loss: newHead("body", ""), Optimizer: train.AdamW{}})
	wantError(t, err, `the weight "body", whose name is taken`)

	unlabelled := train.Loss{Of: []string{"features"}, Build: func(b *graph.Builder, of []*graph.Value) *graph.Value {
		return b.Apply(operator.ReduceSumSquare{}, b.Apply(operator.Mul{}, of[0], b.Weight("gain", graph.Filled(1), 32)))
	}}
	trainer := newTrainer(t, source, train.Config{Loss: unlabelled, Optimizer: train.AdamW{}})
	wantError(t, trainer.Save(filepath.Join(t.TempDir(), "model.onnx")), "mark one")

	gradient := must(train.NewGradient(source, newHead("new.w", ""), []string{"new.w"}))
	defer gradient.Close()
	_, gradients, err := gradient.Run(t.Context(), xor())
	check(t, err)
	if slices.Max(gradients["new.w"].(*tensor.Tensor).Floats()) <= 0 {
		t.Errorf("the head's gradient is %v, want some slope", gradients["new.w"])
	}
}
