// Package quantize makes a float32 model smaller and faster by storing its weights in a narrower dtype.
//
// It works from graph to graph, and uses only operators of ONNX's default domain, so [onnx.Export] can write the result:
//
//	result, err := quantize.Model(ctx, model, quantize.Options{To: tensor.Int8})
//	data, err := onnx.Export(result.Model, onnx.ExportOptions{})
//
// The model's inputs and outputs keep their names and types.
package quantize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/tensor"
)

// Options says how to quantise.
type Options struct {
	// To is one of [DTypes].
	//
	// With Float16 and BFloat16 the weights are rounded, and all arithmetic stays in float32.
	// With Int8, products and convolutions have a scale for each output channel, and quantise their inputs too.
	// With Int4, products have a scale for each block of weights and of their inputs, and convolutions are as with Int8.
	// With either, embedding tables have 8 bits and a scale for each row.
	To tensor.DType

	// Samples are typical inputs, on which the error is measured.
	Samples []tenon.Values
	// Calibrate fixes the ranges of the layers' inputs from the samples (static quantisation).
	// Otherwise each run finds them (dynamic quantisation). It needs Int8.
	Calibrate bool
	// MaxError, unless it is 0, bounds [Result.Error]: the most sensitive layers stay wider until that holds.
	MaxError float64

	// FullRange gives the weights of 8-bit layers all 8 bits, not 7. On x86 without
	// VNNI that is slower, and ONNX Runtime's sums may saturate.
	FullRange bool
	// BlockSize is how many 4-bit weights share a scale: a power of two from 16 to 256. 0 is 32.
	BlockSize int

	// Open are the options with which the model is run, such as its extensions.
	Open []tenon.Option
	// Progress, unless it is nil, is told how far the search for MaxError is.
	Progress func(done, total int)
}

// DTypes returns the dtypes that a model can be quantised to.
func DTypes() []tensor.DType {
	return []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Int8, tensor.Int4}
}

// Result is a quantised model.
type Result struct {
	// Model shares with the original the constants that did not change.
	Model  *onnx.Model
	Layers []Layer
	// Error is the [Distance] of the model's outputs from the original's over the samples, or 0 if there are none.
	Error float64
}

// Layer says what became of one node's weight.
type Layer struct {
	Node    string
	Weights int // how many numbers
	DType   tensor.DType
	// Widened says that the layer is wider than it could be, for the sake of MaxError.
	Widened bool
}

// ErrNoLayers says that a model has no float32 weights that the dtype suits.
var ErrNoLayers = errors.New("the model has no layer with float32 weights to quantise")

// Model returns a quantised copy of m, and leaves m as it is. If MaxError cannot be met, the error is a [*ToleranceError].
func Model(ctx context.Context, m *onnx.Model, options Options) (*Result, error) {
	options.BlockSize = cmp.Or(options.BlockSize, 32)
	if err := options.check(); err != nil {
		return nil, err
	}
	q, err := newQuantizer(ctx, m, options)
	if err != nil {
		return nil, err
	}
	narrowest := lists.Map(q.layers, func(l *layer) format { return l.formatFor(options) })
	if !slices.ContainsFunc(narrowest, format.changes) {
		return nil, fmt.Errorf("%w to %v", ErrNoLayers, options.To)
	}
	if options.Calibrate {
		if err := q.calibrate(ctx, narrowest); err != nil {
			return nil, fmt.Errorf("calibrating: %w", err)
		}
	}
	chosen, err := q.choose(ctx, narrowest)
	if err != nil {
		return nil, err
	}
	result := &Result{Model: new(*m), Error: chosen.distance}
	result.Model.Weights = nil
	result.Model.Graph, err = q.build(ctx, chosen.formats)
	if err != nil {
		return nil, err
	}
	for i, l := range q.layers {
		f := chosen.formats[i]
		result.Layers = append(result.Layers, Layer{Node: l.name, Weights: len(l.weight.values), DType: f.dtype(), Widened: f != narrowest[i]})
	}
	return result, nil
}

func (o Options) check() error {
	switch {
	case !slices.Contains(DTypes(), o.To):
		return fmt.Errorf("the dtype is %v, want one of %v", o.To, DTypes())
	case o.Calibrate && o.To != tensor.Int8:
		return fmt.Errorf("the dtype is %v, want int8 to calibrate", o.To)
	case !(o.MaxError >= 0):
		return fmt.Errorf("the largest error is %v, want 0 or more", o.MaxError)
	case len(o.Samples) == 0 && (o.Calibrate || o.MaxError > 0):
		return errors.New("there are no samples, want typical inputs to calibrate or to bound the error")
	case o.BlockSize < 16 || o.BlockSize > 256 || bits.OnesCount(uint(o.BlockSize)) != 1:
		return fmt.Errorf("the block size is %d, want a power of two from 16 to 256", o.BlockSize)
	}
	return nil
}
