package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/codec"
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
	fmt.Printf("  %-18s %.1e  %s\n", what, gap, detail)
	if gap <= tolerance {
		return nil
	}
	return fmt.Errorf("the %s differ by %.1e, want at most %.1e", what, gap, tolerance)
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

// difference has relative L2 distances between two sets of gradients.
type difference struct {
	whole, worst float64
	name         string // of the worst
}

func differ(got, want tenon.Values) (d difference) {
	gaps, norms, whole := map[string]float64{}, map[string]float64{}, 0.0
	for name := range want {
		gaps[name], norms[name] = distance(got[name], want[name])
		whole = math.Hypot(whole, norms[name])
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		d.whole = math.Hypot(d.whole, gaps[name]/whole)
		if gap := gaps[name] / max(norms[name], leastNorm*whole); gap >= d.worst || math.IsNaN(gap) {
			d.worst, d.name = gap, name
		}
	}
	return d
}

// gradients returns Tenon's and PyTorch's.
func (r *record) gradients(ctx context.Context, dtype tensor.DType) (got, want tenon.Values, err error) {
	want, err = r.tensors(dtype.String() + "_gradients")
	if err != nil {
		return nil, nil, err
	}
	batch, err := r.tensors(dtype.String() + "_batch")
	if err != nil {
		return nil, nil, err
	}
	gradient, err := train.NewGradient(r.source(dtype), r.loss(), slices.Collect(maps.Keys(want)))
	if err != nil {
		return nil, nil, err
	}
	_, got, err = gradient.Run(ctx, batch)
	return got, want, errors.Join(err, gradient.Close())
}

func (r *record) checkGradients(ctx context.Context) error {
	precise, exact, err := r.gradients(ctx, tensor.Float64)
	if err != nil {
		return err
	}
	got, want, err := r.gradients(ctx, tensor.Float32)
	if err != nil {
		return err
	}
	double, single, own := differ(precise, exact), differ(got, want), differ(want, exact)
	detail := fmt.Sprintf("at %s, and %.1e over all; PyTorch's float32 is %.1e and %.1e from its float64", single.name, single.whole, own.worst, own.whole)
	return errors.Join(
		report("float64 gradients", double.worst, gradientTolerance, fmt.Sprintf("at %s, the worst of %d", double.name, len(exact))),
		report("float32 gradients", single.worst, gradientTolerance, detail),
	)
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
		loss, err = trainer.Step(ctx, r.batches[step%len(r.batches)])
		if err != nil {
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
	err = errors.Join(codec.Write(filepath.Join(r.folder, "trained_output.npy"), "output", out["output"]), trainer.Save(filepath.Join(r.folder, "trained.onnx")))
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
