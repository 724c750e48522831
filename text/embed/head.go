package embed

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/hub/layout"
	"github.com/tenon/tenon/text/internal/encoder"
	"github.com/tenon/tenon/text/internal/folder"
)

// head makes a vector of the network's output.
type head struct {
	pooling pooling
	layers  []layer

	inGraph bool // the ONNX file holds the pooling and the layers itself
	assumed bool // nothing says how to pool
	chosen  bool // the caller has said so

	normalizes bool // as its last step
	width      int
}

func (h *head) read(f *folder.Folder, s settings) (err error) {
	h.pooling.modes = []string{"mean"}
	h.assumed = f.Modules == nil && s.pooling == ""
	h.chosen = s.pooling != ""
	if f.Modules != nil {
		err = h.readModules(f)
	}
	h.normalizes = h.normalizes || s.normalize
	if err == nil && h.chosen {
		h.pooling.modes, err = modesNamed(s.pooling)
	}
	return err
}

// classOf returns the name of one of sentence-transformers' own classes, or "" for any other.
func classOf(m layout.Module) string {
	if !strings.HasPrefix(m.Type, "sentence_transformers.") {
		return ""
	}
	return m.Type[strings.LastIndex(m.Type, ".")+1:]
}

func (h *head) readModules(f *folder.Folder) error {
	for i, class := range []string{"Transformer", "Pooling"} {
		if i >= len(f.Modules) {
			return f.Errorf(layout.ModulesFile, "there is no %s module", class)
		}
		if classOf(f.Modules[i]) != class {
			return f.Errorf(layout.ModulesFile, "module %d is %s, want sentence-transformers' %s", i, f.Modules[i].Type, class)
		}
	}
	if err := h.pooling.read(f, f.Modules[1].Path); err != nil {
		return err
	}
	for _, m := range f.Modules[2:] {
		var next layer
		var err error
		switch classOf(m) {
		case "Dropout":
			continue
		case "Normalize":
			next = layer{apply: normalize}
		case "Dense":
			next, err = readDense(f, m.Path)
		case "LayerNorm":
			next, err = readLayerNorm(f, m.Path)
		default:
			err = f.Errorf(layout.ModulesFile, "a module is %s, want Dense, LayerNorm, Normalize or Dropout after the pooling", m.Type)
		}
		if err != nil {
			return err
		}
		h.layers = append(h.layers, next)
		h.normalizes = classOf(m) == "Normalize"
	}
	return nil
}

// outputs returns those that would do. A graph's own pooling is better than an assumed one, and worse
// than the folder's, which can leave out a prompt.
func (h *head) outputs() []encoder.Output {
	tokens := []encoder.Output{
		{Name: "last_hidden_state", PerToken: true, Width: h.pooling.width},
		{Name: "token_embeddings", PerToken: true, Width: h.pooling.width},
	}
	whole := encoder.Output{Name: "sentence_embedding"}
	switch {
	case h.assumed:
		return slices.Insert(tokens, 0, whole)
	case h.chosen || h.pooling.skipsPrompt:
		return tokens
	}
	return append(tokens, whole)
}

// attach fits the head to the output that the network has.
func (h *head) attach(output encoder.Output) error {
	if !output.PerToken {
		*h = head{inGraph: true, normalizes: h.normalizes, width: output.Width}
		return nil
	}
	h.pooling.width = output.Width
	h.width = output.Width * len(h.pooling.modes)
	for _, l := range h.layers {
		if l.in == 0 {
			continue
		}
		if l.in != h.width {
			return fmt.Errorf("the module in %s takes %d features, but is given %d", l.path, l.in, h.width)
		}
		h.width = l.out
	}
	return nil
}

// apply pools all but the first skipped tokens, and keeps so many dimensions unless that is 0.
func (h *head) apply(output []float32, skipped, dimensions int) ([]float32, error) {
	vector := output
	if !h.inGraph {
		vector = h.pooling.apply(output, skipped)
	} else if output == nil {
		return nil, encoder.ErrEmpty
	}
	for _, l := range h.layers {
		vector = l.apply(vector)
	}
	normalizes := h.normalizes || h.inGraph && isUnit(vector)
	if dimensions > 0 {
		vector = vector[:dimensions]
	}
	if normalizes {
		normalize(vector)
	}
	return vector, encoder.CheckFinite(vector)
}
