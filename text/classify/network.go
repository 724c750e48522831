package classify

import (
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/text/internal/activation"
	"github.com/tenon/tenon/text/internal/encoder"
	"github.com/tenon/tenon/text/internal/folder"
	"github.com/tenon/tenon/text/tokenizer"
)

// ErrTooLong says that a text would be truncated: see [RefuseLong].
var ErrTooLong = encoder.ErrTooLong

// TextError is a fault with one text or pair. Its Index says which, and Err what.
type TextError = encoder.TextError

// Length has the Tokens of a text that the model read, and those that were Dropped. Truncated reports whether any were.
type Length = encoder.Length

// Pair is two texts that a model reads as one. If they are too long, the longer is cut first.
type Pair struct{ First, Second string }

// network is a model that gives a logit for each label.
type network struct {
	encoder    *encoder.Encoder
	labels     []string
	activation activation.Func
}

// open calls activationOf once the labels are known, and before the costly part.
func (n *network) open(path string, options []Option, perToken bool, activationOf func(f *folder.Folder, labels int) (activation.Func, error)) error {
	var s settings
	for _, option := range options {
		option(&s)
	}
	f, err := folder.Open(s.FS, path, s.Variant)
	if err != nil {
		return err
	}
	n.labels, err = f.Labels()
	if err != nil {
		return err
	}
	n.activation, err = activationOf(f, len(n.labels))
	if err != nil {
		return f.Errorf(f.Beside("config.json"), "%w", err)
	}
	logits := encoder.Output{Name: "logits", PerToken: perToken, Width: len(n.labels)}
	n.encoder, err = encoder.Open(f, s.Settings, encoder.Task{Outputs: []encoder.Output{logits}})
	return err
}

// Close waits for the runs in flight, and lets go of the model's memory.
func (n *network) Close() error { return n.encoder.Model.Close() }

// Model returns the network. It is closed by Close.
func (n *network) Model() *tenon.Model { return n.encoder.Model }

// MaxTokens returns the length at which texts are truncated, or 0 if they never are.
func (n *network) MaxTokens() int { return n.encoder.MaxTokens() }

func (n *network) encodeEach(texts []string) func(int) (tokenizer.Encoding, error) {
	return func(i int) (tokenizer.Encoding, error) { return n.encoder.Tokenize(texts[i]) }
}

func (n *network) encodePairs(pairs []Pair) func(int) (tokenizer.Encoding, error) {
	return func(i int) (tokenizer.Encoding, error) {
		return n.encoder.TokenizePair(pairs[i].First, pairs[i].Second)
	}
}

// activate makes scores of logits, in place.
func (n *network) activate(logits []float32) error {
	if logits == nil {
		return encoder.ErrEmpty
	}
	n.activation(logits)
	return encoder.CheckFinite(logits)
}

func best(scores []float32) int { return slices.Index(scores, slices.Max(scores)) }
