package backend

import "github.com/tenon/tenon/operator"

// Shared is kernels that serve several operators, in order of preference. Each has
// [operator.Operator] in its signature, and tells the operators apart when it is bound:
//
//	type function[T tensor.Float] struct{ backend.In1[operator.Operator, T, T] }
//
//	kernels := backend.Shared{function[float32]{}, function[float64]{}}.Forward(operator.Sin{}, operator.Cos{})
//
// A kernel that is generic over its operator does the same, but is compiled and linked once for each.
type Shared []Binder[operator.Operator]

// Forward is [Forward] for the type of each operator.
func (s Shared) Forward(ops ...operator.Operator) []Kernel { return s.kernels(DirectionForward, ops) }

// Backward is [Backward] for the type of each operator.
func (s Shared) Backward(ops ...operator.Operator) []Kernel { return s.kernels(DirectionBackward, ops) }

func (s Shared) kernels(direction Direction, ops []operator.Operator) []Kernel {
	list := make([]Kernel, len(ops)*len(s))
	for i, op := range ops {
		for j, b := range s {
			list[i*len(s)+j].init(direction, op, b, call[operator.Operator], b.function(nil))
		}
	}
	return list
}

// BindFunc is [Binder.Bind] for a kernel of a [Shared].
type BindFunc func(op operator.Operator, n *Node) (Step, error)

// NewBinder returns a kernel for a [Shared] that has the dtypes of F, as in a [Sig].
func NewBinder[F any](name string, bind BindFunc) Binder[operator.Operator] {
	return &funcBinder{name, (*F)(nil), bind}
}

type funcBinder struct {
	name      string
	signature any
	bind      BindFunc
}

func (b *funcBinder) function(*operator.Operator) any { return b.signature }

func (b *funcBinder) Name() string { return b.name }

func (b *funcBinder) Bind(op operator.Operator, n *Node) (Step, error) { return b.bind(op, n) }
