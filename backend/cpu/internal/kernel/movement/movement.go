// Package movement holds the kernels that rearrange, pick or make elements
// without computing on them, and those of sequences and optionals.
//
// Most serve every dtype: they see memory as bytes, and leave touching it to an
// [element] of the right size. Those that copy regular patterns describe them
// as strided moves, which one [copier] simplifies, tiles and shares out.
package movement

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/strided"
	"github.com/tenon/tenon/operator"
)

// Kernels returns the family's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		untyped("view", bindIdentity),
		backend.Shared{backend.NewBinder[func()]("view", bindView)}.Forward(operator.Reshape{}, operator.Flatten{}, operator.Squeeze{}, operator.Unsqueeze{}),
		untyped("dims", bindShape),
		untyped("count", bindSize),
		backend.Shared{backend.NewBinder[func()]("strided", bindStrided)}.Forward(strided.Operators()...),
		untyped("strided", bindConcat),
		untyped("strided", bindSplit),
		untyped("strided", bindPad),
		untyped("fill", bindConstantOfShape),
		backend.Forward(steps[float32]{}, steps[float64]{}, steps[int32]{}, steps[int64]{}),
		keyed[func(int64)]("fill", bindOneHot),
		indexed("slices", bindGather),
		indexed("elements", bindGatherElements),
		indexed("slices", bindGatherND),
		indexed("elements", bindScatterElements),
		indexed("slices", bindScatterND),
		keyed[func(backend.Any, backend.Any, int64)]("rows", bindTensorScatter),
		indexed("rows", bindTrilu),
		indexed("rows", bindReverseSequence),
		selectionKernels(),
		containerKernels(),

		floats.GradientOf[func(float32, int64) float32, func(float64, int64) float64](bindGatherBackward[float32], bindGatherBackward[float64]).Backward(operator.Gather{}),
		floats.Gradient(bindSliceBackward[float32], bindSliceBackward[float64]).Backward(operator.Slice{}),
		floats.Gradient(bindRepeatBackward[float32], bindRepeatBackward[float64]).Backward(operator.Expand{}, operator.Tile{}),
	)
}

type bindFunc[Op operator.Operator] func(op Op, n *backend.Node) (backend.Step, error)

// keyed makes a kernel of a bind function, with the dtypes of F as in a [backend.Sig].
//
//go:noinline
func keyed[F any, Op operator.Operator](name string, bind bindFunc[Op]) []backend.Kernel {
	var op Op
	binder := backend.NewBinder[F](name, func(op operator.Operator, n *backend.Node) (backend.Step, error) { return bind(op.(Op), n) })
	return backend.Shared{binder}.Forward(op)
}

// untyped makes a kernel for every dtype.
func untyped[Op operator.Operator](name string, bind bindFunc[Op]) []backend.Kernel {
	return keyed[func()](name, bind)
}

// indexed makes a kernel for every dtype whose second input is int64.
func indexed[Op operator.Operator](name string, bind bindFunc[Op]) []backend.Kernel {
	return keyed[func(backend.Any, int64)](name, bind)
}
