package bench

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/quantize"
	"github.com/tenon/tenon/tensor"
)

// modelFile is a model with its weights in some dtype.
type modelFile struct {
	path      string
	dtype     tensor.DType
	quantized []byte
}

func (m Model) files(dtypes []tensor.DType) (files []modelFile) {
	for _, path := range append([]string{m.Path}, m.Others...) {
		for _, dtype := range dtypes {
			files = append(files, modelFile{path: path, dtype: dtype})
		}
	}
	return files
}

func (f *modelFile) name() string {
	return strings.TrimSuffix(filepath.Join(filepath.Base(filepath.Dir(f.path)), filepath.Base(f.path)), string(filepath.Separator)+"model.onnx")
}

// quantize makes the model that open reads, if the dtype is an integer.
func (f *modelFile) quantize(ctx context.Context, options Options) (err error) {
	if f.dtype.IsInteger() {
		f.quantized, _, err = quantize.File(ctx, f.path, quantize.Options{To: f.dtype, Open: []tenon.Option{tenon.With(options.Extensions...)}})
	}
	return err
}

func (f *modelFile) open(options ...tenon.Option) (*tenon.Model, error) {
	if f.quantized != nil {
		return tenon.OpenBytes(f.quantized, options...)
	}
	return tenon.Open(f.path, append(options, tenon.StoreWeights(f.dtype))...)
}
