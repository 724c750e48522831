package generate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/internal/folder"
)

const logitsName = "logits"

var errNoRow = errors.New("the logits have no row for a token, want [batch sequence vocabulary]")

// network is a decoder's graph, and how it is fed.
type network struct {
	model         *tenon.Model
	embedder      *embedder // nil if the graph takes tokens
	passes        *passes
	ports         []tenon.Port      // the inputs that are no part of the cache
	feedback      map[string]string // empty if the graph has no cache
	emptyCache    tenon.Values      // for the inputs whose dims the runtime cannot know
	merged        bool
	truncates     bool // a cache can be cut to its first tokens
	pieceTokens   int
	firstPosition int
	vocabulary    int
}

// outline is what must be known of a graph before it is opened.
type outline struct {
	inputs []onnx.Port
	values map[string]bool // that nodes compute
}

func readOutline(source onnx.Source, config scheduler.Config) (*outline, error) {
	o := &outline{values: map[string]bool{}}
	return o, scheduler.Load(source, config, func(d *scheduler.Draft) error {
		graph, _, err := onnx.ReadOutline(d.Contents.Data)
		if err != nil {
			return err
		}
		for _, p := range graph.Inputs {
			if !slices.ContainsFunc(graph.Weights, func(w onnx.Port) bool { return w.Name == p.Name }) {
				o.inputs = append(o.inputs, p)
			}
		}
		for _, n := range graph.Nodes {
			for _, name := range n.Outputs {
				o.values[name] = true
			}
		}
		return nil
	})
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
	if err := n.openModels(f, c, s); err != nil {
		return nil, errors.Join(err, n.close())
	}
	return n, nil
}

func (n *network) openModels(f *folder.Folder, c config, s openSettings) (err error) {
	if p := n.port(embedsName); p != nil {
		file, err := c.embedder.file(f, s.variant)
		if err != nil {
			return f.ModelErrorf("input %q is %v, %w", p.Name, p.Type, err)
		}
		n.embedder, err = openEmbedder(f, file, c.embedder, sizeOf(p.Type.Shape[2]), s.options)
		if err != nil {
			return err
		}
	}
	outputs := append([]string{logitsName}, slices.Sorted(maps.Keys(n.feedback))...)
	n.model, err = f.OpenModel(append(slices.Clip(s.options), tenon.Outputs(outputs...), tenon.LastRow(logitsName), tenon.Feedback(n.feedback), tenon.WholeCaches())...)
	if err != nil {
		return err
	}
	n.passes = newPasses(n.model)
	if err := n.probe(); err != nil {
		return f.ModelErrorf("generating a token: %w", err)
	}
	return nil
}

func (n *network) close() (err error) {
	if n.embedder != nil {
		err = n.embedder.model.Close()
	}
	if n.model != nil {
		err = errors.Join(err, n.model.Close())
	}
	return err
}

// probe finds the number of logits, and whether the cache can be cut.
func (n *network) probe() error {
	s := n.newSequence()
	defer s.close()
	if _, err := s.step(context.Background(), []int64{0}); err != nil {
		return err
	}
	logits, err := s.logits()
	n.vocabulary, n.truncates = len(logits), s.state != nil && s.state.Truncate(1) == nil
	return err
}

func (n *network) port(name string) *tenon.Port {
	if at := slices.IndexFunc(n.ports, func(p tenon.Port) bool { return p.Name == name }); at >= 0 {
		return &n.ports[at]
	}
	return nil
}

func (n *network) connect(o *outline, c config) error {
	if !o.values[logitsName] {
		return ErrNoLogits
	}
	for _, p := range o.inputs {
		if err := n.accept(p, o, c); err != nil {
			return fmt.Errorf("input %q is %v, %w", p.Name, p.Type, err)
		}
	}
	if n.port(idsName) == nil && n.port(embedsName) == nil {
		return errors.New(`there is no input "input_ids"`)
	}
	return nil
}

// maxPositionAxes is far more than the three of time, rows and columns.
const maxPositionAxes = 16

func (n *network) accept(p tenon.Port, o *outline, c config) error {
	shape := p.Type.Shape
	switch p.Name {
	case cacheSwitch:
		n.merged = true
	case "num_logits_to_keep", "logits_to_keep":
	case embedsName:
		if len(shape) != 3 || !takesAnyLength(shape[:2]) {
			return errors.New("want [batch sequence width] with an open sequence, and a batch that is open or 1")
		}
	case idsName, maskName, positionsName:
		if p.Name == positionsName && len(shape) == 3 && 0 < sizeOf(shape[0]) && sizeOf(shape[0]) <= maxPositionAxes {
			shape = shape[1:]
		}
		if p.Type.Ranked() && !takesAnyLength(shape) {
			return errors.New("want [batch sequence] with an open sequence, and a batch that is open or 1")
		}
	default:
		return n.acceptCache(p, o, c)
	}
	n.ports = append(n.ports, p)
	return nil
}

func takesAnyLength(shape tensor.Shape) bool {
	return len(shape) == 2 && sizeOf(shape[0]) <= 1 && sizeOf(shape[1]) == 0
}

func (n *network) acceptCache(p tenon.Port, o *outline, c config) error {
	rest, isPast := strings.CutPrefix(p.Name, "past")
	if !isPast {
		return errors.New("and it is not known what to give it; the known ones are input_ids, inputs_embeds, attention_mask, position_ids and past*")
	}
	present := "present" + strings.TrimPrefix(rest, "_key_values")
	if !o.values[present] {
		present = "present" + rest
	}
	if !o.values[present] {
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
