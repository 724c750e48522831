package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/graph/rowwise"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/rewrite"
)

// Draft is a model while its source is being read, for those who look at its graph, or change it before it is compiled.
type Draft struct {
	Contents *onnx.Contents
	// Config is for [Compile], which then copies what it keeps of the contents.
	Config Config
}

// Load reads a source and calls use, but compiles nothing. The draft and its graphs last only for that call.
func Load(source onnx.Source, config Config, use func(*Draft) error) error {
	config.Context = cmp.Or(config.Context, context.Background())
	config.Import.Limits, config.Import.Done = config.Limits, config.Context.Done()
	return source.Read(func(contents *onnx.Contents) error {
		config.contents = contents
		if err := use(&Draft{contents, config}); err != nil {
			return cmp.Or(config.Context.Err(), err)
		}
		return nil
	})
}

// Import returns a new copy of the model with these outputs, or the file's own
// if they are nil. The overridden values become inputs, as do those of the configuration.
func (d *Draft) Import(outputs, overrides []string) (*onnx.Model, error) {
	options := d.Config.Import
	options.Outputs = outputs
	options.Overrides = slices.Concat(options.Overrides, overrides)
	m, err := d.Contents.Import(options)
	d.Config.NoRewrites = d.Config.NoRewrites || d.Contents.StaleBodies
	return m, err
}

// compile makes the program that the configuration asks for. The model is left without its graph.
func (d *Draft) compile() (*program, *onnx.Model, error) {
	m, err := d.Import(d.Config.Import.Outputs, nil)
	if err != nil {
		return nil, nil, err
	}
	g := m.Graph
	m.Graph, m.Weights = nil, nil // they would keep what kernels have packed
	names := onnx.Names(m.Outputs)
	if d.Config.RowWise {
		if err := rowwise.Prove(g, names); err != nil {
			return nil, nil, fmt.Errorf("requests cannot be batched: %w", err)
		}
	}
	for _, name := range d.Config.LastRows {
		at := slices.Index(names, name)
		if _, fed := d.Config.Feedback[name]; fed || at < 0 && d.Config.first == nil {
			return nil, nil, fmt.Errorf("the last row of %q is asked for, want an output that is not fed back", name)
		}
		if at >= 0 && m.Outputs[at].Type.Rank() >= 2 {
			m.Outputs[at].Type = rowwise.LastRowOf(m.Outputs[at].Type)
		}
	}
	d.Config.hasVariants = true
	p, err := compileProgram(g, names, d.Config)
	return p, m, err
}

// Compile makes the plan that computes g's outputs, which get the given names. The error lists every kernel that is missing.
// It uses g up, so the plan shares no weights, and refuses inputs whose dims are not as its rewrites assumed.
func Compile(g *graph.Graph, outputs []string, config Config) (*Plan, error) {
	p, err := compileProgram(g, outputs, config)
	if err != nil {
		return nil, err
	}
	return &Plan{program: p}, nil
}

// Optimize does the first pass of compiling to g, with further rules: it folds, merges and fuses, but lowers for no backend.
func Optimize(g *graph.Graph, config Config, more ...rewrite.Rule) (err error) {
	c, err := newCompiler(config)
	if err != nil || config.NoRewrites {
		return err
	}
	defer c.settings.free()
	return c.guarded(func() error {
		c.useRules(c.custom.sparedBy(slices.Concat(config.Rules[""], more)))
		c.used.credit(g)
		c.rewriter.Optimize(g)
		return c.Context.Err()
	})
}
