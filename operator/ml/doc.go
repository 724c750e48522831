// Package ml declares the operators of classical machine learning: trees,
// support vector machines, lookups and maps.
//
// They are fewer than those of ONNX's domain ai.onnx.ml, whose importers decompose
// the rest into ordinary operators. A LinearClassifier, for one, is an FC, an
// ArgMax and a Gather of its labels, and a LabelEncoder is a [Lookup] and a Gather.
package ml
