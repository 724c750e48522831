package registrar

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// resolveBackward chooses by the dtypes of the forward operator, and gives each gradient that of its value.
func (r *Registrar) resolveBackward(q Query, op operator.Backward) ([]Choice, error) {
	forward := q
	forward.Op = op.Of
	forward.Direction = backend.DirectionBackward
	forward.In = op.Forward(q.In)
	var err error
	forward.Out, err = operator.Infer(op.Of, forward.In)
	if err != nil {
		return nil, err
	}
	choices, err := r.Resolve(forward)
	for at := range choices {
		c := &choices[at]
		in, out := slices.Concat(c.InTypes, c.OutTypes, c.OutTypes)[:len(q.In)], slices.Clone(c.InTypes)
		for i, v := range q.In {
			if !v.Present() || i < len(op.Inputs) && op.Inputs[i].DimsOnly {
				in[i] = v.DType
			}
		}
		for i, v := range q.Out {
			if !v.Present() {
				out[i] = tensor.Undefined
			}
		}
		c.InTypes, c.OutTypes = in, out
	}
	return choices, err
}
