package rowwise

import (
	"slices"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/ml"
)

// keepsApart reports whether each row's part of an output comes from that row's
// parts of the inputs, wherever the row stands.
func keepsApart(op operator.Operator, in []fact, out fact, output int) bool {
	infos := lists.Map(in, func(f fact) operator.Info { return f.Info })
	axes := operator.InputAxes(op, infos, operator.OutputAxis{Info: out.Info, Output: output, Axis: out.axis})
	if axes == nil {
		return false
	}
	for i, f := range in {
		if f.Present() && !f.fits(axes[i]) {
			return false
		}
	}
	return true
}

// fits reports whether an input has its rows where [operator.Separable] wants them.
func (f fact) fits(axis int) bool {
	switch axis {
	case operator.Whole:
		return f.role == shared
	case operator.DimsOnly:
		return f.role == shared || f.role == counted
	}
	return f.role == split && f.axis == axis
}

// givesMaps reports whether op gives a sequence with one map for each row.
func givesMaps(op operator.Operator, in []fact) bool {
	_, zips := op.(ml.ZipMap)
	return zips && in[0].role == split && in[0].Rank() == 2 && in[0].axis == 0
}

// matches reports whether f is split as out is.
func (f fact) matches(out fact) bool {
	return f.role == split && f.axis == out.axis && f.Ranked() && f.Shape[f.axis].Same(out.Shape[out.axis])
}

// isAxis reports whether the rows lie along an axis, which may count from the end.
func (f fact) isAxis(axis int) bool { return axis == f.axis || axis+f.Rank() == f.axis }

func allShared(in []fact) bool {
	return !slices.ContainsFunc(in, func(f fact) bool { return f.role != shared })
}
