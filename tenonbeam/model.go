package tenonbeam

import (
	"context"
	"fmt"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/batch"
)

// scorer is the model of a call to Score.
type scorer struct {
	*tenon.Model
	batchable bool
}

var scorers models[scorer]

func (c Config) open(ctx context.Context) (scorer, error) {
	options, err := scoreOptions.named(c.Options)
	if err != nil {
		return scorer{}, err
	}
	files, name := folderOf(ctx, c.Path)
	defer files.forget()
	open := func(options ...tenon.Option) (*tenon.Model, error) { return tenon.OpenFS(files, name, options...) }
	if c.BatchSize == 1 {
		model, err := open(options...)
		return scorer{Model: model}, err
	}
	model, alone, err := batch.Open(open, options)
	if err == nil && alone != nil {
		log.Warnf(ctx, "each row will be scored alone: %v", alone)
	}
	return scorer{Model: model, batchable: alone == nil}, err
}

func (s scorer) run(ctx context.Context, in tenon.Values) (tenon.Values, error) {
	for name, value := range in {
		if f, ok := value.(fault); ok {
			return nil, fmt.Errorf("input %q: %s", name, f.reason)
		}
	}
	return s.Run(ctx, in)
}
