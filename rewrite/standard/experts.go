package standard

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/moe"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/qdq"
)

// expertRules serve what no kernel takes, such as weights that are inputs. They copy an expert's weights for each row that chose it.
func expertRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("product of experts", rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, _ moe.ExpertMatMul) {
			weights := e.Apply(operator.Gather{}, n.In[moe.Weight], n.In[moe.Chosen])
			e.Replace(n.Out[0], applyExperts(e, n.In[moe.Input], weights, n.In[moe.Chosen], n.Input(moe.Bias)))
		}),
		rewrite.On("product of quantised experts", rewrite.Decompose, decomposeQuantizedExperts),
	}
}

func decomposeQuantizedExperts(e *rewrite.Editor, n *graph.Node, op moe.ExpertMatMulNBits) {
	x, chosen := n.In[moe.NBitsInput], n.In[moe.NBitsChosen]
	depth, blocks := op.Blocks(n.In[moe.NBitsCodes].Info)
	gather := func(input int) *graph.Value { return e.Apply(operator.Gather{}, n.In[input], chosen) }
	unpack := func(input, count int) *graph.Value {
		return e.Cast(qdq.Unpack(e.Builder, gather(input), op.Bits, count), x.DType)
	}
	zeros := e.Scalar(x.DType, float64(int(1)<<(op.Bits-1)))
	if n.Input(moe.NBitsZeros) != nil {
		zeros = e.Apply(operator.Unsqueeze{}, unpack(moe.NBitsZeros, blocks), e.IntVector(-1))
	}
	codes := e.Apply(operator.Reshape{}, unpack(moe.NBitsCodes, depth), e.IntVector(0, 0, 0, blocks, depth/blocks))
	scales := e.Apply(operator.Unsqueeze{}, gather(moe.NBitsScales), e.IntVector(-1))
	weights := e.Apply(operator.Mul{}, e.Apply(operator.Sub{}, codes, zeros), scales)
	weights = e.Apply(operator.Reshape{}, weights, e.IntVector(0, 0, 0, depth))
	e.Replace(n.Out[0], applyExperts(e, x, weights, chosen, n.Input(moe.NBitsBias)))
}

// applyExperts multiplies x by weights of [rows, choices, N, K]. The bias may be nil.
func applyExperts(e *rewrite.Editor, x, weights, chosen, bias *graph.Value) *graph.Value {
	rows := e.Apply(operator.Unsqueeze{}, x, e.IntVector(2))
	y := e.Apply(operator.Squeeze{}, e.Apply(operator.MatMul{TransposeB: true}, rows, weights), e.IntVector(2))
	if bias == nil {
		return y
	}
	return e.Apply(operator.Add{}, y, e.Apply(operator.Gather{}, bias, chosen))
}
