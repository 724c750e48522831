package command

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/pool/clock"
	"github.com/tenon/tenon/quantize"
	"github.com/tenon/tenon/tensor"
)

// quantizeReport has each figure for the original, and then for the quantised model.
type quantizeReport struct {
	layers    []quantize.Layer
	sizes     [2]int64
	times     [2]time.Duration // of a run on the first sample
	samples   int
	generated bool
	// worst is the output with the largest error, among so many.
	worst    string
	distance float64
	outputs  int
}

// sizeOf counts a model's file and its external data.
func sizeOf(model *tenon.Model) (size int64) {
	files := model.Files()
	for location, file := range files {
		if location == "" || !os.SameFile(file, files[""]) {
			size += file.Size()
		}
	}
	return size
}

func (r *quantizeReport) measure(ctx context.Context, models [2]*tenon.Model, samples []tenon.Values) error {
	r.samples = len(samples)
	if r.samples == 0 {
		return nil
	}
	want, err := quantize.Outputs(ctx, models[0], samples)
	if err != nil {
		return err
	}
	got, err := quantize.Outputs(ctx, models[1], samples)
	if err != nil {
		return fmt.Errorf("running the quantised model: %w", err)
	}
	r.outputs = len(want)
	for i, port := range models[0].Outputs() {
		if distance := quantize.Distance(got[i], want[i]); i == 0 || distance > r.distance {
			r.worst, r.distance = port.Name, distance
		}
	}
	return r.time(ctx, models, samples[0])
}

// time lets the models take turns, so that noise falls on both alike, and keeps each one's median.
func (r *quantizeReport) time(ctx context.Context, models [2]*tenon.Model, sample tenon.Values) error {
	const turns, turn = 3, 40 * time.Millisecond
	var times [2][]time.Duration
	outs := [2]tenon.Values{{}, {}}
	for i := range 2 * turns {
		side, begin := i%2, clock.Now()
		for run := 0; run < 2 || clock.Since(begin) < turn; run++ {
			start := clock.Now()
			if err := models[side].RunInto(ctx, sample, outs[side]); err != nil {
				return err
			}
			if run > 0 { // the first warms the caches
				times[side] = append(times[side], clock.Since(start))
			}
		}
	}
	for side, list := range times {
		slices.Sort(list)
		r.times[side] = list[len(list)/2]
	}
	return nil
}

func (r *quantizeReport) print(w io.Writer, names [2]string) error {
	rows := [][]string{
		{"", names[0], names[1], "ratio"},
		{"size", metric(float64(r.sizes[0]), "B"), metric(float64(r.sizes[1]), "B"), fmt.Sprintf("%.2f", float64(r.sizes[1])/float64(r.sizes[0]))},
	}
	if r.samples > 0 {
		rows = append(rows,
			[]string{"time", duration(r.times[0]), duration(r.times[1]), fmt.Sprintf("%.2f", float64(r.times[1])/float64(max(r.times[0], 1)))},
			[]string{"error", "-", fmt.Sprintf("%.3g", r.distance), "-"})
	}
	if err := printColumns(w, rows); err != nil {
		return err
	}
	fmt.Fprintf(w, "\nlayers: %s\n", r.layerCounts())
	for _, l := range r.layers {
		if l.Widened {
			fmt.Fprintf(w, "kept in %v for --max-error: %q\n", l.DType, l.Node)
		}
	}
	if r.samples == 0 {
		return nil
	}
	inputs, which := fmt.Sprint(r.samples, " samples"), ""
	switch {
	case r.generated:
		inputs = "generated inputs, so give typical ones before you trust it"
	case r.samples == 1:
		inputs = "1 sample"
	}
	if r.outputs > 1 {
		which = fmt.Sprintf(", the worst of %d outputs,", r.outputs)
	}
	_, err := fmt.Fprintf(w, "The error is the relative L2 distance of %q%s on %s.\n", r.worst, which, inputs)
	return err
}

// layerCounts gives text such as "36 in int8 (10.6 M weights), 1 in float32 (768 weights)".
func (r *quantizeReport) layerCounts() string {
	var parts []string
	for _, dtype := range []tensor.DType{tensor.Int4, tensor.Int8, tensor.BFloat16, tensor.Float16, tensor.Float32} {
		var count, weights int
		for _, l := range r.layers {
			if l.DType == dtype {
				count, weights = count+1, weights+l.Weights
			}
		}
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d in %v (%s weights)", count, dtype, metric(float64(weights), "")))
		}
	}
	return strings.Join(parts, ", ")
}
