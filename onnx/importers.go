package onnx

import "slices"

// Importers returns the built-in importers.
func Importers() []Importer {
	return slices.Concat(
		coreImporters(),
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
	)
}
