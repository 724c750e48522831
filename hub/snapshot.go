package hub

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/tenon/tenon/hub/internal/external"
	"github.com/tenon/tenon/hub/layout"
)

// snapshot is the folder of one commit.
type snapshot struct {
	*getter
	commit string
	tree   tree
}

// fill gets the files that are needed, some of which say which others are.
func (s *snapshot) fill(ctx context.Context) error {
	names := s.files
	if names == nil {
		var err error
		names, err = s.modelFiles(ctx)
		if err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := s.need(ctx, name); err != nil {
			return err
		}
		if path.Ext(name) == ".onnx" {
			if err := s.needData(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *snapshot) modelFiles(ctx context.Context) ([]string, error) {
	modules, err := s.modules(ctx)
	if err != nil {
		return nil, err
	}
	model, err := layout.ModelFile(s.name, slices.Collect(maps.Keys(s.tree)), layout.Root(modules), s.variant)
	if err != nil && s.unreachable != nil && s.cache.readTree(s.commit) == nil {
		return nil, s.notCached("the ONNX file") // the Hub may well have it
	}
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(layout.Companions(modules), func(name string) bool { return !s.tree.has(name) })
	return append(names, model), nil
}

func (s *snapshot) modules(ctx context.Context) ([]layout.Module, error) {
	if !s.tree.has(layout.ModulesFile) {
		return nil, nil
	}
	if err := s.need(ctx, layout.ModulesFile); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(s.cache.snapshot(s.commit, layout.ModulesFile))
	if err != nil {
		return nil, err
	}
	return layout.ParseModules(data)
}

// needData gets a model's external data. Exporters name that freely, so only the model can say which files it is.
func (s *snapshot) needData(ctx context.Context, model string) error {
	file, err := os.Open(s.cache.snapshot(s.commit, model))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	locations, err := external.Locations(file, info.Size())
	if err != nil {
		return fmt.Errorf("%s: %w", model, err)
	}
	for _, location := range locations {
		name := path.Clean(strings.ReplaceAll(location, `\`, "/"))
		if !layout.IsLocal(name) {
			return fmt.Errorf("%s has data at %q, want a path inside its folder", model, location)
		}
		if err := s.need(ctx, path.Join(path.Dir(model), name)); err != nil {
			return err
		}
	}
	return nil
}

// need puts a file in the snapshot, unless it is there.
func (s *snapshot) need(ctx context.Context, name string) error {
	if !layout.IsLocal(name) {
		return fmt.Errorf("a file is named %q, want a path inside the repository", name)
	}
	e, listed := s.tree[name]
	link := s.cache.snapshot(s.commit, name)
	switch {
	case listed && hasSize(link, e.Size):
		return nil
	case s.unreachable != nil:
		return s.notCached(name)
	case !listed:
		return fmt.Errorf("%s is %w in commit %s", name, ErrNotFound, s.commit)
	case !e.hasHash():
		return fmt.Errorf("the hash of %s is %.70q, want one in hexadecimal; if the model is gated, set HF_TOKEN to a token that may read it", name, e.blobName())
	}
	if err := s.fetch(ctx, name, e); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (s *snapshot) fetch(ctx context.Context, name string, e entry) error {
	lock, err := s.cache.lock(ctx, e)
	if err != nil {
		return err
	}
	defer lock.Close()
	link, blob := s.cache.snapshot(s.commit, name), s.cache.blob(e)
	if hasSize(link, e.Size) { // another process held the lock
		return nil
	}
	if !hasSize(blob, e.Size) {
		if err := s.download(ctx, name, e, blob); err != nil {
			return err
		}
	}
	return linkBlob(blob, link)
}
