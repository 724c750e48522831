package builtin

import (
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
)

func visionImporters() []onnx.Importer {
	return []onnx.Importer{
		onnx.Direct[operator.NonMaxSuppression]("", "NonMaxSuppression"),
		onnx.Direct[operator.ImageDecoder]("", "ImageDecoder"),
	}
}
