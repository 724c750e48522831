package tenonbeam

import (
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"runtime"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/embed"
)

// EmbedConfig says what model to embed texts with, and how.
type EmbedConfig struct {
	// Path names a folder in the Hugging Face layout, in any of Beam's file systems whose package the program imports.
	Path string
	// Request chooses a prompt and dimensions.
	Request embed.Request
	// BatchSize is the most texts that the embedder gets at once. The default is 256.
	BatchSize int
	// Options is a name given to [RegisterEmbedOptions], or empty.
	Options string
}

// Embed gives a vector for each element of a PCollection<KV<K, string>>, as [embed.Embedder.Run] does.
//
// Each element comes out once, with its key and timestamp: in embedded as KV<K, [embed.Result]>, or in failed
// as KV<K, [Failure]>, whose one input is "text". A folder that cannot be opened, or a request that its
// model cannot meet, fails the job. Batches and a bad EmbedConfig are treated as by [Score].
func Embed(s beam.Scope, config EmbedConfig, texts beam.PCollection) (embedded, failed beam.PCollection) {
	filesystem.ValidateScheme(config.Path)
	if _, err := embedOptions.named(config.Options); err != nil {
		panic(err)
	}
	config.BatchSize = batchSize(config.BatchSize, 256, texts)
	return beam.ParDo2(s.Scope("tenonbeam.Embed"), &embedFn{Config: config, ID: rand.Text()}, texts)
}

func init() { beam.RegisterDoFn(reflect.TypeFor[embedFn]()) }

var embedders models[*embed.Embedder]

func (c EmbedConfig) open(ctx context.Context) (*embed.Embedder, error) {
	options, err := embedOptions.named(c.Options)
	if err != nil {
		return nil, err
	}
	path := c.Path
	if strings.Contains(path, "://") {
		files, _ := folderOf(ctx, strings.TrimSuffix(path, "/")+"/")
		defer files.forget()
		path, options = ".", append(options, embed.FS(files))
	}
	embedder, err := embed.Open(path, options...)
	if err != nil {
		return nil, err
	}
	if err := embedder.Check(c.Request); err != nil {
		return nil, errors.Join(err, embedder.Close())
	}
	return embedder, nil
}

// embedFn is the DoFn. Its exported fields travel to the workers.
type embedFn struct {
	Config EmbedConfig
	ID     string // of the call to Embed, whose copies on a worker share a model

	shared  *shared[*embed.Embedder]
	waiting []timedText
}

type timedText struct {
	at   beam.EventTime
	key  beam.X
	text string
}

type emitEmbedded = func(beam.EventTime, beam.X, embed.Result)

func (f *embedFn) StartBundle(ctx context.Context, _ emitEmbedded, _ emitFailed) (err error) {
	f.waiting = nil
	if f.shared == nil {
		f.shared, err = embedders.share(ctx, f.ID, f.Config.Path, f.Config.open)
	}
	return err
}

func (f *embedFn) ProcessElement(ctx context.Context, at beam.EventTime, key beam.X, text string, embedded emitEmbedded, failed emitFailed) error {
	f.waiting = append(f.waiting, timedText{at, key, text})
	if len(f.waiting) < f.Config.BatchSize {
		return nil
	}
	return f.FinishBundle(ctx, embedded, failed)
}

func (f *embedFn) FinishBundle(ctx context.Context, embedded emitEmbedded, failed emitFailed) error {
	elements := f.waiting
	if len(elements) == 0 {
		return nil
	}
	f.waiting = nil
	batchSizes.Update(ctx, int64(len(elements)))
	return f.run(ctx, elements, embedded, failed)
}

// run halves a batch that fails, until the texts at fault stand alone.
func (f *embedFn) run(ctx context.Context, elements []timedText, embedded emitEmbedded, failed emitFailed) error {
	defer runtime.KeepAlive(f.shared)
	texts := make([]string, len(elements))
	for i, e := range elements {
		texts[i] = e.text
	}
	results, err := f.shared.model.Run(ctx, texts, f.Config.Request)
	switch {
	case ctx.Err() != nil:
		return ctx.Err() // it is no fault of the texts, and the runner will send them again
	case err == nil:
		for i, e := range elements {
			scoredCount.Inc(ctx, 1)
			if results[i].Truncated() {
				truncatedCount.Inc(ctx, 1)
			}
			embedded(e.at, e.key, results[i])
		}
		return nil
	case len(elements) == 1:
		if ofText, ok := errors.AsType[*embed.TextError](err); ok {
			err = ofText.Err // its index means nothing to the user
		}
		e := elements[0]
		failedCount.Inc(ctx, 1)
		failed(e.at, e.key, Failure{tenon.Values{"text": tensor.Scalar(e.text)}, err.Error()})
		return nil
	}
	half := len(elements) / 2
	if err := f.run(ctx, elements[:half], embedded, failed); err != nil {
		return err
	}
	return f.run(ctx, elements[half:], embedded, failed)
}
