package quantize

import (
	"context"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/scheduler"
)

// File is [Model] for a model's file. It returns the quantised model as ONNX, for [onnx.Save] or [tenon.OpenBytes].
func File(ctx context.Context, name string, options Options) (data []byte, layers []Layer, err error) {
	config, err := tenon.Configure(options.Open...)
	if err != nil {
		return nil, nil, err
	}
	err = scheduler.Load(onnx.File(name), config, func(d *scheduler.Draft) error {
		m, err := d.Import(nil, nil)
		if err != nil {
			return err
		}
		result, err := Model(ctx, m, options)
		if err != nil {
			return err
		}
		layers = result.Layers
		data, err = onnx.Export(result.Model, onnx.ExportOptions{Importers: config.Import.Importers})
		return err
	})
	return data, layers, err
}
