package quantized

import (
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
)

// byteRules keep images as channels-last bytes between layers.
func byteRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("channels stay last", rewrite.Lower, sinkConversion),
		rewrite.On("function of codes", rewrite.Lower, tabulate),
		rewrite.On("sum of codes", rewrite.Lower, lowerAdd),
		rewrite.On("integer layer and residual", rewrite.Lower, absorbAdd),
		rewrite.On("pool of codes", rewrite.Lower, lowerPool),
		rewrite.On("signs flipped twice", rewrite.Lower, cancelFlips),
	}
}

// sinkConversion lets a conversion with one scale work with channels last.
func sinkConversion(e *rewrite.Editor, n *graph.Node, op operator.Operator) {
	switch op.(type) {
	case quant.QuantizeLinear, quant.DequantizeLinear:
		if n.In[1].Len() != 1 {
			return
		}
	case quant.DynamicQuantizeLinear:
	default:
		return
	}
	if layout.IsLast(n.In[0]) {
		for i, v := range e.Add(op, withInput(n, 0, layout.Last(e, n.In[0]))...).Out {
			if i == 0 {
				v = layout.First(e, v)
			}
			e.Replace(n.Out[i], v)
		}
	}
}
