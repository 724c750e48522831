// Package generate continues texts and conversations with a decoder in the Hugging Face layout, as optimum,
// transformers.js and onnxruntime-genai export it.
//
//	g, err := generate.Open("Qwen3-0.6B")
//	prompt, err := g.EncodeChat(ctx, []chat.Message{{Role: "user", Content: "Why is the sky blue?"}}, nil)
//	for token, err := range g.Stream(ctx, prompt, g.Defaults()) {
//		fmt.Print(token.Text)
//	}
//
// The KV caches of the latest answers are kept, so the next turn of a chat, or another prompt that starts
// the same way, computes only what is new. Answers that are in progress at once share each pass over the weights.
package generate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/text/chat"
	"github.com/tenon/tenon/text/internal/folder"
	"github.com/tenon/tenon/text/tokenizer"
)

// ErrNoLogits is the error of a folder whose network is for another task.
var ErrNoLogits = errors.New(`there is no output "logits"; the model may be for another task`)

// Generator is an open decoder. It is safe for concurrent use.
type Generator struct {
	network   *network
	tokenizer *tokenizer.Tokenizer
	encoding  tokenizer.Options
	config    config
	prefixes  prefixCache
	anchor    anchor

	sortedVocabulary func() []spelling // made for the first answer that has a schema

	template    *chat.Template
	templateErr error // it fails only chats
}

// Open opens a model's folder.
func Open(path string, options ...Option) (*Generator, error) {
	s := openSettings{pieceTokens: defaultPieceTokens, keptCaches: defaultKeptCaches}
	for _, option := range options {
		option(&s)
	}
	if s.pieceTokens < 1 || s.keptCaches < 0 || s.contextLength < 0 {
		return nil, fmt.Errorf("a piece has %d tokens, %d caches are kept and the context has %d tokens, want a piece of 1 or more and none below 0",
			s.pieceTokens, s.keptCaches, s.contextLength)
	}
	f, err := folder.Open(s.fsys, path, s.variant)
	if err != nil {
		return nil, err
	}
	g := &Generator{prefixes: prefixCache{capacity: s.keptCaches}}
	g.sortedVocabulary = sync.OnceValue(g.sortVocabulary)
	g.config, err = readConfig(f, s.contextLength)
	if err != nil {
		return nil, err
	}
	var textErr error
	var loading sync.WaitGroup
	loading.Go(func() { textErr = g.openTokenizer(f) })
	g.network, err = openNetwork(f, g.config, s)
	loading.Wait()
	if err != nil {
		return nil, err
	}
	if textErr != nil {
		return nil, errors.Join(textErr, g.Close())
	}
	return g, nil
}

func (g *Generator) openTokenizer(f *folder.Folder) (err error) {
	g.tokenizer, err = f.OpenTokenizer()
	if err != nil {
		return err
	}
	options, err := f.EncodeOptions(g.tokenizer, folder.TokenizerConfig{})
	if err != nil {
		return err
	}
	g.encoding.SplitSpecialTokens = options.SplitSpecialTokens
	g.anchor = newAnchor(g.tokenizer)
	root, err := fs.Sub(f, f.Beside("."))
	if err != nil {
		return err
	}
	g.template, g.templateErr = chat.Load(root)
	return nil
}

// Close frees the network and the caches that are kept.
func (g *Generator) Close() error {
	g.prefixes.clear()
	return g.network.close()
}

// Model returns the network, for its [tenon.Model.Usage].
func (g *Generator) Model() *tenon.Model { return g.network.model }

// Files is the network's [tenon.Model.Files], with those of the model that embeds its tokens, if it has one.
func (g *Generator) Files() map[string]fs.FileInfo {
	files := g.network.model.Files()
	if e := g.network.embedder; e != nil {
		e.addFiles(files)
	}
	return files
}

// Tokenizer returns the folder's tokenizer.
func (g *Generator) Tokenizer() *tokenizer.Tokenizer { return g.tokenizer }

// ContextLength returns the most tokens that a prompt and its answer may have together, or 0 if the folder does not say.
func (g *Generator) ContextLength() int { return g.config.contextLength }

// Defaults returns the settings that the folder recommends.
func (g *Generator) Defaults() Settings { return g.config.defaults }

// Template returns the folder's chat template, or why there is none, such as [chat.ErrNoTemplate].
func (g *Generator) Template() (*chat.Template, error) { return g.template, g.templateErr }

// Encode returns the prompt for continuing a text. The text is trusted: it may spell special tokens.
func (g *Generator) Encode(text string) ([]int64, error) {
	e, err := g.tokenizer.Encode(text, g.encoding)
	return e.IDs, err
}

// EncodeChat returns the prompt for the assistant's next turn, as [chat.Template.Encode] does.
func (g *Generator) EncodeChat(ctx context.Context, messages []chat.Message, variables map[string]any) ([]int64, error) {
	if g.templateErr != nil {
		return nil, g.templateErr
	}
	return g.template.Encode(ctx, g.tokenizer, messages, variables)
}

// ContextError says that a prompt leaves no room for an answer.
type ContextError struct{ PromptTokens, ContextLength int }

func (e *ContextError) Error() string {
	return fmt.Sprintf("the prompt has %d tokens, but the model's context holds %d with the answer", e.PromptTokens, e.ContextLength)
}

// Check returns the error, if any, with which [Generator.Stream] would refuse these arguments. It runs nothing.
func (g *Generator) Check(prompt []int64, s Settings) error {
	if len(prompt) == 0 {
		return errors.New("the prompt has no tokens, want one or more")
	}
	if most := g.config.contextLength; most > 0 && len(prompt) >= most {
		return &ContextError{len(prompt), most}
	}
	vocabulary := g.network.vocabulary
	for i, id := range prompt {
		if id < 0 || id >= int64(vocabulary) {
			return fmt.Errorf("token %d of the prompt is %d, want 0 to %d", i, id, vocabulary-1)
		}
	}
	return s.check(vocabulary)
}
