// Package backend is the contract between the scheduler and kernels.
//
// A kernel computes one operator for one tuple of dtypes. It embeds its
// signature, from which its key comes, decides all it can when it is bound to
// dims, and returns a [Step] that only computes:
//
//	type negate[T tensor.Float] struct{ backend.In1[operator.Neg, T, T] }
//
//	func (k negate[T]) Bind(_ operator.Neg, n *backend.Node) (backend.Step, error) {
//		return backend.Split(n.Out[0].Len(), 1, func(f *backend.Frame, _, lo, hi int) {
//			x, y := k.Args(f)
//			for i := lo; i < hi; i++ {
//				y[i] = -x[i]
//			}
//		}), nil
//	}
//
//	kernels := backend.Forward(negate[float32]{}, negate[float64]{})
//
// Steps are shared by runs in flight, so they keep no state: memory comes
// through the [Frame].
//
// A backend with memory of its own also has a [Device]. The scheduler uploads
// its constants, lays out its memory and copies values to and from it. Its steps
// see spans in place of elements, and give [Work] to [Frame.Launch].
package backend

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Step computes a node's outputs, all of whose elements it must write. It is
// nil if there is nothing to do.
type Step func(f *Frame) error

// Binder is a kernel as its author writes it. A Name() string method names it;
// otherwise its type does. Once it is loaded, it may add "+" and the form that it has chosen.
type Binder[Op operator.Operator] interface {
	// function comes from an embedded [Sig], [In1], [In2] or [In3].
	function(*Op) any

	// Bind prepares a step for inputs whose dims are numbers and have passed the
	// operator's Infer. It is not called if every wanted output is an empty
	// tensor. It may [Decline], and the next candidate is then tried.
	Bind(op Op, n *Node) (Step, error)
}

// Loader is a [Binder] that has work to do once, such as packing weights.
type Loader[Op operator.Operator] interface {
	// Load sees dims that may be symbols, and returns the kernel to bind: most
	// often a copy of itself that holds the packed weights. It must copy what
	// it keeps of a constant, which may lie in a mapped file, and take that
	// memory from [NewWeights] or declare it with [Node.Reserve]. It may
	// [Decline]; if it does not, no later candidate is tried.
	Load(op Op, n *Node) (Binder[Op], error)
}

// ErrDeclined is wrapped by the errors of [Decline].
var ErrDeclined = errors.New("declined")

// Decline returns the error by which a kernel leaves a node to the next candidate.
func Decline(reason string) error { return fmt.Errorf("%w: %s", ErrDeclined, reason) }

// Direction tells an operator's own computation from that of its gradient.
type Direction uint8

// The directions.
const (
	DirectionForward Direction = iota
	DirectionBackward
)

// String returns "forward" or "backward".
func (d Direction) String() string { return [...]string{"forward", "backward"}[d] }

// Key says what a kernel computes. It has a dtype for each parameter of the
// operator's signature; Undefined, or a missing entry at the end, matches any value.
type Key struct {
	Operator  reflect.Type
	Direction Direction
	In, Out   []tensor.DType
}

// String gives the key, such as "Add(float32, float32) float32".
func (k Key) String() string {
	text := fmt.Sprintf("%s(%s) %s", k.Operator.Name(), dtypeList(k.In), dtypeList(k.Out))
	if k.Direction == DirectionBackward {
		return "backward " + text
	}
	return text
}

func dtypeList(dtypes []tensor.DType) string {
	names := make([]string, len(dtypes))
	for i, d := range dtypes {
		names[i] = "any"
		if d != tensor.Undefined {
			names[i] = d.String()
		}
	}
	return strings.Join(names, ", ")
}

// Kernel is a [Binder] in the form that a registrar keeps.
type Kernel struct {
	Key
	Name string // tells it from other candidates with the same key

	binder any
	call   caller
	err    error
}

type stage uint8

const (
	asking stage = iota // whether the binder is a Loader
	loading
	binding
)

// call reaches a binder's methods. Each operator has a copy of it in the binary, so it is one small function.
func call[Op operator.Operator](binder any, at stage, op operator.Operator, n *Node) (any, Step, error) {
	if at == binding {
		step, err := binder.(Binder[Op]).Bind(op.(Op), n)
		return nil, step, err
	}
	loader, _ := binder.(Loader[Op])
	if at == asking {
		return loader, nil, nil
	}
	loaded, err := loader.Load(op.(Op), n)
	return loaded, nil, err
}

type caller func(binder any, at stage, op operator.Operator, n *Node) (any, Step, error)

// Forward returns kernels that compute an operator, in order of preference.
func Forward[Op operator.Operator](binders ...Binder[Op]) []Kernel {
	return kernels(DirectionForward, binders)
}

//go:noinline
func kernels[Op operator.Operator](direction Direction, binders []Binder[Op]) []Kernel {
	var op Op
	list := make([]Kernel, len(binders))
	for i, b := range binders {
		list[i].init(direction, op, b, call[Op], b.function(nil))
	}
	return list
}

// init is the part of kernels that need not be copied for each operator.
//
//go:noinline
func (k *Kernel) init(direction Direction, op, binder any, reach caller, function any) {
	k.Operator, k.Direction, k.Name, k.binder, k.call = reflect.TypeOf(op), direction, nameOf(binder), binder, reach
	k.In, k.Out, k.err = funcDTypes(function)
}

func nameOf(binder any) string {
	if named, ok := binder.(interface{ Name() string }); ok {
		return named.Name()
	}
	name, _, _ := strings.Cut(reflect.TypeOf(binder).Name(), "[")
	return name
}

// Err reports a kernel that does not fit its operator's signature.
func (k Kernel) Err() error {
	if k.call == nil {
		return errors.New("the kernel was not made by Forward, Backward or Func")
	}
	in, out, err := reflect.Zero(k.Operator).Interface().(operator.Operator).Signature().Parse()
	err = errors.Join(k.err, err)
	if err != nil {
		return fmt.Errorf("kernel %q of %s: %w", k.Name, k.Operator.Name(), err)
	}
	if len(k.In) > len(in) || len(k.Out) > len(out) {
		return fmt.Errorf("kernel %q is %v, but the operator has %d inputs and %d outputs", k.Name, k.Key, len(in), len(out))
	}
	return nil
}

// Loads reports whether the kernel is a [Loader].
func (k Kernel) Loads() bool {
	loader, _, _ := k.call(k.binder, asking, nil, nil)
	return loader != nil
}

// Load returns the kernel as it is after [Loader.Load], if it has that method.
func (k Kernel) Load(op operator.Operator, n *Node) (Kernel, error) {
	var err error
	if k.Loads() {
		k.binder, _, err = k.call(k.binder, loading, forwardView(op, n), n)
	}
	if named, ok := k.binder.(interface{ Name() string }); ok && err == nil {
		k.Name = named.Name() // loading may have chosen among its forms
	}
	return k, err
}

// Bind calls [Binder.Bind].
func (k Kernel) Bind(op operator.Operator, n *Node) (Step, error) {
	_, step, err := k.call(k.binder, binding, forwardView(op, n), n)
	return step, err
}
