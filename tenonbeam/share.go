package tenonbeam

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"sync"
	"weak"
)

// shared is a model that the copies of a DoFn use. It is closed once none refers to it, so a run must keep it alive.
type shared[Model io.Closer] struct {
	mutex sync.Mutex // held while it opens
	open  bool
	model Model
}

// models has a process's models, by the call to a transform.
// The references are weak because Beam need not call Teardown, and a process may work on many jobs.
type models[Model io.Closer] struct {
	mutex sync.Mutex
	byID  map[string]weak.Pointer[shared[Model]]
}

// share returns the model of a transform, and opens it if need be.
func (m *models[Model]) share(ctx context.Context, id, path string, open func(context.Context) (Model, error)) (*shared[Model], error) {
	s := m.entry(id)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.open {
		return s, nil
	}
	model, err := open(ctx)
	if err != nil {
		return nil, fmt.Errorf("opening the model %s: %w", path, err)
	}
	s.model, s.open = model, true
	runtime.AddCleanup(s, func(model Model) { _ = model.Close() }, model)
	loadCount.Inc(ctx, 1)
	return s, nil
}

func (m *models[Model]) entry(id string) *shared[Model] {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.byID == nil {
		m.byID = map[string]weak.Pointer[shared[Model]]{}
	}
	s := m.byID[id].Value()
	if s == nil {
		s = new(shared[Model])
		m.byID[id] = weak.Make(s)
	}
	return s
}
