package train_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/train"
)

func TestEverySourceDescribesItsInputsAndPlan(t *testing.T) {
	file := saved(t, line(tensor.Float32))
	for name, source := range map[string]train.Source{
		"File":  train.File(file),
		"FS":    train.FS(os.DirFS(filepath.Dir(file)), filepath.Base(file)),
		"Bytes": train.Bytes(must(os.ReadFile(file))),
		"Graph": train.Graph(line(tensor.Float32)),
	} {
		trainer := newTrainer(t, source, train.Config{Loss: lineLoss, Optimizer: train.SGD{Rate: 0.1}})
		gradient := must(train.NewGradient(source, lineLoss, []string{"w"}))
		for _, ports := range [][]tenon.Port{trainer.Inputs(), gradient.Inputs()} {
			var got []string
			for _, port := range ports {
				got = append(got, fmt.Sprint(port.Name, " ", port.Type))
			}
			if want := "x float32[batch 2], target float32[batch 2]"; strings.Join(got, ", ") != want {
				t.Errorf("%s: the inputs are %q, want %s", name, got, want)
			}
		}
		if plan := trainer.Explain(); !strings.Contains(plan, "Update") {
			t.Errorf("%s: a step's plan has no update:\n%s", name, plan)
		}
		if plan := gradient.Explain(); !strings.Contains(plan, "Backward") || strings.Contains(plan, "Update") {
			t.Errorf("%s: want a backward step and no update in:\n%s", name, plan)
		}
		check(t, gradient.Close())
	}
}
