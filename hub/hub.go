// Package hub gets a model from the Hugging Face Hub, into the cache that Python's huggingface_hub uses.
//
//	folder, err := hub.Get(ctx, "sentence-transformers/all-MiniLM-L6-v2")
//	embedder, err := embed.Open(folder)
//
// It fetches only what Tenon reads: one ONNX file with its external data, the tokenizer and the settings.
// Each file is checked against its hash, a broken download is resumed, and processes may share a cache.
//
// HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE mean what they mean in Python, and an
// [Option] overrides them. No other package of Tenon opens a connection.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tenon/tenon/hub/layout"
)

var (
	// ErrNotFound says that there is no such model, revision or file. The Hub says so of a private model too.
	ErrNotFound = errors.New("not found")
	// ErrDenied says that the token is missing, wrong, or not allowed a gated model.
	ErrDenied = errors.New("access is denied")
	// ErrNotCached says that the cache lacks something, and the Hub may not be asked or does not answer.
	ErrNotCached = errors.New("not in the cache")
)

var (
	namePattern   = regexp.MustCompile(`^(\w([\w.-]{0,94}\w)?/)?\w([\w.-]{0,94}\w)?$`)
	commitPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// Get returns the folder of a model, after downloading what the cache lacks of it. The name is OWNER/NAME,
// or OWNER/NAME@REVISION for a branch, a tag or a commit's whole hash; the default is main.
//
// A commit that is in the cache needs no network. For a branch or a tag Get asks which commit it is now,
// and if the Hub does not answer takes the one that it got last.
func Get(ctx context.Context, name string, options ...Option) (folder string, err error) {
	g, err := newGetter(name, options)
	if err == nil {
		folder, err = g.run(ctx)
	}
	if _, named := errors.AsType[layout.NoModelError](err); err != nil && !named {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return folder, err
}

// getter is one call of [Get].
type getter struct {
	settings
	name, revision string
	cache          repoCache
	hub            *url.URL // the endpoint
	unreachable    error    // why the Hub is not asked, or nil
	commit         string   // that the revision stands for
	tree           tree     // its files
}

func newGetter(reference string, options []Option) (*getter, error) {
	name, revision, pinned := strings.Cut(reference, "@")
	if !namePattern.MatchString(name) || strings.Contains(name, "--") || strings.Contains(name, "..") {
		return nil, errors.New("this is no model's name, want OWNER/NAME or OWNER/NAME@REVISION")
	}
	if pinned && (revision == "." || !layout.IsLocal(revision)) {
		return nil, fmt.Errorf("the revision is %q, want a branch, a tag or a commit", revision)
	}
	g := &getter{settings: fromEnvironment(), name: name, revision: cmp.Or(revision, "main")}
	for _, option := range options {
		option(&g.settings)
	}
	if g.cacheFolder == "" {
		return nil, errors.New("there is no home folder for the cache; set HF_HOME")
	}
	root, err := filepath.Abs(g.cacheFolder)
	if err != nil {
		return nil, err
	}
	g.cache = repoCache{root: root, repo: "models--" + strings.ReplaceAll(name, "/", "--")}
	if g.offline {
		g.unreachable = errors.New("offline mode is on")
	}
	g.token = strings.TrimSpace(g.token)
	g.hub, err = url.Parse(strings.TrimRight(g.endpoint, "/"))
	if err != nil || g.hub.Host == "" || g.hub.Scheme != "http" && g.hub.Scheme != "https" {
		return nil, fmt.Errorf("the endpoint is %q, want a URL that starts with https:// or http://", g.endpoint)
	}
	return g, nil
}

func (g *getter) run(ctx context.Context) (string, error) {
	for _, step := range []func(context.Context) error{g.resolve, g.list, g.fill} {
		if err := step(ctx); err != nil {
			return "", err
		}
	}
	// The ref moves last, so that an update that is broken off leaves the old commit in use.
	if g.commit != g.revision && g.unreachable == nil {
		if err := g.cache.writeRef(g.revision, g.commit); err != nil {
			return "", err
		}
	}
	return g.cache.snapshot(g.commit, "."), nil
}

// resolve finds the commit.
func (g *getter) resolve(ctx context.Context) error {
	if commitPattern.MatchString(g.revision) {
		g.commit = g.revision
		return nil
	}
	ask := func() (err error) {
		g.commit, err = g.askCommit(ctx)
		return err
	}
	cached := g.cache.readRef(g.revision)
	switch {
	case cached == "" && g.offline:
		return g.notCached("revision " + g.revision)
	case cached == "":
		return g.retry(ctx, ask)
	case !g.offline:
		err := ask()
		if !isTransient(ctx, err) {
			return err
		}
		g.unreachable = err
	}
	g.commit = cached
	return nil
}

// list finds the commit's files. With no Hub and no stored list, they are those that the cache has.
func (g *getter) list(ctx context.Context) error {
	g.tree = g.cache.readTree(g.commit)
	if g.tree != nil {
		return nil
	}
	if g.unreachable == nil {
		err := g.retry(ctx, func() (err error) {
			g.tree, err = g.askTree(ctx)
			return err
		})
		if err == nil && g.tree.hasHashes() {
			_ = g.cache.writeTree(g.commit, g.tree) // a cache that is read-only may still hold the model
		}
		if !isTransient(ctx, err) {
			return err
		}
		g.unreachable = err
	}
	g.tree = g.cache.present(g.commit)
	if len(g.tree) == 0 {
		return g.notCached("commit " + g.commit)
	}
	return nil
}

func (g *getter) notCached(what string) error {
	return fmt.Errorf("%s is %w at %s, and %w", what, ErrNotCached, g.cache.root, g.unreachable)
}
