// Package encoder runs a folder's network once over each of many texts. What becomes of the
// results, be they vectors, scores or tags, is its caller's matter.
package encoder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"sync"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/internal/folder"
	"github.com/tenon/tenon/text/tokenizer"
)

// Settings are those that every kind of model takes. Zero is each one's default.
type Settings struct {
	FS          fs.FS
	Variant     string
	MaxTokens   int
	RefuseLong  bool
	Concurrency int
	Options     []tenon.Option
}

// Task is what a kind of model needs of the network.
type Task struct {
	// Outputs are those that would do, the best first.
	Outputs []Output
	// MaxTokens, unless it is 0, takes the place of the tokenizer's and the network's own limits.
	MaxTokens int
	Tokenizer folder.TokenizerConfig
}

// Output is one of the network's results.
type Output struct {
	Name     string
	PerToken bool // it is [batch sequence width], and otherwise [batch width]
	Width    int  // 0 if it is not known
}

// Encoder is an open network and its tokenizer. It is safe for concurrent use.
type Encoder struct {
	Model     *tenon.Model
	Tokenizer *tokenizer.Tokenizer
	Output    Output

	options    tokenizer.Options
	refuseLong bool
	feeder     *feeder
	batchable  bool
	slots      chan struct{} // a semaphore on runs, among all calls

	probing sync.Mutex
	joining joining
}

// Open opens a folder's tokenizer and network.
func Open(f *folder.Folder, s Settings, task Task) (*Encoder, error) {
	if s.MaxTokens < 0 || s.Concurrency < 0 {
		return nil, fmt.Errorf("the most tokens and runs are %d and %d, want neither below 0", s.MaxTokens, s.Concurrency)
	}
	e := &Encoder{refuseLong: s.RefuseLong, slots: make(chan struct{}, cmp.Or(s.Concurrency, runtime.GOMAXPROCS(0)))}
	var tokenizerErr error
	var loading sync.WaitGroup
	loading.Go(func() { e.Tokenizer, tokenizerErr = f.OpenTokenizer() })
	err := e.openModel(f, s.Options)
	loading.Wait()
	if err != nil {
		return nil, err
	}
	err = tokenizerErr
	if err == nil {
		err = e.configure(f, s, task)
	}
	if err != nil {
		return nil, errors.Join(err, e.Model.Close())
	}
	return e, nil
}

func (e *Encoder) openModel(f *folder.Folder, options []tenon.Option) (err error) {
	e.Model, err = f.OpenModel(append(slices.Clip(options), tenon.Batchable())...)
	e.batchable = err == nil
	if !e.batchable {
		e.Model, err = f.OpenModel(options...)
	}
	return err
}

func (e *Encoder) configure(f *folder.Folder, s Settings, task Task) (err error) {
	e.Output, err = pickOutput(e.Model.Outputs(), task.Outputs)
	if err != nil {
		return f.ModelErrorf("%w", err)
	}
	e.feeder, err = newFeeder(e.Model.Inputs(), &f.Config)
	if err != nil {
		return f.ModelErrorf("%w", err)
	}
	e.options, err = f.EncodeOptions(e.Tokenizer, task.Tokenizer)
	if err != nil {
		return err
	}
	fixed := e.feeder.fixedLength
	if most := cmp.Or(fixed, f.Config.Positions()); most > 0 && s.MaxTokens > max(most, task.MaxTokens) {
		return f.ModelErrorf("%d tokens are asked for, but the model takes at most %d", s.MaxTokens, most)
	}
	e.options.MaxLength = cmp.Or(s.MaxTokens, task.MaxTokens, e.options.MaxLength)
	if fixed > 0 {
		e.options.MaxLength = min(fixed, cmp.Or(e.options.MaxLength, fixed))
	}
	sample, err := e.Tokenize("a") // which fails if the length leaves no room for the special tokens
	if err != nil || e.Output.Width > 0 {
		return err
	}
	if err := e.measureWidth(sample); err != nil {
		return f.ModelErrorf("finding the width of output %q: %w", e.Output.Name, err)
	}
	return nil
}

// measureWidth is for a graph from which the output's last dim cannot be inferred.
func (e *Encoder) measureWidth(sample tokenizer.Encoding) error {
	if len(sample.IDs) == 0 {
		return ErrEmpty
	}
	outputs, err := e.run(context.Background(), []tokenizer.Encoding{sample})
	if err != nil {
		return err
	}
	e.Output.Width = len(outputs[0])
	if e.Output.PerToken {
		e.Output.Width /= len(sample.IDs)
	}
	return nil
}

func pickOutput(ports []tenon.Port, wanted []Output) (Output, error) {
	var names []string
	for _, o := range wanted {
		names = append(names, o.Name)
		at := slices.IndexFunc(ports, func(p tenon.Port) bool { return p.Name == o.Name })
		if at < 0 {
			continue
		}
		found := ports[at].Type
		if !found.Ranked() {
			return o, nil
		}
		if found.Rank() != o.rank() {
			return o, fmt.Errorf("output %q is %v, want %v", o.Name, found, o)
		}
		width, known := found.Shape[o.rank()-1].Int()
		if known && o.Width > 0 && width != o.Width {
			return o, fmt.Errorf("output %q is %v, but the folder's settings say %v", o.Name, found, o)
		}
		if known {
			o.Width = width
		}
		return o, nil
	}
	found := onnx.Names(ports)
	return Output{}, fmt.Errorf("the outputs are %q, want one of %q; the model may be for another task", found[:min(len(found), 8)], names)
}

func (o Output) rank() int {
	if o.PerToken {
		return 3
	}
	return 2
}

// String gives the output's dims.
func (o Output) String() string {
	shape := tensor.Shape{tensor.Symbol("batch"), tensor.Symbol("sequence"), tensor.Symbol("width")}
	if o.Width > 0 {
		shape[2] = tensor.Fixed(o.Width)
	}
	if !o.PerToken {
		shape = slices.Delete(shape, 1, 2)
	}
	return shape.String()
}

// MaxTokens returns the length at which texts are cut, or 0 if they never are.
func (e *Encoder) MaxTokens() int { return e.options.MaxLength }

// Tokenize encodes a text, and cuts it to the model's length.
func (e *Encoder) Tokenize(text string) (tokenizer.Encoding, error) {
	return e.Tokenizer.Encode(text, e.options)
}

// TokenizePair is [Encoder.Tokenize] for two texts, of which the longer is cut first.
func (e *Encoder) TokenizePair(first, second string) (tokenizer.Encoding, error) {
	return e.Tokenizer.EncodePair(first, second, e.options)
}
