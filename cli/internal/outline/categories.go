package outline

import (
	"slices"

	"github.com/tenon/tenon/onnx"
)

// moving lists the operators that pass the elements of their inputs on as they are.
var moving = []string{"Identity", "Concat", "Gather", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Slice", "ai.onnx.ml.ArrayFeatureExtractor"}

// Categories returns, for each input that nothing but one-hot encoders read, the words that those know, sorted.
func Categories(o *onnx.Outline) map[string][]string {
	words, other := map[string][]string{}, map[string]bool{} // by value: what its encoders know, and whether more reads it
	for _, n := range slices.Backward(Sorted(o)) {
		known, encodes := n.Texts["cats_strings"]
		if slices.Contains(moving, Operator(n)) && len(n.Outputs) == 1 {
			known, encodes = words[n.Outputs[0]], !other[n.Outputs[0]]
		}
		for _, name := range reads(n) {
			words[name], other[name] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(words[name], known)))), other[name] || !encodes
		}
	}
	categories := map[string][]string{}
	for _, input := range o.Inputs {
		if !other[input.Name] && len(words[input.Name]) > 0 {
			categories[input.Name] = words[input.Name]
		}
	}
	return categories
}
