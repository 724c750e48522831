package scheduler

import (
	"cmp"
	"slices"
	"weak"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// A second plan is compiled from the model's bytes, long after they were borrowed. So that nobody need
// keep the weights twice, the compiler tells the source which of them it can write again from the first plan.

// restorer writes the bytes of a constant.
type restorer = func(into []byte) error

// origin is the borrowed matrix that a constant was transposed or cast from.
type origin struct {
	source     *tensor.Tensor
	transposed bool
}

func copier(data []byte) restorer {
	return func(into []byte) error {
		copy(into, data)
		return nil
	}
}

// noteOrigin remembers that result, which n gave, can be turned back into n's input.
func (c *compiler) noteOrigin(n *graph.Node, result *tensor.Tensor) {
	source := n.Input(0)
	if c.contents == nil || source == nil || result == nil || !c.contents.Holds(source.Const.Bytes()) {
		return
	}
	from := origin{source: source.Const}
	switch op := n.Op.(type) {
	case operator.Transpose:
		from.transposed = slices.Equal(op.Perm, []int{1, 0})
		if !from.transposed {
			return
		}
	case operator.Cast:
		// A weight that comes back rounded will be rounded to the same again.
		if stored := op.To == c.StoredAs && source.DType == tensor.Float32; !stored && !op.To.Holds(source.DType) {
			return
		}
	default:
		return
	}
	c.origins[weak.Make(result)] = from
}

func (c *compiler) noteUnpackers(unpackers []backend.Unpacker, in []operator.Info, dtypes []tensor.DType) {
	for _, u := range unpackers {
		if c.contents != nil && !c.folding && in[u.In].DType == dtypes[u.In] {
			c.contents.Packed(in[u.In].Const, u.Unpack)
		}
		c.noteCopy(in[u.In].Const, dtypes[u.In], func(into []byte) error {
			u.Unpack(into)
			return nil
		})
	}
}

// noteCopy says that restore writes the elements of t, as dtype.
func (c *compiler) noteCopy(t *tensor.Tensor, dtype tensor.DType, restore restorer) {
	const worthNoting = 4 << 10
	if c.contents == nil || c.folding || t == nil || len(t.Bytes()) < worthNoting {
		return
	}
	from := cmp.Or(c.origins[weak.Make(t)], origin{source: t})
	if !c.contents.Holds(from.source.Bytes()) {
		return
	}
	if from.transposed || dtype != from.source.DType() {
		restore = undoing(restore, operator.Constant(t).As(dtype), from.transposed, from.source.DType())
	}
	c.contents.Copied(from.source.Bytes(), restore)
}

// undoing returns the restorer of a constant's origin, given that of a copy of the kept type.
func undoing(restore restorer, kept operator.Info, transposed bool, original tensor.DType) restorer {
	return func(into []byte) error {
		held := tensor.New(kept.DType, kept.Dims()...)
		if err := restore(held.Bytes()); err != nil {
			return err
		}
		if transposed {
			held = swapAxes(held, 1, 2)
		}
		copy(into, castConstant(held, original).Bytes())
		return nil
	}
}
