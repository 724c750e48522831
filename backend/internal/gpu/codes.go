package gpu

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// The inputs of MatMulNBits after x.
const (
	inCodes = 1 + iota
	inScales
	inZeros
	inGroups
	inCodedBias
)

func codeKernels(d *device) []backend.Kernel {
	k := define(d, "codes", bindMatMulNBits).unless(func(_ operator.Operator, n *backend.Node) string {
		if n.In[inGroups].Present() {
			return "its blocks are runs of rows"
		}
		return ""
	})
	packedZeros := k.forward(floats...)
	for _, each := range packedZeros {
		each.In[inZeros] = tensor.Uint8
	}
	return slices.Concat(packedZeros, k.forward(floats...))
}

type coding struct {
	team              team
	m, n, k, bits     int
	block             divisor
	blocks, zeroBytes int
	narrow            bool
}

func bindMatMulNBits(op quant.MatMulNBits, p *plan) {
	const fewRows = 4
	x := p.input(inX)
	c := coding{m: x.Len() / op.K, n: op.N, k: op.K, bits: op.Bits, block: divisor(op.BlockSize), blocks: op.Blocks(), narrow: narrow(x.Info)}
	if p.In[inZeros].DType == tensor.Uint8 {
		c.zeroBytes = ceilDiv(c.blocks*c.bits, 8)
	}
	if c.m <= fewRows {
		var groups int
		c.team, groups = p.team(c.m*c.n, ceilDiv(c.k, 8), true)
		p.launchGroups(p.codes, "multiply_codes", groups, c, spans{x.span, in(inCodes), in(inScales), in(inZeros), in(inCodedBias)}, spans{out(0)})
		return
	}
	p.limit(c.n * c.k)
	weights := operand{operator.Tensor(x.DType), p.scratch(ceilDiv(c.n*c.k*x.DType.Size(), 4))}
	p.launchGroups(p.codes, "expand_codes", c.n, c, spans{in(inCodes), in(inScales), in(inZeros)}, spans{weights.span})
	p.multiply(plain, matrices(c.m, c.n, c.k, false, true), factors{a: x, b: weights, bias: in(inCodedBias), residual: absent, c: out(0)})
}
