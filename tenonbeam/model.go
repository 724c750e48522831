package tenonbeam

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/batch"
)

var registered sync.Map // []tenon.Option by name

// RegisterOptions names options for [Config]. Options cannot be sent to a worker,
// so call it from an init function, which each worker runs too. It panics if the name is empty or taken.
func RegisterOptions(name string, options ...tenon.Option) {
	if name == "" {
		panic("the name of the options is empty")
	}
	if _, taken := registered.LoadOrStore(name, slices.Clone(options)); taken {
		panic(fmt.Sprintf("the options %q are registered twice", name))
	}
}

func optionsNamed(name string) ([]tenon.Option, error) {
	if options, ok := registered.Load(name); ok {
		return options.([]tenon.Option), nil
	}
	if name != "" {
		return nil, fmt.Errorf("no options are named %q; call RegisterOptions from an init function", name)
	}
	return nil, nil
}

// loaded is a model that the copies of a DoFn share.
type loaded struct {
	mutex     sync.Mutex // held while it opens
	model     *tenon.Model
	batchable bool
}

// The references are weak because Beam need not call Teardown, and a process may work on many jobs.
var (
	sharedMutex sync.Mutex
	shared      = map[string]weak.Pointer[loaded]{}
)

// share returns this process's model for a call to Score, and opens it if need be.
func share(ctx context.Context, id string, config Config) (*loaded, error) {
	sharedMutex.Lock()
	l := shared[id].Value()
	if l == nil {
		l = new(loaded)
		shared[id] = weak.Make(l)
	}
	sharedMutex.Unlock()

	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.model == nil {
		if err := l.open(ctx, config); err != nil {
			return nil, fmt.Errorf("opening the model %s: %w", config.Path, err)
		}
		runtime.AddCleanup(l, func(m *tenon.Model) { _ = m.Close() }, l.model)
		loadCount.Inc(ctx, 1)
	}
	return l, nil
}

func (l *loaded) open(ctx context.Context, config Config) error {
	options, err := optionsNamed(config.Options)
	if err != nil {
		return err
	}
	files, name := folderOf(ctx, config.Path)
	defer files.forget()
	open := func(options ...tenon.Option) (*tenon.Model, error) { return tenon.OpenFS(files, name, options...) }
	if config.BatchSize == 1 {
		l.model, err = open(options...)
		return err
	}
	var alone error
	l.model, alone, err = batch.Open(open, options)
	if err == nil && alone != nil {
		log.Warnf(ctx, "each row will be scored alone: %v", alone)
	}
	l.batchable = alone == nil
	return err
}

func (l *loaded) run(ctx context.Context, in tenon.Values) (tenon.Values, error) {
	defer runtime.KeepAlive(l)
	for name, value := range in {
		if f, ok := value.(fault); ok {
			return nil, fmt.Errorf("input %q: %s", name, f.reason)
		}
	}
	return l.model.Run(ctx, in)
}
