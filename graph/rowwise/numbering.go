package rowwise

import (
	"slices"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// numbering says that each element of row i's part of a value lies from i*stride to i*stride+most.
// Transformers number the rows so that each can gather its own mask. A shared value has no stride.
type numbering struct{ stride, most tensor.Dim }

// number returns the numbering of an operator's output, or nil.
func (p *prover) number(op operator.Operator, in []fact, out fact) *numbering {
	if out.DType != tensor.Int64 || len(in) == 0 {
		return nil
	}
	one := tensor.Fixed(1)
	switch op.(type) {
	case operator.Range:
		if limit, ok := scalar(in[1]); ok && isScalar(in[0], 0) && isScalar(in[2], 1) {
			if limit == p.rows {
				return &numbering{stride: one}
			} else if in[1].role == shared {
				return &numbering{most: limit.Sub(one)}
			}
		}
	case operator.Reshape, operator.Flatten, operator.Squeeze, operator.Unsqueeze, operator.Expand, operator.Cast:
		return in[0].numbering
	case operator.Mul:
		for i, x := range in {
			if k, ok := scalar(in[1-i]); ok && x.numbering != nil && in[1-i].role == shared && k.NonNegative() {
				return &numbering{x.numbering.stride.Mul(k), x.numbering.most.Mul(k)}
			}
		}
	case operator.Add:
		if a, b := in[0].numbering, in[1].numbering; a != nil && b != nil {
			return &numbering{a.stride.Add(b.stride), a.most.Add(b.most)}
		}
		for i, x := range in {
			if isScalar(in[1-i], 0) {
				return x.numbering
			}
		}
	}
	return nil
}

// numberedRole is the role of an output that comes from the rows' numbers.
func (p *prover) numberedRole(op operator.Operator, in []fact, out fact) role {
	if out.axis < 0 {
		return mixed
	}
	if _, counts := op.(operator.Range); counts && out.numbering != nil {
		return numbered
	}
	// The parts must move as those of any split value do.
	parts := slices.Clone(in)
	for i, f := range parts {
		if isNumbered(f) {
			parts[i].role = split
		}
	}
	switch op := op.(type) {
	case operator.Gather:
		if x, indices := in[0], in[1]; indices.role == numbered && x.isAxis(op.Axis) && p.staysInPart(x, indices.numbering) {
			return split
		}
	case operator.GatherND:
		if x := in[0]; in[1].role == addressed && op.BatchAxes == 0 && x.axis == 0 && p.staysInPart(x, in[1].numbering) {
			return split
		}
	case operator.Concat:
		last := out.Rank() - 1
		if in[0].role == numbered && (op.Axis == -1 || op.Axis == last) && in[0].Shape[last].Is(1) &&
			!slices.ContainsFunc(in[1:], isNumbered) && keepsApart(op, parts, out, 0) {
			return addressed
		}
	default:
		if out.numbering != nil && !slices.ContainsFunc(in, isAddressed) && countsOnlyShape(op, in, out) && keepsApart(op, parts, out, 0) {
			return numbered
		}
	}
	return mixed
}

// staysInPart reports whether each row's numbers index only its own part of x.
func (p *prover) staysInPart(x fact, n *numbering) bool {
	return x.role == split && x.Shape[x.axis].Same(p.rows.Mul(n.stride)) && n.stride.Sub(n.most).Sub(tensor.Fixed(1)).NonNegative()
}

func isNumbered(f fact) bool { return f.role == numbered || f.role == addressed }

func isAddressed(f fact) bool { return f.role == addressed }

func scalar(f fact) (tensor.Dim, bool) {
	if len(f.Values) != 1 {
		return tensor.Unknown(), false
	}
	return f.Values[0], !f.Values[0].IsUnknown()
}

func isScalar(f fact, n int) bool {
	d, _ := scalar(f)
	return d.Is(n)
}
