// Package tabular finds in a model's graph what it asks of a table: whether rows
// may share a run, and which values each column may have.
package tabular

import (
	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/table"
	"github.com/tenon/tenon/graph/rowwise"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/scheduler"
)

// Facts is what a graph shows.
type Facts struct {
	// Mixes says why a row's results may depend on other rows, or is nil if they are proven not to.
	Mixes      error
	Categories map[table.Column]*table.Categories
}

// Analyze imports a model's file, but compiles nothing of it.
func Analyze(path string, layouts map[string]table.Layout, options ...tenon.Option) (facts Facts, err error) {
	config, err := tenon.Configure(options...)
	if err != nil {
		return facts, err
	}
	err = scheduler.Load(onnx.File(path), config, func(d *scheduler.Draft) error {
		model, err := d.Import(config.Import.Outputs, nil)
		if err != nil {
			return err
		}
		facts = Facts{rowwise.ProveFixed(model.Graph, onnx.Names(model.Outputs)), categoriesOf(model.Graph, layouts)}
		return nil
	})
	return facts, err
}
