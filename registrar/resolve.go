package registrar

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Query asks for the kernels that can compute an operator on given values.
type Query struct {
	Op        operator.Operator
	Direction backend.Direction
	In, Out   []operator.Info
	Backends  []string // in order of preference
	Exact     bool     // refuse kernels that need casts
}

// Choice is a kernel that can serve a query.
type Choice struct {
	Entry
	// InTypes and OutTypes have the dtype in which the kernel takes or gives each
	// value. Where that is not the query's, a cast is needed.
	InTypes, OutTypes []tensor.DType

	outCasts, widening int
}

// Exact reports whether the kernel needs no cast.
func (c Choice) Exact() bool { return c.widening == 0 }

// NoKernelError says that no backend has a kernel for a key.
type NoKernelError struct {
	Wanted   backend.Key
	Backends []string
	Existing []Entry // the operator's kernels on those backends
}

func (e *NoKernelError) Error() string {
	text := fmt.Sprintf("no kernel for %v on %s", e.Wanted, strings.Join(e.Backends, " or "))
	var keys []string
	for _, entry := range e.Existing {
		keys = lists.AppendNew(keys, entry.Backend+" "+entry.Key.String())
	}
	if keys == nil {
		return text + ", nor for any other dtypes"
	}
	return text + "; there are " + strings.Join(keys, ", ")
}

// Resolve returns the kernels that can serve q, best first. On each backend in
// turn come those with the exact dtypes, then those that need only inputs
// widened, then those whose outputs are cast back, the narrowest first.
//
// A value is widened only to a dtype that holds it and is of its own class, so
// an integer never passes through a float. With no kernel, the error is a [*NoKernelError].
func (r *Registrar) Resolve(q Query) ([]Choice, error) {
	if op, ok := q.Op.(operator.Backward); ok {
		return r.resolveBackward(q, op)
	}
	inParams, outParams, err := q.Op.Signature().Parse()
	if err != nil {
		return nil, err
	}
	var choices []Choice
	for _, name := range q.Backends {
		first := len(choices)
		for _, k := range r.kernels[lookupKey{name, reflect.TypeOf(q.Op), q.Direction}] {
			in, out := side{inParams, k.In, q.In}, side{outParams, k.Out, q.Out}
			if !in.fits() || !out.fits() {
				continue
			}
			if c, ok := choose(Entry{name, k}, in, out); ok && (c.Exact() || !q.Exact) {
				choices = append(choices, c)
			}
		}
		slices.SortStableFunc(choices[first:], func(a, b Choice) int {
			return cmp.Or(cmp.Compare(a.outCasts, b.outCasts), cmp.Compare(a.widening, b.widening))
		})
	}
	if choices == nil {
		return nil, r.noKernel(q, inParams, outParams)
	}
	return choices, nil
}

// side is the inputs or the outputs of a query, beside a kernel's dtypes for them.
type side struct {
	params operator.Params
	dtypes []tensor.DType
	values []operator.Info
}

// declared returns the kernel's dtype for value i, or Undefined if any will do.
func (s side) declared(i int) tensor.DType {
	if at := min(i, len(s.params)-1); at < len(s.dtypes) {
		return s.dtypes[at]
	}
	return tensor.Undefined
}

func (s side) fits() bool {
	for i, v := range s.values {
		if d := s.declared(i); v.Present() && d != tensor.Undefined && !accepts(s.params.At(i), d, v) {
			return false
		}
	}
	return true
}

func accepts(p operator.Param, dtype tensor.DType, v operator.Info) bool {
	if v.Kind != operator.KindTensor {
		return false
	}
	if dtype == v.DType {
		return true
	}
	sameClass := dtype.IsFloat() && v.DType.IsFloat() || dtype.IsInteger() && (v.DType.IsInteger() || v.DType == tensor.Bool) ||
		v.DType == tensor.Complex64
	return !p.Fixed && sameClass && dtype.Holds(v.DType)
}

// widened returns the dtype that the kernel widens a type variable to, if it does.
func widened(variable string, sides ...side) tensor.DType {
	for _, s := range sides {
		for i, v := range s.values {
			if d := s.declared(i); variable != "" && s.params.At(i).Variable == variable && v.Present() && d != tensor.Undefined && d != v.DType {
				return d
			}
		}
	}
	return tensor.Undefined
}

// implied returns the dtype of value i if the kernel's key stops short of it:
// that which the key gives its type variable elsewhere, if any.
func (s side) implied(i int, sides ...side) tensor.DType {
	if variable := s.params.At(i).Variable; variable != "" && min(i, len(s.params)-1) >= len(s.dtypes) {
		for _, other := range sides {
			for at, dtype := range other.dtypes[:min(len(other.dtypes), len(other.params))] {
				if other.params[at].Variable == variable && dtype != tensor.Undefined {
					return dtype
				}
			}
		}
	}
	return tensor.Undefined
}

func choose(entry Entry, in, out side) (Choice, bool) {
	c, ok := Choice{Entry: entry}, true
	settle := func(s side, casts *int) []tensor.DType {
		dtypes := make([]tensor.DType, len(s.values))
		var wide tensor.DType
		searched := -1 // the parameter that wide is for, which may have any number of values
		for i, v := range s.values {
			dtypes[i] = v.DType
			if v.Kind != operator.KindTensor {
				continue
			}
			dtype := s.declared(i)
			if dtype == tensor.Undefined {
				if param := min(i, len(s.params)-1); param != searched {
					wide, searched = widened(s.params[param].Variable, in, out), param
				}
				dtype = cmp.Or(wide, s.implied(i, in, out), v.DType)
				ok = ok && accepts(s.params.At(i), dtype, v)
			}
			dtypes[i] = dtype
			if dtype != v.DType {
				*casts++
				c.widening += dtype.Size()
			}
		}
		return dtypes
	}
	c.InTypes, c.OutTypes = settle(in, new(int)), settle(out, &c.outCasts)
	return c, ok
}

func (r *Registrar) noKernel(q Query, inParams, outParams operator.Params) error {
	dtypes := func(params operator.Params, values []operator.Info) (list []tensor.DType) {
		for _, v := range values[:min(len(values), len(params))] {
			list = append(list, v.DType)
		}
		for len(list) > 0 && list[len(list)-1] == tensor.Undefined {
			list = list[:len(list)-1]
		}
		return list
	}
	key := backend.Key{Operator: reflect.TypeOf(q.Op), Direction: q.Direction, In: dtypes(inParams, q.In), Out: dtypes(outParams, q.Out)}
	err := &NoKernelError{Wanted: key, Backends: q.Backends}
	for _, name := range q.Backends {
		for _, k := range r.kernels[lookupKey{name, key.Operator, q.Direction}] {
			err.Existing = append(err.Existing, Entry{name, k})
		}
	}
	return err
}
