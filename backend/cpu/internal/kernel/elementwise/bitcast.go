package elementwise

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type bitCast struct {
	backend.In1[operator.BitCast, backend.Any, backend.Any]
}

func (bitCast) Bind(op operator.BitCast, n *backend.Node) (backend.Step, error) {
	spare := 8 - op.To.Bits()
	if op.To != tensor.Bool && spare <= 0 {
		n.View(0, 0, 0)
		return nil, nil
	}
	// In memory a bool is 0 or 1, and what is narrower than a byte is extended to one.
	return mapRows(n, costScalar, func(y, x []uint8) {
		for i, v := range x {
			switch {
			case op.To == tensor.Bool:
				y[i] = min(v, 1)
			case op.To.IsSigned():
				y[i] = uint8(int8(v<<spare) >> spare)
			default:
				y[i] = v << spare >> spare
			}
		}
	})
}
