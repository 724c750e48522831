package train

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/tensor"
)

// Save writes the model with its trained weights as ONNX, atomically, as [onnx.Save] does. All else
// in a file survives, and the loss is no part of it. The source must still hold the model; it may be overwritten.
//
// With a new head from [Loss.Build], the model is written anew, as [onnx.Export] does, and has the head's results as further outputs.
func (t *Trainer) Save(name string) error {
	return t.reopen(func(d draft, m *onnx.Model) error {
		if m == nil {
			return onnx.Save(name, d.Contents.Data, t.saveOptions(d))
		}
		data, err := onnx.Export(m, onnx.ExportOptions{Rules: d.backendRules(), Importers: d.Config.Import.Importers})
		if err != nil {
			return err
		}
		return onnx.Save(name, data, onnx.SaveOptions{})
	})
}

// Model opens the model with the weights as they are now, to validate it or to serve it. Later steps leave it as it is.
func (t *Trainer) Model(options ...tenon.Option) (opened *tenon.Model, err error) {
	err = t.reopen(func(d draft, m *onnx.Model) error {
		if m == nil {
			data, err := onnx.ReplaceWeights(d.Contents.Data, t.saveOptions(d))
			if err == nil {
				opened, err = tenon.OpenBytes(data, options...)
			}
			return err
		}
		if t.source.graph == nil {
			ownConstants(m.Graph) // the file is about to be unmapped
		}
		opened, err = tenon.OpenGraph(m.Graph, options...)
		return err
	})
	return opened, err
}

// rebuilt returns the model to serve, or nil if that is the source's file with other weights.
func (t *Trainer) rebuilt(d draft) (*onnx.Model, error) {
	if m, err := t.withHead(d); m != nil || err != nil || t.source.graph == nil {
		return m, err
	}
	g := t.source.graph.Clone()
	if err := errors.Join(setWeights(allValues(g), t.modelWeights()), leaveTraining(g)); err != nil {
		return nil, err
	}
	return onnx.ModelOf(g)
}

// modelWeights returns the trained weights other than those that the loss makes.
func (t *Trainer) modelWeights() map[string]*tensor.Tensor {
	weights := t.current()
	maps.DeleteFunc(weights, func(name string, _ *tensor.Tensor) bool { return t.madeByLoss(name) })
	return weights
}

func (t *Trainer) saveOptions(d draft) onnx.SaveOptions {
	return onnx.SaveOptions{Weights: t.modelWeights(), External: d.Contents.External, Limits: d.Config.Limits}
}

// reopen calls f with the source and what [Trainer.rebuilt] makes of it, between two steps, unless it has become another model.
func (t *Trainer) reopen(f func(draft, *onnx.Model) error) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.closed {
		return tenon.ErrClosed
	}
	// The context that bounded New may have ended long ago.
	return t.source.use(append(slices.Clip(t.options), tenon.OpenContext(context.Background())), func(d draft) error {
		m, err := d.Import(t.config.Loss.Of, nil)
		if err == nil && t.sumFrozen(d, surveyOf(m)) != t.frozenSum {
			err = errors.New("its frozen weights are others")
		}
		if err != nil {
			return fmt.Errorf("the source has changed since training began: %w", err)
		}
		served, err := t.rebuilt(d)
		if err != nil {
			return err
		}
		return f(d, served)
	})
}
