package generate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/internal/folder"
)

// cacheSwitch is the input by which a merged decoder picks its branch.
const cacheSwitch = "use_cache_branch"

// network is a decoder's graph, and how it is fed.
type network struct {
	model *tenon.Model
	// output is the logits, or the input of the head, which is then run for the last token alone.
	output        string
	ports         []tenon.Port      // the inputs that are no part of the cache
	feedback      map[string]string // empty if the graph has no cache
	emptyCache    tenon.Values      // for the inputs whose dims the runtime cannot know
	merged        bool
	pieceTokens   int
	firstPosition int
	vocabulary    int
}

func openNetwork(f *folder.Folder, c config, s openSettings) (*network, error) {
	settings, err := tenon.Configure(s.options...)
	if err != nil {
		return nil, err
	}
	if len(settings.Feedback) > 0 {
		return nil, errors.New("feedback is given, but a generator finds its own")
	}
	o, err := readOutline(f.Source(), settings)
	if err != nil {
		return nil, err
	}
	n := &network{feedback: map[string]string{}, emptyCache: tenon.Values{}, pieceTokens: s.pieceTokens, firstPosition: c.firstPosition}
	if err := n.connect(o, c); err != nil {
		return nil, f.ModelErrorf("%w", err)
	}
	outputs := append([]string{n.output}, slices.Sorted(maps.Keys(n.feedback))...)
	n.model, err = f.OpenModel(append(slices.Clip(s.options), tenon.Outputs(outputs...), tenon.Feedback(n.feedback))...)
	if err != nil {
		return nil, err
	}
	if err := n.probe(); err != nil {
		return nil, errors.Join(f.ModelErrorf("generating a token: %w", err), n.model.Close())
	}
	return n, nil
}

// probe finds the number of logits. It also compiles the head while the files are still those that were opened.
func (n *network) probe() error {
	s := n.newSequence()
	defer s.close()
	logits, err := s.step(context.Background(), []int64{0})
	n.vocabulary = len(logits)
	return err
}

func (n *network) connect(o *outline, c config) error {
	if !o.has(logitsName) {
		return ErrNoLogits
	}
	n.output = o.headInput()
	if !o.has(n.output) || n.output == "" {
		n.output = logitsName
	}
	for _, p := range o.inputs {
		if err := n.accept(p, o, c); err != nil {
			return fmt.Errorf("input %q is %v, %w", p.Name, p.Type, err)
		}
	}
	if !o.variable["input_ids"] {
		return errors.New(`there is no input "input_ids"`)
	}
	return nil
}

func (n *network) accept(p tenon.Port, o *outline, c config) error {
	shape := p.Type.Shape
	switch p.Name {
	case cacheSwitch:
		n.merged = true
	case "num_logits_to_keep", "logits_to_keep":
		n.output = logitsName
	case "input_ids", "attention_mask", "position_ids":
		if p.Type.Ranked() && (len(shape) != 2 || sizeOf(shape[0]) > 1 || sizeOf(shape[1]) > 0) {
			return errors.New("want [batch sequence] with an open sequence, and a batch that is open or 1")
		}
	default:
		return n.acceptCache(p, o, c)
	}
	n.ports = append(n.ports, p)
	return nil
}

func (n *network) acceptCache(p tenon.Port, o *outline, c config) error {
	rest, isPast := strings.CutPrefix(p.Name, "past")
	if !isPast {
		return errors.New("and it is not known what to give it; the known ones are input_ids, attention_mask, position_ids and past*")
	}
	present := "present" + strings.TrimPrefix(rest, "_key_values")
	if !o.has(present) {
		present = "present" + rest
	}
	if !o.has(present) {
		return fmt.Errorf("but there is no output %q to feed it", present)
	}
	n.feedback[present] = p.Name
	shape := p.Type.Shape
	if len(shape) != 4 || sizeOf(shape[2]) > 0 {
		return nil
	}
	if sizeOf(shape[3]) == 0 {
		if c.headSize < 1 || c.headSize > 1<<16 || sizeOf(shape[1]) == 0 {
			return errors.New("want [batch heads past width] with fixed heads, and a width that is fixed or in the folder's settings")
		}
		n.emptyCache[p.Name] = tensor.New(p.Type.DType, 1, sizeOf(shape[1]), 0, c.headSize)
	}
	return nil
}

// sizeOf is 0 for a dim that is open.
func sizeOf(d tensor.Dim) int {
	if size, fixed := d.Int(); fixed {
		return size
	}
	return 0
}

// inputs returns those for running some tokens after so many that are in the cache.
func (n *network) inputs(tokens []int64, past int) (tenon.Values, error) {
	in := tenon.Values{}
	if past == 0 {
		maps.Copy(in, n.emptyCache)
	}
	for _, p := range n.ports {
		var t *tensor.Tensor
		switch p.Name {
		case "input_ids":
			t = tensor.Of(tokens, 1, len(tokens))
		case "attention_mask":
			t = tensor.Of(slices.Repeat([]int64{1}, past+len(tokens)), 1, past+len(tokens))
		case "position_ids":
			positions := make([]int64, len(tokens))
			for i := range positions {
				positions[i] = int64(n.firstPosition + past + i)
			}
			t = tensor.Of(positions, 1, len(tokens))
		case cacheSwitch:
			t = tensor.Of([]bool{past > 0}, ones(len(p.Type.Shape))...)
		default: // the number of logits to keep
			t = tensor.Of([]int64{1}, ones(len(p.Type.Shape))...)
		}
		t, err := as(p.Type.DType, t)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", p.Name, err)
		}
		in[p.Name] = t
	}
	return in, nil
}

// lastLogits returns the logits of the last token of a run.
func (n *network) lastLogits(ctx context.Context, out tenon.Values) ([]float32, error) {
	last, err := lastRow(out[n.output])
	if err == nil && n.output != logitsName {
		out, err = n.model.Eval(ctx, tenon.Values{n.output: last}, logitsName)
		if err == nil {
			last, err = lastRow(out[logitsName])
		}
	}
	if err == nil {
		last, err = as(tensor.Float32, last)
	}
	if err != nil {
		return nil, err
	}
	return tensor.Data[float32](last)
}

// lastRow keeps the rank.
func lastRow(v tensor.Value) (*tensor.Tensor, error) {
	t, ok := v.(*tensor.Tensor)
	if !ok || t.Rank() < 2 || t.Len() == 0 {
		return nil, errors.New("the output has no row for a token, want [batch sequence width]")
	}
	width := t.Dims()[t.Rank()-1]
	if t.Len() == width {
		return t, nil
	}
	data := t.Bytes()
	rowBytes := len(data) / (t.Len() / width)
	return tensor.FromBytes(t.DType(), data[len(data)-rowBytes:], append(ones(t.Rank()-1), width)...)
}

func ones(n int) []int { return slices.Repeat([]int{1}, n) }

func as(dtype tensor.DType, t *tensor.Tensor) (*tensor.Tensor, error) {
	if t.DType() == dtype {
		return t, nil
	}
	return tensor.Cast(t, dtype)
}
