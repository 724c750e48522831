package folder

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon/tenon/text/tokenizer"
)

// Config is the part of config.json that the ONNX file does not already hold.
type Config struct {
	ModelType    string         `json:"model_type"`
	MaxPositions int            `json:"max_position_embeddings"`
	NPositions   int            `json:"n_positions"` // GPT-2's name for that
	PadID        *int64         `json:"pad_token_id"`
	ID2Label     map[int]string `json:"id2label"`
	NumLabels    int            `json:"num_labels"`
	ProblemType  string         `json:"problem_type"`

	// A cross-encoder's activation, as sentence-transformers writes it now and as it once did.
	CrossEncoder struct {
		Activation string `json:"activation_fn"`
	} `json:"sentence_transformers"`
	OldActivation string `json:"sbert_ce_default_activation_function"`
}

// countFromPadding lists the architectures whose first position is the one after the padding token's id.
var countFromPadding = []string{
	"camembert", "data2vec-text", "esm", "ibert", "longformer", "luke", "markuplm", "mpnet",
	"roberta", "roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl", "xmod",
}

// FirstPosition returns the position id of a text's first token.
func (c *Config) FirstPosition() int {
	switch {
	case !slices.Contains(countFromPadding, c.ModelType):
		return 0
	case c.PadID == nil:
		return 2
	}
	return int(*c.PadID) + 1
}

// Positions returns the most tokens that the network has positions for, or 0 if it does not say.
func (c *Config) Positions() int {
	return max(0, cmp.Or(c.MaxPositions, c.NPositions)-c.FirstPosition())
}

const maxLabels = 1 << 24

// Labels returns the names of a classifier's outputs, in order.
func (f *Folder) Labels() ([]string, error) {
	c, name := &f.Config, f.Beside("config.json")
	// transformers leaves out what has its default, which is two labels with no names.
	count := cmp.Or(len(c.ID2Label), c.NumLabels, 2)
	if count < 1 || count > maxLabels {
		return nil, f.Errorf(name, "there are %d labels, want 1 to %d", count, maxLabels)
	}
	labels := make([]string, count)
	for i := range labels {
		label, named := c.ID2Label[i]
		if !named && len(c.ID2Label) > 0 {
			return nil, f.Errorf(name, "id2label has no label %d, want all from 0 to %d", i, count-1)
		}
		labels[i] = cmp.Or(label, fmt.Sprint("LABEL_", i))
	}
	return labels, nil
}

// TokenizerConfig is the part of tokenizer_config.json that tokenizer.json does not hold.
type TokenizerConfig struct {
	MaxLength          float64 `json:"model_max_length"` // 1e30 stands for no limit
	TruncationSide     string  `json:"truncation_side"`
	SplitSpecialTokens bool    `json:"split_special_tokens"`
}

// EncodeOptions returns how the folder's texts are encoded. The fields of override that are set come first.
func (f *Folder) EncodeOptions(t *tokenizer.Tokenizer, override TokenizerConfig) (tokenizer.Options, error) {
	var c TokenizerConfig
	name := f.Beside("tokenizer_config.json")
	if err := Optional(f.Read(name, &c)); err != nil {
		return tokenizer.Options{}, err
	}
	options := tokenizer.Options{
		MaxLength:          f.Config.Positions(),
		SplitSpecialTokens: c.SplitSpecialTokens || override.SplitSpecialTokens,
	}
	if length := cmp.Or(override.MaxLength, c.MaxLength); length >= 1 && length < 1<<31 {
		options.MaxLength = min(int(length), cmp.Or(options.MaxLength, int(length)))
	}
	switch side := cmp.Or(override.TruncationSide, c.TruncationSide); side {
	case "":
		options.TruncateLeft = t.FileOptions().TruncateLeft
	case "left", "right":
		options.TruncateLeft = side == "left"
	default:
		return options, f.Errorf(name, "truncation_side is %q, want left or right", side)
	}
	return options, nil
}
