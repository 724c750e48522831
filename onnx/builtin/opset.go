package builtin

import "github.com/tenon/tenon/onnx"

// newestOpsets has the last version of each domain that the importers were written against, which is ONNX 1.23's.
// com.microsoft is not here: its operators change while its version stays 1.
var newestOpsets = map[string]int{"": 28, domainML: 5, domainPreview: 1, domainTraining: 1}

// refuseNewerOpsets makes importers fail on a later version of their domain, which may have given any operator another meaning.
func refuseNewerOpsets(importers []onnx.Importer) []onnx.Importer {
	for i, importer := range importers {
		newest, versioned := newestOpsets[importer.Domain]
		if !versioned {
			continue
		}
		importers[i].Import = func(n *onnx.Node) {
			if n.Opset > newest {
				n.Failf("opset %d is not supported: it may have changed the operator, which Tenon knows up to opset %d; "+
					"use a newer Tenon, or export the model for that opset", n.Opset, newest)
				return
			}
			importer.Import(n)
		}
	}
	return importers
}
