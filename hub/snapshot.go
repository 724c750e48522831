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

// fill gets the files that are needed, some of which say which others are.
func (g *getter) fill(ctx context.Context) error {
	names := g.files
	if names == nil {
		var err error
		names, err = g.modelFiles(ctx)
		if err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := g.need(ctx, name); err != nil {
			return err
		}
		if path.Ext(name) == ".onnx" {
			if err := g.needData(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *getter) modelFiles(ctx context.Context) ([]string, error) {
	var modules []layout.Module
	data, err := g.read(ctx, layout.ModulesFile)
	if data != nil {
		modules, err = layout.ParseModules(data)
	}
	if err != nil {
		return nil, err
	}
	networks, err := g.networks(ctx, layout.Root(modules))
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(layout.Companions(modules), func(name string) bool { return !g.tree.has(name) })
	return append(names, networks...), nil
}

// networks returns the model's ONNX file, and that of the model that embeds its tokens, if it has one.
func (g *getter) networks(ctx context.Context, root string) ([]string, error) {
	data, err := g.read(ctx, path.Join(root, layout.GenAIFile))
	if err != nil {
		return nil, err
	}
	model, embedder := layout.GenAIModels(data, root)
	if !g.tree.has(model) || g.variant != "" {
		model, err = layout.ModelFile(g.name, slices.Collect(maps.Keys(g.tree)), root, g.variant)
	}
	if err != nil && g.unreachable != nil && g.cache.readTree(g.commit) == nil {
		return nil, g.notCached("the ONNX file") // the Hub may well have it
	}
	embedders := []string{embedder}
	for _, name := range layout.EmbedderFiles(g.variant) {
		embedders = append(embedders, path.Join(path.Dir(model), name))
	}
	if at := slices.IndexFunc(embedders, g.tree.has); at >= 0 {
		return []string{model, embedders[at]}, err
	}
	return []string{model}, err
}

// read returns a file's contents, or nil if the commit lacks it.
func (g *getter) read(ctx context.Context, name string) ([]byte, error) {
	if !g.tree.has(name) {
		return nil, nil
	}
	if err := g.need(ctx, name); err != nil {
		return nil, err
	}
	return os.ReadFile(g.cache.snapshot(g.commit, name))
}

// needData gets a model's external data. Exporters name that freely, so only the model can say which files it is.
func (g *getter) needData(ctx context.Context, model string) error {
	file, err := os.Open(g.cache.snapshot(g.commit, model))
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
		if err := g.need(ctx, path.Join(path.Dir(model), name)); err != nil {
			return err
		}
	}
	return nil
}

// need puts a file in the snapshot, unless it is there.
func (g *getter) need(ctx context.Context, name string) error {
	if !layout.IsLocal(name) {
		return fmt.Errorf("a file is named %q, want a path inside the repository", name)
	}
	e, listed := g.tree[name]
	link := g.cache.snapshot(g.commit, name)
	switch {
	case listed && hasSize(link, e.Size):
		return nil
	case g.unreachable != nil:
		return g.notCached(name)
	case !listed:
		return fmt.Errorf("%s is %w in commit %s", name, ErrNotFound, g.commit)
	case !e.hasHash():
		return fmt.Errorf("the hash of %s is %.70q, want one in hexadecimal; if the model is gated, set HF_TOKEN to a token that may read it", name, e.blobName())
	}
	if err := g.fetch(ctx, name, e); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (g *getter) fetch(ctx context.Context, name string, e entry) error {
	lock, err := g.cache.lock(ctx, e)
	if err != nil {
		return err
	}
	defer lock.Close()
	link, blob := g.cache.snapshot(g.commit, name), g.cache.blob(e)
	if hasSize(link, e.Size) { // another process held the lock
		return nil
	}
	if !hasSize(blob, e.Size) {
		if err := g.download(ctx, name, e, blob); err != nil {
			return err
		}
	}
	return linkBlob(blob, link)
}
