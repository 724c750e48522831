// Package standard holds the rewrites that suit every backend, a family to a file.
package standard

import (
	"slices"

	"github.com/tenon/tenon/rewrite"
)

// Rules returns the rules that change no result beyond the order in which a sum or a product is rounded.
func Rules() []rewrite.Rule {
	return slices.Concat(
		controlRules(),
		expertRules(),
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
		liftRules(),
		matMulRules(),
		rowRules(),
	)
}
