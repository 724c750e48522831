package backend

import (
	"fmt"
	"reflect"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Any matches, in a signature, a value of every dtype and kind. Its elements are bytes.
type Any byte

// Elem admits the types that a signature may name.
type Elem interface{ tensor.Elem | Any }

// Sig gives a kernel that embeds it the key of Op and of F, a function type
// with an element type for each input and output:
//
//	backend.Sig[operator.TopK, func(T, int64) (T, int64)]
//
// A variadic parameter counts once. Parameters left out at the end take the
// dtype that F gives their type variable, or else are [Any].
type Sig[Op operator.Operator, F any] struct{}

//nolint:unused // it is called through Binder, which the linter cannot see for a generic type
func (Sig[Op, F]) function(*Op) any {
	return (*F)(nil) // every kernel has a copy of this method, so reflection stays out of it
}

func funcDTypes(pointer any) (in, out []tensor.DType, err error) {
	f := reflect.TypeOf(pointer).Elem()
	if f.Kind() != reflect.Func {
		return nil, nil, fmt.Errorf("its signature is %v, want a function type", f)
	}
	all := make([]tensor.DType, 0, f.NumIn()+f.NumOut())
	add := func(t reflect.Type) {
		dtype := tensor.DTypeFor(t)
		if dtype == tensor.Undefined && t != reflect.TypeFor[Any]() {
			err = fmt.Errorf("its signature has %v, want an element type or Any", t)
		}
		all = append(all, dtype)
	}
	for i := range f.NumIn() {
		add(f.In(i))
	}
	for i := range f.NumOut() {
		add(f.Out(i))
	}
	return all[:f.NumIn():f.NumIn()], all[f.NumIn():], err
}

// In1 is a [Sig] that types the first input and the first output.
type In1[Op operator.Operator, A, Y Elem] struct{ Sig[Op, func(A) Y] }

// Args returns the input and the output.
func (In1[Op, A, Y]) Args(f *Frame) ([]A, []Y) { return In[A](f, 0), Out[Y](f, 0) }

// In2 is a [Sig] that types the first two inputs and the first output.
type In2[Op operator.Operator, A, B, Y Elem] struct{ Sig[Op, func(A, B) Y] }

// Args returns the inputs, nil if absent, and the output.
func (In2[Op, A, B, Y]) Args(f *Frame) ([]A, []B, []Y) {
	return In[A](f, 0), In[B](f, 1), Out[Y](f, 0)
}

// In3 is a [Sig] that types the first three inputs and the first output.
type In3[Op operator.Operator, A, B, C, Y Elem] struct{ Sig[Op, func(A, B, C) Y] }

// Args returns the inputs, nil if absent, and the output.
func (In3[Op, A, B, C, Y]) Args(f *Frame) ([]A, []B, []C, []Y) {
	return In[A](f, 0), In[B](f, 1), In[C](f, 2), Out[Y](f, 0)
}

// Func makes a forward kernel of a plain function, with the key of a [Sig]:
//
//	backend.Func[func(float32) float32]("double", func(op Double, f *backend.Frame) error { ... })
//
//go:noinline
func Func[F any, Op operator.Operator](name string, run func(op Op, f *Frame) error) []Kernel {
	var op Op
	bind := func(op operator.Operator, _ *Node) (Step, error) {
		typed := op.(Op)
		return func(f *Frame) error { return run(typed, f) }, nil
	}
	return Shared{NewBinder[F](name, bind)}.Forward(op)
}
