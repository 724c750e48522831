// Package tenonbeam scores the rows of an Apache Beam collection with an ONNX model, or embeds its texts.
//
//	scored, failed := tenonbeam.Score(s, tenonbeam.Config{Path: "gs://models/ranker.onnx"}, rows)
//
// It is a module of its own, so that only those who use it depend on Beam.
package tenonbeam

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"runtime"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/batch"
)

// Config says what model to run, and how.
type Config struct {
	// Path names the model in any of Beam's file systems whose package the program imports.
	// External data lies beside it.
	Path string
	// BatchSize is the most rows in a run. The default is 32.
	BatchSize int
	// Options is a name given to [RegisterOptions], or empty.
	Options string
}

// Failure is a row that could not be scored.
type Failure struct {
	Inputs tenon.Values
	Reason string
}

// Score runs the model on each element of a PCollection<KV<K, tenon.Values>>. The
// values are inputs as [tenon.Model.Run] takes them, most often with a first dim of 1. The key may
// be anything that Beam can encode, such as the whole record, and need not be unique.
//
// Each element comes out once, with its key and timestamp: in scored as KV<K, tenon.Values> with the
// outputs, or in failed as KV<K, [Failure]>. A model that cannot be opened fails the job.
//
// Elements of one bundle with like dims are run together, if the model is [tenon.Batchable] and
// they are in the global window. Score panics at a bad Config, as Beam's own transforms do.
func Score(s beam.Scope, config Config, rows beam.PCollection) (scored, failed beam.PCollection) {
	filesystem.ValidateScheme(config.Path)
	if _, err := scoreOptions.named(config.Options); err != nil {
		panic(err)
	}
	config.BatchSize = batchSize(config.BatchSize, 32, rows)
	return beam.ParDo2(s.Scope("tenonbeam.Score"), &scoreFn{Config: config, ID: rand.Text()}, rows)
}

// batchSize returns the size that a collection's batches may have.
func batchSize(asked, usual int, of beam.PCollection) int {
	if asked < 0 {
		panic(fmt.Errorf("the batch size is %d, want 1 or more", asked))
	}
	if of.WindowingStrategy().Fn.Kind != window.GlobalWindows {
		return 1 // Beam's Go SDK cannot emit into the window of an earlier element
	}
	return cmp.Or(asked, usual)
}

func init() {
	// Package register would spare Beam some reflection, but takes long to compile.
	beam.RegisterDoFn(reflect.TypeFor[scoreFn]())
}

const namespace = "tenon"

var (
	scoredCount    = beam.NewCounter(namespace, "scored")
	failedCount    = beam.NewCounter(namespace, "failed")
	truncatedCount = beam.NewCounter(namespace, "truncated")
	loadCount      = beam.NewCounter(namespace, "loads")
	batchSizes     = beam.NewDistribution(namespace, "batch_size")
)

// maxWaiting is how many batches' worth of elements may wait, when many kinds of dims keep batches from filling.
const maxWaiting = 16

// scoreFn is the DoFn. Its exported fields travel to the workers.
type scoreFn struct {
	Config Config
	ID     string // of the call to Score, whose copies on a worker share a model

	shared  *shared[scorer]
	groups  map[string]*group // by batch.Kind
	waiting int
}

type group struct {
	keys   []beam.X
	times  []beam.EventTime
	inputs []tenon.Values
	rows   int
}

type (
	emitScored = func(beam.EventTime, beam.X, tenon.Values)
	emitFailed = func(beam.EventTime, beam.X, Failure)
)

func (f *scoreFn) StartBundle(ctx context.Context, _ emitScored, _ emitFailed) (err error) {
	f.groups, f.waiting = map[string]*group{}, 0
	if f.shared == nil {
		f.shared, err = scorers.share(ctx, f.ID, f.Config.Path, f.Config.open)
	}
	return err
}

func (f *scoreFn) ProcessElement(ctx context.Context, at beam.EventTime, key beam.X, in tenon.Values, scored emitScored, failed emitFailed) error {
	kind, rows := batch.Kind(in)
	if !f.shared.model.batchable || rows == 0 || rows >= f.Config.BatchSize {
		return f.run(ctx, &group{keys: []beam.X{key}, times: []beam.EventTime{at}, inputs: []tenon.Values{in}}, scored, failed)
	}
	if g := f.groups[kind]; g != nil && g.rows+rows > f.Config.BatchSize {
		if err := f.flush(ctx, kind, scored, failed); err != nil {
			return err
		}
	}
	g := cmp.Or(f.groups[kind], new(group))
	g.keys, g.times, g.inputs, g.rows = append(g.keys, key), append(g.times, at), append(g.inputs, in), g.rows+rows
	f.groups[kind], f.waiting = g, f.waiting+1
	switch {
	case g.rows == f.Config.BatchSize:
		return f.flush(ctx, kind, scored, failed)
	case f.waiting/maxWaiting >= f.Config.BatchSize:
		return f.FinishBundle(ctx, scored, failed)
	}
	return nil
}

func (f *scoreFn) FinishBundle(ctx context.Context, scored emitScored, failed emitFailed) error {
	for kind := range f.groups {
		if err := f.flush(ctx, kind, scored, failed); err != nil {
			return err
		}
	}
	return nil
}

func (f *scoreFn) flush(ctx context.Context, kind string, scored emitScored, failed emitFailed) error {
	g := f.groups[kind]
	delete(f.groups, kind)
	f.waiting -= len(g.inputs)
	return f.run(ctx, g, scored, failed)
}

func (f *scoreFn) run(ctx context.Context, g *group, scored emitScored, failed emitFailed) error {
	defer runtime.KeepAlive(f.shared)
	results := batch.Run(ctx, f.shared.model.run, g.inputs)
	if ctx.Err() != nil {
		return ctx.Err() // it is no fault of the rows, and the runner will send them again
	}
	batchSizes.Update(ctx, int64(len(results)))
	for i, result := range results {
		if result.Err == nil {
			scoredCount.Inc(ctx, 1)
			scored(g.times[i], g.keys[i], result.Out)
		} else {
			failedCount.Inc(ctx, 1)
			failed(g.times[i], g.keys[i], Failure{g.inputs[i], result.Err.Error()})
		}
	}
	return nil
}
