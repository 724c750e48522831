package train_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/train"
)

func TestResumingIsExact(t *testing.T) {
	for _, optimizer := range []train.Optimizer{train.AdamW{WeightDecay: 0.1}, train.SGD{Rate: 0.1, Momentum: 0.9}, train.SGD{Rate: 0.1}} {
		name, config := filepath.Join(t.TempDir(), "state"), classifier()
		config.Optimizer, config.Schedule = optimizer, func(steps int) float64 { return 1 / float64(1+steps) }
		first := newTrainer(t, train.Graph(network(1, 40, 0.5)), config)
		steps(t, first, 3, xor())
		check(t, first.SaveState(name))
		want := steps(t, first, 3, xor())

		second := newTrainer(t, train.Graph(network(1, 40, 0.5)), config)
		steps(t, second, 1, xor())
		check(t, second.LoadState(name))
		if got := steps(t, second, 3, xor()); !slices.Equal(got, want) || stateOf(t, second) != stateOf(t, first) {
			t.Errorf("%T: got the losses %v, want %v and the same state", optimizer, got, want)
		}
	}
}

func TestDropoutDrawsAnewAtEachStep(t *testing.T) {
	config := classifier()
	config.Schedule = func(int) float64 { return 0 }
	losses := steps(t, newTrainer(t, train.Graph(network(1, 40, 0.5)), config), 5, xor())
	slices.Sort(losses)
	if len(slices.Compact(losses)) != 5 {
		t.Errorf("the losses are %v, want five different ones", losses)
	}
}

func lineTrainer(t *testing.T) *train.Trainer {
	return newTrainer(t, train.Graph(line(tensor.Float64)), train.Config{Loss: lineLoss, Optimizer: train.AdamW{}})
}

// The file has the state after two steps. Two more give PyTorch's weights after four.
func TestVersion1StillOpens(t *testing.T) {
	trainer := lineTrainer(t)
	check(t, trainer.LoadState("testdata/version1.state"))
	steps(t, trainer, 2, lineBatch(tensor.Float64))
	want := []float64{0.49600026105, -0.9960002174, 0.24600082975, 1.9960002705}
	if diff := cmp.Diff(want, trainer.Weights()["w"].Floats(), cmpopts.EquateApprox(0, 1e-10)); diff != "" || trainer.Steps() != 4 {
		t.Errorf("after %d steps (-want +got):\n%s", trainer.Steps(), diff)
	}
}

func TestDamagedStatesAreRefused(t *testing.T) {
	trainer, name := lineTrainer(t), filepath.Join(t.TempDir(), "state")
	whole, before := must(os.ReadFile("testdata/version1.state")), stateOf(t, trainer)
	load := func(data []byte) error {
		check(t, os.WriteFile(name, data, 0o600))
		return trainer.LoadState(name)
	}
	for at := range whole {
		changed := slices.Clone(whole)
		changed[at] ^= 4
		if load(changed) == nil || load(whole[:at]) == nil {
			t.Errorf("a file that is changed or cut at byte %d was accepted", at)
		}
	}
	wantError(t, load(append(whole, 0)), "the state is damaged")
	wantError(t, load(nil), "it is no training state")
	wantError(t, load(slices.Concat(whole[:8], []byte{2}, whole[9:])), "format version 2, want 1")
	if stateOf(t, trainer) != before {
		t.Error("the state has changed")
	}
}

func TestAnotherModelsStateIsRefused(t *testing.T) {
	name, config := filepath.Join(t.TempDir(), "state"), classifier()
	config.Weights = []string{"head.*"}
	check(t, newTrainer(t, train.Graph(network(1, 4, 0)), config).SaveState(name))
	wantError(t, newTrainer(t, train.Graph(network(2, 4, 0)), config).LoadState(name), "the weights that are not trained differ")
	wantError(t, newTrainer(t, train.Graph(network(1, 5, 0)), config).LoadState(name),
		`it has "head.weight" (float32[4 2], 2 moments), want "head.weight" (float32[5 2], 2 moments)`)
	wantError(t, newTrainer(t, train.Graph(network(1, 4, 0)), classifier()).LoadState(name), `it has "head.bias"`)
	config.Optimizer = train.SGD{Rate: 1}
	wantError(t, newTrainer(t, train.Graph(network(1, 4, 0)), config).LoadState(name), `the state is of "AdamW", want one of "SGD"`)
}

func TestAGraphIsSavedWithoutItsDropout(t *testing.T) {
	name, in := filepath.Join(t.TempDir(), "model.onnx"), tenon.Values{"x": xor()["x"]}
	trainer := newTrainer(t, train.Graph(network(1, 40, 0.5)), classifier())
	check(t, trainer.Save(name))
	var results []tenon.Values
	for _, m := range []*tenon.Model{must(tenon.OpenGraph(network(1, 40, 0))), must(tenon.Open(name)), must(trainer.Model())} {
		results = append(results, must(m.Run(t.Context(), in)))
		check(t, m.Close())
		if distance(results[len(results)-1], results[0]) != 0 {
			t.Errorf("got %v, want the same from each", results)
		}
	}
}

func TestAStateDoesNotReplaceItsModel(t *testing.T) {
	path := saved(t, network(1, 4, 0))
	wantError(t, newTrainer(t, train.File(path), classifier()).SaveState(path), "is the model that is being trained")
}
