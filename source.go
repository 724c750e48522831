package tenon

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/scheduler"
)

// source compiles further plans of a model, as it was when it was opened.
type source struct {
	open    func(options []Option) (*Model, error)
	options []Option
	first   *scheduler.Plan
	busy    chan struct{} // a compilation holds a whole copy of the model, so they take turns
}

// keepSource gives m, which was opened with these options, the means to open it again.
func (m *Model) keepSource(open func([]Option) (*Model, error), options []Option) {
	m.source = &source{open: open, options: slices.Clone(options), first: m.plan, busy: make(chan struct{}, 1)}
	if m.plan.Trusts() != 0 {
		m.fallbacks = &fallbacks{source: m.source}
	}
}

func (s *source) compile(ctx context.Context, change Option) (plan *scheduler.Plan, err error) {
	select {
	case s.busy <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { <-s.busy }()
	defer catch(&err)
	follow := func(settings *settings) { settings.scheduling.First = s.first }
	m, err := s.open(append(slices.Clip(s.options), OpenContext(ctx), follow, change))
	if err != nil {
		return nil, err
	}
	return m.plan, nil
}

// keptFiles is a model's files as they were when it was opened. One that has no snapshot is read again.
type keptFiles struct {
	model    *memory.Snapshot
	external map[string]*memory.Snapshot // by location
	origin   *files                      // nil for a model from bytes
}

// keepFiles takes snapshots, unless they would be large, only Eval would need them, and the files can be read again.
func keepFiles(plan *scheduler.Plan, lent *memory.Mappings, model []byte, external map[string][]byte, origin *files) keptFiles {
	const smallBytes, smallShare = 256 << 10, 64
	size, held := int64(len(model)), lent.Uncopied(model)
	for _, contents := range external {
		size += int64(len(contents))
		held += lent.Uncopied(contents)
	}
	kept := keptFiles{origin: origin}
	if held > max(smallBytes, size/smallShare) && plan.Trusts() == 0 && origin != nil && origin.canReadAgain() {
		return kept
	}
	kept.model, kept.external = lent.Snapshot(model), map[string]*memory.Snapshot{}
	for location, contents := range external {
		kept.external[location] = lent.Snapshot(contents)
	}
	plan.CountWeights(held)
	return kept
}

func (k keptFiles) open(options []Option) (*Model, error) {
	store := new(memory.Store) // an idle process would not collect it for minutes
	defer store.Free()
	return borrowing(func(lent *memory.Mappings) (*Model, error) {
		restore := func(s *memory.Snapshot) ([]byte, error) {
			data, err := s.Bytes(store.Allocate)
			lent.Add(data)
			return data, err
		}
		var data []byte
		var err error
		if k.model != nil {
			data, err = restore(k.model)
		} else {
			data, err = k.origin.readModel(lent, k.origin.unchanged)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the model again: %w", err)
		}
		return compileBytes(data, lent, func(location string) ([]byte, error) {
			if snapshot := k.external[location]; snapshot != nil {
				return restore(snapshot)
			}
			return k.readExternal(lent, location)
		}, options)
	})
}

// readExternal reads a file that has no snapshot, and that the first plan may not even have needed.
func (k keptFiles) readExternal(lent *memory.Mappings, location string) ([]byte, error) {
	if k.origin == nil {
		return nil, errors.New("the model was not opened from a folder")
	}
	if k.model != nil { // the folder may hold another model by now
		if _, err := k.origin.readModel(lent, k.origin.unchanged); err != nil {
			return nil, err
		}
	}
	return k.origin.readExternal(lent, location, k.origin.unchanged)
}
