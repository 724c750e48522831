package rowwise

import (
	"slices"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// interleaves reports whether op folds the axes of a split value, up to and with the rows, into
// its first. PyTorch's attention does so to [sequence batch features] around its last layer.
func (p *prover) interleaves(op operator.Operator, in []fact, out fact) bool {
	_, reshapes := op.(operator.Reshape)
	x := in[0]
	return reshapes && x.role == split && !x.Shape[:x.axis].Size().Is(1) && in[1].role <= counted && out.axis == 0 &&
		out.Shape[0].Same(x.Shape[:x.axis].Size().Mul(p.rows)) && !slices.ContainsFunc(out.Shape, tensor.Dim.IsUnknown)
}

// interleavedRole is the role of an output that comes from an interleaved value.
func (p *prover) interleavedRole(op operator.Operator, in []fact, out fact) role {
	x := in[0]
	if x.role != interleaved || out.axis < 0 {
		return mixed
	}
	switch op.(type) {
	case operator.Reshape:
		if in[1].role <= counted && x.Shape[0].Same(out.Shape[:out.axis].Size().Mul(p.rows)) && countsOnlyShape(op, in, out) {
			return split
		}
	case operator.FC, operator.MatMul, operator.Pointwise:
		x.role = split // for these, which treat each place along the axis alone
		if allShared(in[1:]) && x.matches(out) && keepsApart(op, slices.Concat([]fact{x}, in[1:]), out, 0) {
			return interleaved
		}
	}
	return mixed
}

func isInterleaved(f fact) bool { return f.role == interleaved }
