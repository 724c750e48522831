package serve

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/hub/layout"
	"github.com/tenon/tenon/serve/internal/repository"
	"github.com/tenon/tenon/serve/internal/triton"
	"github.com/tenon/tenon/text/classify"
	"github.com/tenon/tenon/text/embed"
	"github.com/tenon/tenon/text/generate"
)

// Text says how a folder in the Hugging Face layout is served. What is zero is left to the folder.
type Text struct {
	// Variant picks another of its ONNX files: "q4" is model_q4.onnx.
	Variant string
	// MaxTokens is the length at which texts are truncated, or a generator's context.
	MaxTokens int
	// RefuseLong answers 400 to a text that would be, unless the request sets "truncate".
	RefuseLong bool
	// Pooling and Normalize are as [embed.Pooling] and [embed.Normalize].
	Pooling   string
	Normalize bool
}

// textModel is an embedder, a reranker or a generator.
type textModel struct {
	embedder  *embed.Embedder
	reranker  *classify.Reranker
	generator *generate.Generator
	loaded    time.Time
}

func (t *textModel) maxTokens() int {
	if t.embedder != nil {
		return t.embedder.MaxTokens()
	}
	return t.reranker.MaxTokens()
}

func (s *source) has(name string) bool {
	_, err := fs.Stat(s.judge.FS, name)
	return err == nil
}

// wantsText reports whether the settings make sense only for a text model.
func (s *source) wantsText() bool { return s.Name != "" || s.Version != "" || s.Text != Text{} }

// mayHoldText reports whether the folder is in the Hugging Face layout. It stays so while its files are being replaced.
func (s *source) mayHoldText() bool {
	return s.heldText || s.isFolder && !s.has(triton.ConfigName) && slices.ContainsFunc([]string{"config.json", layout.ModulesFile, layout.GenAIFile}, s.has)
}

// withText marks the text model in a folder's listing, and gives it the folder's name.
func (s *source) withText(listing repository.Listing) (repository.Listing, error) {
	data, _ := fs.ReadFile(s.judge.FS, layout.ModulesFile) // opening the model reports what is wrong with it
	modules, _ := layout.ParseModules(data)
	root := layout.Root(modules)
	file, err := layout.FindModel(s.Path, s.judge.FS, root, s.Text.Variant)
	if s.wantsText() {
		listing.Models = nil
	}
	isRepository := !s.heldText && (len(listing.Models) > 0 || s.listed != nil) // which may have been emptied since
	if isRepository && (err != nil || !s.has(path.Join(root, "tokenizer.json"))) {
		return listing, nil
	}
	if err != nil {
		return listing, err
	}
	s.heldText = true
	m := repository.Model{
		Name:     cmp.Or(s.Name, path.Base(s.location)),
		Versions: []repository.Version{{Name: cmp.Or(s.Version, "1"), Path: file}},
		Text:     &repository.Text{Stamp: s.stamp(layout.Companions(modules))},
	}
	if at := slices.IndexFunc(listing.Models, func(other repository.Model) bool { return slices.Equal(other.Versions, m.Versions) }); at >= 0 {
		m.Text.FileName = listing.Models[at].Name
		listing.Models = slices.Delete(listing.Models, at, at+1)
	}
	if slices.ContainsFunc(listing.Models, func(other repository.Model) bool { return other.Name == m.Name }) {
		m.Name = cmp.Or(m.Text.FileName, m.Name)
	}
	listing.Models = append(listing.Models, m)
	return listing, nil
}

// stamp returns a text that changes when any of these files does.
func (s *source) stamp(names []string) string {
	var stamp strings.Builder
	for _, name := range names {
		if info, err := fs.Stat(s.judge.FS, name); err == nil {
			fmt.Fprintln(&stamp, name, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}

// isDecoder reports whether the folder's model may be one that generates. Some that embed have the same architectures.
func (s *source) isDecoder() bool {
	embeds := s.has(layout.ModulesFile) || s.Text.Pooling != "" || s.Text.Normalize
	return !embeds && (s.has(layout.GenAIFile) || s.hasHead("ForCausalLM") || s.hasHead("LMHeadModel"))
}

// hasHead reports whether the name of the folder's architecture ends so.
func (s *source) hasHead(suffix string) bool {
	var config struct{ Architectures []string }
	data, _ := fs.ReadFile(s.judge.FS, "config.json") // opening the model reports what is wrong with it
	_ = json.Unmarshal(data, &config)
	return slices.ContainsFunc(config.Architectures, func(name string) bool { return strings.HasSuffix(name, suffix) })
}

// openText opens the folder as the kind of model that it is, and returns the network that this runs. Closing that closes both.
func (s *source) openText(options []tenon.Option) (*textModel, *tenon.Model, error) {
	t := &textModel{loaded: time.Now()}
	var err error
	if s.isDecoder() {
		t.generator, err = generate.Open(s.Path, generate.FS(s.FS), generate.Variant(s.Text.Variant),
			generate.ContextLength(s.Text.MaxTokens), generate.ModelOptions(options...))
		if err == nil {
			return t, t.generator.Model(), nil
		}
		if !errors.Is(err, generate.ErrNoLogits) {
			return nil, nil, err
		}
	}
	if s.hasHead("ForSequenceClassification") {
		t.reranker, err = classify.OpenReranker(s.Path, classify.FS(s.FS), classify.Variant(s.Text.Variant),
			classify.MaxTokens(s.Text.MaxTokens), classify.Concurrency(s.Concurrency), classify.ModelOptions(options...))
		if err != nil {
			return nil, nil, err
		}
		return t, t.reranker.Model(), nil
	}
	settings := []embed.Option{
		embed.FS(s.FS), embed.Variant(s.Text.Variant), embed.MaxTokens(s.Text.MaxTokens),
		embed.Pooling(s.Text.Pooling), embed.Concurrency(s.Concurrency), embed.ModelOptions(options...),
	}
	if s.Text.Normalize {
		settings = append(settings, embed.Normalize())
	}
	t.embedder, err = embed.Open(s.Path, settings...)
	if err != nil {
		return nil, nil, err
	}
	return t, t.embedder.Model(), nil
}

// openInstance opens a version. A file that would be served without its folder is so, as tensors
// alone, if the folder is not understood; but a model that has taken texts never stops doing so.
func (v *version) openInstance(to target) (*instance, error) {
	openFile := func(options ...tenon.Option) (*tenon.Model, error) { return v.source.open(to.file, options...) }
	if to.text == nil {
		return v.newInstance(openFile, to.config)
	}
	var text *textModel
	next, textErr := v.newInstance(func(options ...tenon.Option) (m *tenon.Model, err error) {
		text, m, err = v.source.openText(options)
		return m, err
	}, to.config)
	if textErr == nil {
		next.text = text
		if text.embedder != nil && text.embedder.AssumesMean() {
			v.log.Warn("the folder has no modules.json, so tokens are averaged; set the pooling if the model's card says otherwise")
		}
		return next, nil
	}
	served := v.endpoint.newest.Load()
	if to.text.FileName == "" || served != nil && served.text != nil {
		return nil, textErr
	}
	next, err := v.newInstance(openFile, to.config)
	if err != nil {
		return nil, err
	}
	next.noText = textErr
	v.log.Warn("the model takes tensors, but no texts", "reason", textErr)
	return next, nil
}
