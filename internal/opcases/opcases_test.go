package opcases_test

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/opcases"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestCasesFitTheirOperators(t *testing.T) {
	for _, c := range slices.Concat(opcases.Small(), opcases.Typical(), opcases.Weighted()) {
		params, _, _ := c.Op.Signature().Parse()
		infos := make([]operator.Info, len(c.In))
		for i, in := range c.In {
			dtype := tensor.Float32
			if in.Value != nil && in.Value.DType() != tensor.Float64 {
				infos[i] = operator.Constant(in.Value)
				continue
			} else if p := params.At(i); p.Variable == "" {
				dtype = p.DType
			}
			if in.Value != nil {
				in.Dims = in.Value.Dims()
			}
			if in.Dims != nil {
				infos[i] = operator.Tensor(dtype, tensor.ShapeOf(in.Dims...)...)
			}
		}
		if _, err := operator.Infer(c.Op, infos); err != nil {
			t.Errorf("%v: %v", c, err)
		}
	}
}
