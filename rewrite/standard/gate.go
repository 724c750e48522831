package standard

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

// GELU, SiLU and hard swish are each x times a gate that rises from 0 to 1.
// Exporters order and group their arithmetic in many ways, so the rules
// here multiply it out, on both sides of the gate, and compare coefficients.

func gateRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("GELU", rewrite.Fuse, func(e *rewrite.Editor, n *graph.Node, _ operator.Erf) {
			fuseGate(e, n, oddGate(cubic{1: 1 / math.Sqrt2}, operator.Gelu{}))
		}),
		rewrite.On("GELU by tanh", rewrite.Fuse, func(e *rewrite.Editor, n *graph.Node, _ operator.Tanh) {
			const slope = math.Sqrt2 / math.SqrtPi
			fuseGate(e, n, oddGate(cubic{1: slope, 3: slope * 0.044715}, operator.Gelu{Tanh: true}))
		}),
		rewrite.On("swish", rewrite.Fuse, func(e *rewrite.Editor, n *graph.Node, _ operator.Sigmoid) {
			fuseGate(e, n, func(argument cubic, dtype tensor.DType) (gate, bool) {
				alpha := float32(argument[1])
				return gate{scale: 1, timesX: operator.Swish{Alpha: alpha}}, argument.near(cubic{1: float64(alpha)}, dtype)
			})
		}),
		rewrite.On("hard swish", rewrite.Fuse, func(e *rewrite.Editor, n *graph.Node, op operator.HardSigmoid) {
			fuseGate(e, n, func(argument cubic, _ tensor.DType) (gate, bool) {
				return gate{scale: 1, timesX: operator.HardSwish{Alpha: op.Alpha, Beta: op.Beta}}, argument == cubic{1: 1}
			})
		}),
		rewrite.On("hard gate", rewrite.Fuse, fuseHardGate),
	}
}

// fuseHardGate makes a HardSigmoid of a scaled clamp. That multiplies before it adds, and by numbers
// of float32, so the ramp must lie near 0, where nothing cancels, and must still reach 0 and 1 at its ends.
func fuseHardGate(e *rewrite.Editor, n *graph.Node, op operator.Clamp) {
	low, width := float64(op.Min), float64(op.Max)-float64(op.Min)
	if !(width > 0 && width < math.MaxFloat32 && math.Abs(low) <= width) || n.Out[0].DType == tensor.Float64 || rounding.Shows(e.Graph, n.Out[0]) {
		return
	}
	fuseGate(e, n, func(argument cubic, _ tensor.DType) (gate, bool) {
		alpha, beta := argument[1]/width, (argument[0]-low)/width
		hard := operator.HardSigmoid{Alpha: float32(alpha), Beta: float32(beta)}
		fits := argument == cubic{argument[0], argument[1]} && beta >= 0 && beta <= 1 && !isExtremeFactor(alpha) && meetsEnds(hard, alpha, beta)
		return gate{1 / width, -low / width, operator.HardSwish{Alpha: hard.Alpha, Beta: hard.Beta}, hard}, fits
	})
}

// meetsEnds reports whether op reaches 0 and 1 where alpha*x + beta does, whether or not its product is rounded.
func meetsEnds(op operator.HardSigmoid, alpha, beta float64) bool {
	at := func(level float64) (fused, rounded float32) {
		x := float32((level - beta) / alpha)
		return float32(float64(op.Alpha)*float64(x) + float64(op.Beta)), float32(op.Alpha*x) + op.Beta
	}
	fusedLow, roundedLow := at(0)
	fusedHigh, roundedHigh := at(1)
	return max(fusedLow, roundedLow) <= 0 && min(fusedHigh, roundedHigh) >= 1
}

// gate says how a function's result g is brought to rise from 0 to 1, as scale*g + shift, and what stands for that.
type gate struct {
	scale, shift  float64
	timesX, alone operator.Operator // alone may be nil
}

// recognizer returns the gate that a function is, given its argument as a polynomial in x.
type recognizer func(argument cubic, dtype tensor.DType) (gate, bool)

// oddGate recognises an odd function that rises from -1 to 1, of the wanted argument or its negation.
func oddGate(want cubic, timesX operator.Operator) recognizer {
	return func(argument cubic, dtype tensor.DType) (gate, bool) {
		sign := math.Copysign(1, argument[1])
		return gate{scale: sign / 2, shift: 0.5, timesX: timesX}, argument.near(want.scaled(sign), dtype)
	}
}

func fuseGate(e *rewrite.Editor, n *graph.Node, recognize recognizer) {
	g := n.Out[0]
	if !g.DType.IsFloat() {
		return
	}
	var bare struct {
		result, x *graph.Value
		op        operator.Operator
	}
	for _, x := range sources(n.In[0], maxExpansionDepth) {
		argument, ok := expand(n.In[0], x, nil, maxExpansionDepth)
		if !ok {
			continue
		}
		found, ok := recognize(argument[0], g.DType)
		for v, steps := g, 0; ok && steps < maxExpansionDepth; steps++ {
			var formula expansion
			formula, ok = expand(v, x, g, maxExpansionDepth)
			if !ok {
				break
			}
			switch {
			case formula.near(expansion{{1: found.shift}, {1: found.scale}}, g.DType):
				e.Replace(v, e.Apply(found.timesX, x))
				return
			case found.alone != nil && (v != g || x != n.In[0]) && formula.near(expansion{{found.shift}, {found.scale}}, g.DType):
				bare.result, bare.x, bare.op = v, x, found.alone
			}
			ok = v.SoleReader() != nil
			if ok {
				v = v.SoleReader().Out[0]
			}
		}
	}
	if bare.op != nil {
		e.Replace(bare.result, e.Apply(bare.op, bare.x))
	}
}
