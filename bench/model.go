package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/quantize"
	"github.com/tenon/tenon/tensor"
)

// Model is a model to measure.
type Model struct {
	Path string
	// Others are further files that take the same inputs, such as quantised copies.
	Others []string
	// Inputs returns what to feed the model, given what it takes.
	Inputs func([]tenon.Port) (tenon.Values, error)
	// Steps asks for a row for each step of the main graph, after the row of the whole.
	// Each step on a device is then waited for, which slows the whole.
	Steps bool
}

// modelTimes is what the runs of one variant of a model took.
type modelTimes struct {
	whole, casts []time.Duration
	steps        [][]time.Duration
}

// Measure times the model on each backend, with its weights stored in each dtype: see [tenon.StoreWeights].
// With int8 or int4 it is quantised, without calibration: see [quantize.Options].
func (m Model) Measure(ctx context.Context, options Options) (*Report, error) {
	options, _, err := options.settled()
	if err != nil {
		return nil, err
	}
	var variants []*Variant
	var reference []float64
	var skipped []string
	for _, file := range m.files(options.DTypes) {
		err := file.quantize(ctx, options)
		if errors.Is(err, quantize.ErrNoLayers) {
			skipped = append(skipped, fmt.Sprintf("%s: %v", file.name(), err))
			continue
		}
		if err != nil {
			closeAll(variants)
			return nil, err
		}
		for _, backend := range options.Backends {
			v, result, err := m.prepare(ctx, file, backend, options)
			if err != nil {
				closeAll(variants)
				return nil, err
			}
			if v.row.Steps[backend] == 0 && v.row.Steps != nil {
				v.Close()
				skipped = append(skipped, fmt.Sprintf("%s in %v on %s: the backend runs none of its steps (%s)", v.row.Case, v.row.DType, backend, v.row.stepsText()))
				continue
			}
			if variants == nil {
				reference = result
			}
			v.row.Error = relativeError(result, reference)
			variants = append(variants, v)
		}
	}
	if variants == nil {
		return nil, nothingMeasured(skipped)
	}
	times := make([]modelTimes, len(variants))
	err = interleave(ctx, variants, options.Time, func(round int) { options.Progress(round, rounds) },
		func(at int, whole time.Duration) { times[at].record(whole, variants[at].events) })
	if err != nil {
		return nil, err
	}
	report := newReport(options.Threads, "the first row's result")
	report.Skipped = skipped
	for at, v := range variants {
		v.row.Casts = quantile(times[at].casts, 2)
		report.add(v.row, times[at].whole)
	}
	for at := 0; m.Steps && at < len(variants); at++ {
		for step, e := range mainSteps(variants[at].events) {
			report.add(Row{
				Case: fmt.Sprintf("%s %s %s", e.Node, e.Operator, shapesOf(e)), DType: variants[at].row.DType,
				Backend: e.Backend, Operator: e.Operator, Kernel: e.Kernel, Default: true, Native: !e.Fallback,
				Operations: e.Operations, Bytes: e.Bytes, onDevice: options.hasDevice(e.Backend),
			}, times[at].steps[step])
		}
	}
	return report, nil
}

func mainSteps(events []tenon.Event) []tenon.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e tenon.Event) bool { return e.Depth > 0 })
}

func (t *modelTimes) record(whole time.Duration, events []tenon.Event) {
	var casts time.Duration
	for _, e := range events {
		if e.Fallback {
			casts += e.Duration
		}
	}
	t.whole, t.casts = append(t.whole, whole), append(t.casts, casts)
	for step, e := range mainSteps(events) {
		if step == len(t.steps) {
			t.steps = append(t.steps, nil)
		}
		t.steps[step] = append(t.steps[step], e.Duration)
	}
}

// prepare opens the model and runs it once, and returns the elements of its outputs.
func (m Model) prepare(ctx context.Context, file modelFile, backend string, options Options) (*Variant, []float64, error) {
	v := &Variant{row: Row{Case: file.name(), DType: file.dtype.String(), Backend: backend, Default: true, Native: true, onDevice: options.hasDevice(backend)}}
	if len(m.Others) > 0 && file.dtype == tensor.Float32 {
		v.row.DType = "file's"
	}
	open := func(observe func(tenon.Event)) (*tenon.Model, error) {
		return file.open(tenon.With(options.Extensions...), tenon.Backends(backend), tenon.Threads(options.Threads),
			tenon.Precision(options.Precision), tenon.Observe(observe))
	}
	model, err := open(v.observe)
	if err != nil {
		return nil, nil, err
	}
	in, err := m.Inputs(model.Inputs())
	out := tenon.Values{}
	v.run, v.close = func(ctx context.Context) error { return model.RunInto(ctx, in, out) }, func() { _ = model.Close() }
	if err == nil {
		err = v.Run(ctx)
	}
	if err != nil {
		v.Close()
		return nil, nil, err
	}
	for _, e := range v.events {
		v.row.count(e)
		v.row.Operations, v.row.Bytes, v.row.Native = v.row.Operations+e.Operations, v.row.Bytes+e.Bytes, v.row.Native && !e.Fallback
	}
	var result []float64
	for _, port := range model.Outputs() {
		if t, ok := out[port.Name].(*tensor.Tensor); ok {
			result = append(result, t.Floats()...)
		}
	}
	if !v.row.onDevice || m.Steps {
		return v, result, nil
	}
	// An observed run waits for each step on a device, and replays nothing. So the runs
	// that are timed are plain ones, and the times of casts are those of one warm run.
	err = v.Run(ctx)
	v.Close()
	if err == nil {
		model, err = open(nil)
	}
	warm := v.events
	v.run = func(ctx context.Context) error {
		v.events = warm
		return model.RunInto(ctx, in, out)
	}
	return v, result, err
}
