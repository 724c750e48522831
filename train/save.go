package train

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx"
)

// Save writes the model with its trained weights as ONNX, atomically, as [onnx.Save] does. All else
// in a file survives, and the loss is no part of it. The source must still hold the model; it may be overwritten.
func (t *Trainer) Save(name string) error {
	return t.reopen(func(d draft) error {
		if t.source.graph == nil {
			return onnx.Save(name, d.Data, t.saveOptions(d))
		}
		g, err := toServe(t.source.graph, t.current())
		if err != nil {
			return err
		}
		m, err := onnx.ModelOf(g)
		if err != nil {
			return err
		}
		data, err := onnx.Export(m, onnx.ExportOptions{Rules: d.backendRules()})
		if err != nil {
			return err
		}
		return onnx.Save(name, data, onnx.SaveOptions{})
	})
}

// Model opens the model with the weights as they are now, to validate it or to serve it. Later steps leave it as it is.
func (t *Trainer) Model(options ...tenon.Option) (m *tenon.Model, err error) {
	err = t.reopen(func(d draft) error {
		if t.source.graph == nil {
			data, err := onnx.ReplaceWeights(d.Data, t.saveOptions(d))
			if err == nil {
				m, err = tenon.OpenBytes(data, options...)
			}
			return err
		}
		g, err := toServe(t.source.graph, t.current())
		if err == nil {
			m, err = tenon.OpenGraph(g, options...)
		}
		return err
	})
	return m, err
}

func (t *Trainer) saveOptions(d draft) onnx.SaveOptions {
	return onnx.SaveOptions{Weights: t.current(), External: d.Importing.External, Limits: d.Importing.Limits}
}

// reopen calls f with the source, between two steps, unless it has become another model.
func (t *Trainer) reopen(f func(draft) error) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.closed {
		return tenon.ErrClosed
	}
	// The context that bounded New may have ended long ago.
	return t.source.use(append(slices.Clip(t.options), tenon.OpenContext(context.Background())), func(d draft) error {
		if err := t.checkUnchanged(d); err != nil {
			return err
		}
		return f(d)
	})
}

func (t *Trainer) checkUnchanged(d draft) error {
	m, err := d.Read(t.config.Loss.Of, nil)
	if err == nil && t.sumFrozen(d, surveyOf(m)) != t.frozenSum {
		err = errors.New("its frozen weights are others")
	}
	if err != nil {
		return fmt.Errorf("the source has changed since training began: %w", err)
	}
	return nil
}
