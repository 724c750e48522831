package encoder

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/internal/folder"
	"github.com/tenon/tenon/text/tokenizer"
)

// feeder makes a network's inputs of tokens.
type feeder struct {
	ports         []tenon.Port
	hasMask       bool
	fixedLength   int // to which every text must be padded, or 0
	padID         int64
	firstPosition int64
}

var tokenInputs = []string{"input_ids", "attention_mask", "token_type_ids", "position_ids"}

// A decoder that was exported to generate has inputs for its KV cache, which is empty for a whole text.
const (
	cachePrefix = "past_key_values."
	cacheSwitch = "use_cache_branch"
)

func newFeeder(ports []tenon.Port, config *folder.Config) (*feeder, error) {
	has := func(name string) bool {
		return slices.ContainsFunc(ports, func(p tenon.Port) bool { return p.Name == name })
	}
	f := &feeder{ports: ports, hasMask: has("attention_mask"), firstPosition: int64(config.FirstPosition())}
	if config.PadID != nil {
		f.padID = max(*config.PadID, 0)
	}
	for _, p := range ports {
		if err := f.accept(p); err != nil {
			return nil, fmt.Errorf("input %q is %v, %w", p.Name, p.Type, err)
		}
	}
	switch {
	case !has("input_ids"):
		return nil, errors.New(`there is no input "input_ids"`)
	case f.fixedLength > 0 && !f.hasMask:
		return nil, fmt.Errorf("the model takes just %d tokens, and has no attention_mask with which to pad a text", f.fixedLength)
	}
	return f, nil
}

func (f *feeder) accept(p tenon.Port) error {
	shape := p.Type.Shape
	switch {
	case p.Name == cacheSwitch:
	case strings.HasPrefix(p.Name, cachePrefix):
		if len(shape) != 4 || sizeOf(shape[1]) == 0 || sizeOf(shape[3]) == 0 {
			return errors.New("want [batch heads past width] with fixed heads and width")
		}
	case !slices.Contains(tokenInputs, p.Name):
		return fmt.Errorf("and it is not known what to give it; the known ones are %q", tokenInputs)
	case !p.Type.Ranked():
	case len(shape) != 2 || sizeOf(shape[0]) > 1:
		return errors.New("want [batch sequence] with a batch that is open or 1")
	default:
		f.fixedLength = max(f.fixedLength, sizeOf(shape[1]))
	}
	return nil
}

// sizeOf is 0 for a dim that is open.
func sizeOf(d tensor.Dim) int {
	size, _ := d.Int()
	return size
}

// inputs pads the texts on the right, which moves no token's position.
func (f *feeder) inputs(texts []tokenizer.Encoding, length int) (tenon.Values, error) {
	in := tenon.Values{}
	for _, p := range f.ports {
		var t *tensor.Tensor
		switch {
		case p.Name == cacheSwitch:
			t = tensor.Vector(false)
		case strings.HasPrefix(p.Name, cachePrefix):
			t = tensor.New(p.Type.DType, len(texts), sizeOf(p.Type.Shape[1]), 0, sizeOf(p.Type.Shape[3]))
		default:
			values := make([]int64, len(texts)*length)
			for i, text := range texts {
				f.fill(p.Name, values[i*length:][:length], text)
			}
			t = tensor.Of(values, len(texts), length)
		}
		t, err := as(p.Type.DType, t)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", p.Name, err)
		}
		in[p.Name] = t
	}
	return in, nil
}

func (f *feeder) fill(input string, row []int64, text tokenizer.Encoding) {
	switch input {
	case "input_ids":
		for i := copy(row, text.IDs); i < len(row); i++ {
			row[i] = f.padID
		}
	case "token_type_ids":
		copy(row, text.TypeIDs)
	case "attention_mask":
		for i := range text.IDs {
			row[i] = 1
		}
	case "position_ids":
		for i := range text.IDs {
			row[i] = f.firstPosition + int64(i)
		}
	}
}

func as(dtype tensor.DType, t *tensor.Tensor) (*tensor.Tensor, error) {
	if t.DType() == dtype {
		return t, nil
	}
	return tensor.Cast(t, dtype)
}
