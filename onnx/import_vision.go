package onnx

import "github.com/tenon/tenon/operator"

func visionImporters() []Importer {
	return []Importer{
		Direct[operator.NonMaxSuppression]("", "NonMaxSuppression"),
		Direct[operator.ImageDecoder]("", "ImageDecoder"),
	}
}
