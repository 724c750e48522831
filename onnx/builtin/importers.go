// Package builtin holds the importers of the operators that Tenon supports, a family to a file.
package builtin

import (
	"slices"

	"github.com/tenon/tenon/onnx"
)

// The domains of the built-in importers. The default domain is "".
const (
	domainML        = "ai.onnx.ml"
	domainMicrosoft = "com.microsoft"
	domainPreview   = "ai.onnx.preview"
	domainTraining  = "ai.onnx.preview.training"
)

// Importers returns the built-in importers.
func Importers() []onnx.Importer {
	return refuseNewerOpsets(slices.Concat(
		onnx.Structural(),
		elementwiseImporters(),
		activationImporters(),
		reduceImporters(),
		randomImporters(),
		trainingImporters(),
		legacyImporters(),
		movementImporters(),
		indexingImporters(),
		sequenceImporters(),
		sampleImporters(),
		attentionImporters(),
		layerNormImporters(),
		linearImporters(),
		convImporters(),
		recurrentImporters(),
		signalImporters(),
		textImporters(),
		visionImporters(),
		featureImporters(),
		predictorImporters(),
		quantizedImporters(),
	))
}
