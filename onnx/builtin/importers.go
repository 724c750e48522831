// Package builtin holds the importers of the operators that Tenon supports, a family to a file.
// An operator needs code here only if it is decomposed into others, or had another form in an older opset.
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

// Importers returns the built-in importers: those of this package, and for other operators those of [onnx.Standard].
func Importers() []onnx.Importer {
	importers := slices.Concat(
		elementwiseImporters(),
		activationImporters(),
		reduceImporters(),
		randomImporters(),
		trainingImporters(),
		legacyImporters(),
		movementImporters(),
		indexingImporters(),
		sampleImporters(),
		attentionImporters(),
		expertImporters(),
		layerNormImporters(),
		linearImporters(),
		convImporters(),
		recurrentImporters(),
		signalImporters(),
		textImporters(),
		featureImporters(),
		predictorImporters(),
		quantizedImporters(),
	)
	listed := map[string]bool{}
	for i, importer := range importers {
		importers[i].Export = nil // a saved model has only the default domain
		listed[importer.Domain+"."+importer.Name] = true
	}
	for _, entry := range onnx.Standard() {
		if entry.Import != nil && !listed[entry.Domain+"."+entry.Name] {
			importers = append(importers, entry)
		}
	}
	return refuseNewerOpsets(importers)
}
