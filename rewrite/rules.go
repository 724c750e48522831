package rewrite

import "slices"

// Standard returns the rules that suit every backend.
func Standard() []Rule {
	return slices.Concat(
		controlRules(),
		cacheRules(),
		arithmeticRules(),
		idleRules(),
		reshapeRules(),
		transposeRules(),
		sliceRules(),
		sequenceRules(),
		lookupRules(),
		layerNormRules(),
		rotaryRules(),
		attentionRules(),
		quantizedRules(),
		fcRules(),
		convRules(),
		matMulRules(),
		rowRules(),
	)
}
