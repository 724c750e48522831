package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/npy"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/train"
)

const (
	gradientTolerance = 1e-3 // of each weight's L2 norm
	lossTolerance     = 1e-2 // of each step's loss
	outputTolerance   = 1e-4 // of the largest output

	// A gradient that is 0 but for rounding, such as that of a key's bias, is measured against this share of the whole.
	leastNorm = 1e-5
)

// report prints a figure, and refuses one that is past its tolerance.
func report(what string, gap, tolerance float64, detail string) error {
	fmt.Printf("  %-12s %.1e  %s\n", what, gap, detail)
	if gap <= tolerance {
		return nil
	}
	return fmt.Errorf("the %s differ by %.1e, want at most %.0e", what, gap, tolerance)
}

// distance returns the L2 norms of got-want and of want.
func distance(got, want tensor.Value) (gap, norm float64) {
	a, ok := got.(*tensor.Tensor)
	b := want.(*tensor.Tensor)
	if !ok || !slices.Equal(a.Dims(), b.Dims()) {
		return math.Inf(1), 0
	}
	others := a.Floats()
	for i, v := range b.Floats() {
		gap, norm = gap+(others[i]-v)*(others[i]-v), norm+v*v
	}
	return math.Sqrt(gap), math.Sqrt(norm)
}

// furthest returns the largest relative distance of any gradient in want from its like in got, and its name. NaN is the largest.
func furthest(got, want tenon.Values) (largest float64, name string) {
	gaps, norms, whole := map[string]float64{}, map[string]float64{}, 0.0
	for weight := range want {
		gaps[weight], norms[weight] = distance(got[weight], want[weight])
		whole = math.Hypot(whole, norms[weight])
	}
	for _, weight := range slices.Sorted(maps.Keys(want)) {
		if gap := gaps[weight] / max(norms[weight], leastNorm*whole); gap >= largest || math.IsNaN(gap) {
			largest, name = gap, weight
		}
	}
	return largest, name
}

func (r *record) checkGradients(ctx context.Context) (err error) {
	want, err := r.tensors("gradients")
	if err != nil {
		return err
	}
	precise, err := r.tensors("precise")
	if err != nil {
		return err
	}
	gradient, err := train.NewGradient(r.source(), r.loss(), slices.Collect(maps.Keys(want)))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gradient.Close()) }()
	_, got, err := gradient.Run(ctx, r.batches[0])
	if err != nil {
		return err
	}
	gap, name := furthest(got, want)
	ours, _ := furthest(got, precise)
	theirs, _ := furthest(want, precise)
	detail := fmt.Sprintf("the worst of %d is %s; from float64, Tenon is %.1e and PyTorch %.1e", len(want), name, ours, theirs)
	return report("gradients", gap, gradientTolerance, detail)
}

// checkTraining compares the losses, and has verify run the model that is saved.
func (r *record) checkTraining(ctx context.Context, steps int, verify *exec.Cmd) (err error) {
	trainer, err := r.trainer()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, trainer.Close()) }()
	var gap, loss float64
	for step, want := range r.losses[:steps] {
		if loss, err = trainer.Step(ctx, r.batches[step%len(r.batches)]); err != nil {
			return err
		}
		gap = max(gap, math.Abs(loss-want)/want)
	}
	detail := fmt.Sprintf("the worst of %d steps, from %.5g to Tenon's %.5g and PyTorch's %.5g", steps, r.losses[0], loss, r.losses[steps-1])
	return errors.Join(report("losses", gap, lossTolerance, detail), r.checkSaved(ctx, trainer, verify))
}

func (r *record) checkSaved(ctx context.Context, trainer *train.Trainer, verify *exec.Cmd) (err error) {
	model, err := trainer.Model()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, model.Close()) }()
	in := maps.Clone(r.batches[0])
	delete(in, "target")
	out, err := model.Run(ctx, in)
	if err != nil {
		return err
	}
	output, err := npy.Encode(out["output"].(*tensor.Tensor))
	if err != nil {
		return err
	}
	err = errors.Join(os.WriteFile(filepath.Join(r.folder, "trained_output.npy"), output, 0o600), trainer.Save(filepath.Join(r.folder, "trained.onnx")))
	if err != nil {
		return err
	}
	text, err := verify.Output()
	if err != nil {
		return fmt.Errorf("checking the saved model: %w", err)
	}
	gap, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	if err != nil {
		return err
	}
	return report("outputs", gap, outputTolerance, "of the saved model in ONNX Runtime; ONNX's checker accepts it")
}
