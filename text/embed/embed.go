// Package embed turns texts into vectors, as sentence-transformers does with the same folder.
//
//	embedder, err := embed.Open("all-MiniLM-L6-v2")
//	defer embedder.Close()
//	vectors, err := embedder.Embed(ctx, []string{"A cat sits.", "A kitten rests."})
//
// The folder is in the Hugging Face layout, with an ONNX file; package hub gets one by name. Its own files decide the
// tokens, the length, the prompt, the pooling and the layers after it. What is not understood in them is an error.
//
// Give a call as many texts as are at hand. They run side by side, and short ones of like length share a run,
// but a text's vector does not depend on the others, beyond rounding.
package embed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/text/internal/encoder"
	"github.com/tenon/tenon/text/internal/folder"
	"github.com/tenon/tenon/text/tokenizer"
)

// ErrTooLong says that a text would be truncated: see [RefuseLong].
var ErrTooLong = encoder.ErrTooLong

// TextError is a fault with one text. Its Index says which, and Err what.
type TextError = encoder.TextError

// Length has the Tokens of a text that the model read, and those that were Dropped. Truncated reports whether any were.
type Length = encoder.Length

// Embedder is an open model. It is safe for concurrent use.
type Embedder struct {
	encoder *encoder.Encoder
	input   input
	head    head
}

// Open opens the model in a folder.
func Open(path string, options ...Option) (*Embedder, error) {
	var s settings
	for _, option := range options {
		option(&s)
	}
	f, err := folder.Open(s.FS, path, s.Variant)
	if err != nil {
		return nil, err
	}
	e := new(Embedder)
	task, err := e.input.read(f)
	if err != nil {
		return nil, err
	}
	if err := e.head.read(f, s); err != nil {
		return nil, err
	}
	task.Outputs = e.head.outputs()
	e.encoder, err = encoder.Open(f, s.Settings, task)
	if err != nil {
		return nil, err
	}
	if err := e.head.attach(e.encoder.Output); err != nil {
		return nil, errors.Join(f.ModelErrorf("%w", err), e.Close())
	}
	return e, nil
}

// Close waits for the runs in flight, and lets go of the model's memory.
func (e *Embedder) Close() error { return e.encoder.Model.Close() }

// Model returns the network, which the embedder owns.
func (e *Embedder) Model() *tenon.Model { return e.encoder.Model }

// Dimensions returns the number of elements in a vector.
func (e *Embedder) Dimensions() int { return e.head.width }

// MaxTokens returns the length at which texts are truncated, or 0 if they never are.
func (e *Embedder) MaxTokens() int { return e.encoder.MaxTokens() }

// Prompts returns the folder's prompts by name. There are always "query" and "document", which may be empty.
func (e *Embedder) Prompts() map[string]string { return maps.Clone(e.input.prompts) }

// AssumesMean reports whether neither the folder nor [Pooling] says how to pool, as with most of optimum's and
// transformers.js's exports. Tokens are then averaged, as by sentence-transformers, whatever the model was trained for.
func (e *Embedder) AssumesMean() bool { return e.head.assumed }

// Embed returns a vector for each text, with the folder's default prompt. A long text is truncated:
// [Embedder.Run] reports that, and [RefuseLong] makes it an error.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	results, err := e.Run(ctx, texts, Request{})
	if err != nil {
		return nil, err
	}
	return lists.Map(results, func(result Result) []float32 { return result.Vector }), nil
}

// Request says how to embed. The zero value does as the folder says.
type Request struct {
	// PromptName picks one of [Embedder.Prompts] to go before each text, in place of the default.
	PromptName string
	// Prompt is a text of your own to go there.
	Prompt string
	// Dimensions, unless it is 0, keeps only the first so many, for a model that was trained for that (Matryoshka).
	// A model that normalises does so after the cut.
	Dimensions int
}

// Result is a text's vector, and how much of the text it stands for.
type Result struct {
	Vector []float32
	Length
}

// Check returns the error that [Embedder.Run] would give for a request, whatever the texts.
func (e *Embedder) Check(r Request) error {
	if r.Dimensions < 0 || r.Dimensions > e.Dimensions() {
		return fmt.Errorf("%d dimensions are asked for, want 1 to %d", r.Dimensions, e.Dimensions())
	}
	_, err := e.input.promptFor(r)
	return err
}

// Run is [Embedder.Embed] with a choice of prompt and dimensions, and with each text's length.
func (e *Embedder) Run(ctx context.Context, texts []string, r Request) ([]Result, error) {
	if err := e.Check(r); err != nil {
		return nil, err
	}
	prompt, _ := e.input.promptFor(r)
	skipped, err := e.unpooledTokens(prompt)
	if err != nil {
		return nil, err
	}
	encode := func(i int) (tokenizer.Encoding, error) {
		return e.encoder.Tokenize(e.input.prepare(prompt + texts[i]))
	}
	read := func(_ int, text tokenizer.Encoding, output []float32) (Result, error) {
		vector, err := e.head.apply(output, skipped, r.Dimensions)
		return Result{slices.Clone(vector), encoder.LengthOf(text)}, err
	}
	return encoder.Map(ctx, e.encoder, len(texts), encode, read)
}

// unpooledTokens returns how many tokens at the start of a text belong to a prompt that pooling leaves out.
func (e *Embedder) unpooledTokens(prompt string) (int, error) {
	if prompt == "" || !e.head.pooling.skipsPrompt {
		return 0, nil
	}
	tokens, err := e.encoder.Tokenize(e.input.prepare(prompt))
	count := len(tokens.IDs)
	if count > 0 && e.encoder.Tokenizer.IsSpecial(tokens.IDs[count-1]) { // it ends the text, and so comes later
		count--
	}
	return count, err
}
