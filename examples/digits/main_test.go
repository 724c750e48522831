package main

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

func TestTheSavedModelHasLearnt(t *testing.T) {
	var progress strings.Builder
	folder := t.TempDir()
	if err := run(t.Context(), &progress, folder, 80); err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(progress.String(), ": loss "); got != reports {
		t.Errorf("got %d reports, want %d:\n%s", got, reports, &progress)
	}
	model, err := tenon.Open(filepath.Join(folder, "digits.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	images, labels := examples(rand.New(rand.NewPCG(3, 4)), 100)
	out, err := model.Run(t.Context(), tenon.Values{"image": images})
	if err != nil {
		t.Fatal(err)
	}
	right, probabilities := 0, out["probabilities"].(*tensor.Tensor).Floats()
	for i, digit := range labels.Ints() {
		if row := probabilities[10*i:][:10]; row[digit] == slices.Max(row) {
			right++
		}
	}
	if right < 70 {
		t.Errorf("it reads %d of 100 digits, want at least 70:\n%s", right, &progress)
	}
}
