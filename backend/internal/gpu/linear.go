package gpu

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func linearKernels(d *device) []backend.Kernel {
	narrowWeights := define(d, "product", bindFC).forward(tensor.Float32)
	narrowWeights[0].In[1] = tensor.Float16
	return slices.Concat(
		define(d, "product", bindFC).forward(floats...),
		narrowWeights,
		define(d, "product", bindMatMul).forward(floats...),
		define(d, "product", bindFCGradient).backward(floats...),
	)
}

// The inputs of FC and Conv.
const (
	inX = iota
	inWeight
	inBias
	inResidual
)

// layerDims returns the sizes of a layer's product, whose result is y.
func layerDims(op operator.FC, weight, y operator.Info) (m, n, k int) {
	dims := weight.Dims()
	k, n = dims[0], dims[1]
	if op.TransposeW {
		k, n = n, k
	}
	return y.Len() / max(n, 1), n, k
}

func bindFC(op operator.FC, p *plan) {
	m, n, k := layerDims(op, p.In[inWeight], p.Out[0])
	q := matrices(m, n, k, false, op.TransposeW)
	q.activation = op.Activation
	p.multiply(plain, q, factors{a: p.input(inX), b: p.input(inWeight), bias: in(inBias), residual: in(inResidual), c: out(0)})
}

// bare returns the factors of a product that has no bias and no residual.
func bare(a, b operand, c span) factors {
	return factors{a: a, b: b, bias: absent, residual: absent, c: c}
}

func bindFCGradient(op operator.FC, p *plan) {
	x, w, dy := p.input(inX), p.input(inWeight), p.input(p.OutGradient(0))
	m, n, k := layerDims(op, w.Info, dy.Info)
	if p.wants(inX) {
		p.multiply(plain, matrices(x.Len()/k, k, n, false, !op.TransposeW), bare(dy, w, out(inX)))
	}
	if p.wants(inWeight) && op.TransposeW {
		p.multiply(plain, matrices(n, k, m, true, false), bare(dy, x, out(inWeight)))
	} else if p.wants(inWeight) {
		p.multiply(plain, matrices(k, n, m, true, false), bare(x, dy, out(inWeight)))
	}
	p.addendGradients(m, n, 1)
}

// wants reports whether an output is wanted and has elements.
func (p *plan) wants(output int) bool { return output < len(p.Out) && p.Out[output].Len() > 0 }

// addendGradients gives those of the bias and the residual of a layer, whose result is [outer, channels, inner].
func (p *plan) addendGradients(outer, channels, inner int) {
	if p.wants(inBias) {
		p.reduce(fold{}, p.input(p.OutGradient(0)), out(inBias), []int{outer, channels, inner}, 0, 2)
	}
	if p.wants(inResidual) {
		p.View(inResidual, p.OutGradient(0), 0)
	}
}

// asMatrices returns a factor's batch dims, and its last two after any transposition. A vector is one row.
func asMatrices(v operator.Info, transposed bool) (batch []int, rows, columns int) {
	dims := v.Dims()
	split := len(dims) - 2
	switch {
	case split < 0:
		return nil, 1, dims[0]
	case transposed:
		return dims[:split], dims[split+1], dims[split]
	}
	return dims[:split], dims[split], dims[split+1]
}

func bindMatMul(op operator.MatMul, p *plan) {
	a, b := p.input(0), p.input(1)
	aBatch, m, k := asMatrices(a.Info, op.TransposeA)
	bBatch, _, n := asMatrices(b.Info, op.TransposeB)
	if b.Rank() == 1 {
		n = 1
	}
	transposeA, batch := op.TransposeA && m > 1, p.Out[0].Dims()[:max(len(aBatch), len(bBatch))]
	of := bare(a, b, out(0))
	if b.Len() == k*n && k > 0 && !transposeA { // all of a is one matrix
		m = p.Out[0].Len() / n
	} else {
		of.batch = broadcast(batch, aBatch, bBatch, batch)
		for i, own := range of.batch.axes {
			of.batch.axes[i].step = place{own.step[0] * m * k, own.step[1] * k * n, own.step[2] * m * n}
		}
	}
	q := matrices(m, n, k, transposeA, op.TransposeB || n == 1)
	q.scale = cmp.Or(op.Scale, 1)
	p.multiply(plain, q, of)
}
