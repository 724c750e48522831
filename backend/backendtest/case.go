package backendtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/opcases"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func builtInCases() (cases []Case) {
	for _, c := range opcases.Small() {
		if operator.IsRandom(c.Op) {
			continue
		}
		added := Case{Name: c.String(), Op: c.Op, In: c.Tensors(1)}
		for i, in := range c.In {
			if in.Dims != nil && !in.Bounded {
				added.drawn = append(added.drawn, i)
			}
		}
		cases = append(cases, added)
	}
	return cases
}

// check refuses a case that cannot be run at all.
func (c Case) check() error {
	if c.Op == nil {
		return fmt.Errorf("case %q has no operator, want one", c.Name)
	}
	params, _, err := c.Op.Signature().Parse()
	if err == nil && len(c.In) > len(params) && !params.Variadic() {
		err = fmt.Errorf("got %d inputs, want at most %d", len(c.In), len(params))
	}
	for _, t := range slices.Concat(c.In, c.Want) {
		if t != nil {
			err = cmp.Or(err, t.Err())
		}
	}
	if err != nil {
		return fmt.Errorf("case %q: %w", c.Name, err)
	}
	return nil
}

func (c Case) params() operator.Params {
	params, _, _ := c.Op.Signature().Parse() // it has been checked
	return params
}

// anyDType stands for a parameter that takes every dtype: one of each size, and both halves of the floats that devices store.
var anyDType = []tensor.DType{tensor.Float32, tensor.Float16, tensor.Int64, tensor.Uint8}

// forKey returns the case in the dtypes that a key admits.
func (c Case) forKey(key backend.Key) (cases []Case) {
	in, out, _ := c.Op.Signature().Parse()
	bound := map[string]tensor.DType{}
	for i, dtype := range slices.Concat(key.In, key.Out) {
		p := slices.Concat(in[:len(key.In)], out)[i]
		bound[p.Variable] = cmp.Or(bound[p.Variable], dtype)
	}
	for _, free := range slices.Concat(anyDType, slices.DeleteFunc(slices.Clone(key.In), func(d tensor.DType) bool { return !d.IsFloat() })) {
		typed, ok := c.typed(func(i int) tensor.DType {
			switch at := min(i, len(in)-1); {
			case at < len(key.In) && key.In[at] != tensor.Undefined:
				return key.In[at]
			case in[at].Variable == "":
				return in[at].DType
			case bound[in[at].Variable] != tensor.Undefined:
				return bound[in[at].Variable]
			case c.In[i].DType().IsFloat() && c.Want == nil:
				return free
			}
			return c.In[i].DType()
		})
		if ok && !slices.ContainsFunc(cases, func(other Case) bool { return slices.Equal(other.dtypes(), typed.dtypes()) }) {
			cases = append(cases, typed)
		}
	}
	return cases
}

// withFloats returns the case with its floats in one dtype, as far as the signature lets them be.
func (c Case) withFloats(dtype tensor.DType, alsoFixed bool) Case {
	typed, _ := c.typed(func(i int) tensor.DType {
		switch p := c.params().At(i); {
		case !c.In[i].DType().IsFloat() || p.Fixed && !alsoFixed:
			return c.In[i].DType()
		case p.Variable == "":
			return p.DType
		}
		return dtype
	})
	return typed
}

// size counts the elements of the inputs.
func (c Case) size() (count int) {
	for _, t := range c.In {
		if t != nil {
			count += t.Len()
		}
	}
	return count
}

func (c Case) dtypes() []tensor.DType {
	dtypes := make([]tensor.DType, len(c.In))
	for i, t := range c.In {
		if t != nil {
			dtypes[i] = t.DType()
		}
	}
	return dtypes
}

// typed converts each input. It reports false if one cannot be, or if the case's own answers would no longer hold.
func (c Case) typed(dtypeOf func(input int) tensor.DType) (typed Case, ok bool) {
	typed = c
	typed.In = slices.Clone(c.In)
	for i, t := range c.In {
		if t == nil || t.DType() == dtypeOf(i) {
			continue
		}
		from, to := t.DType(), dtypeOf(i)
		switch {
		case from.IsFloat() && to.IsFloat(), from.IsInteger() && to.IsInteger() && c.params().At(i).Variable == "":
		case from.IsFloat() && c.Want == nil:
			t = wholeNumbers(t, to)
		default:
			return c, false
		}
		var err error
		typed.In[i], err = tensor.Cast(t, to)
		if err != nil {
			return c, false
		}
	}
	return typed, true
}

// wholeNumbers spreads fractions over small integers other than 0, which would be a divisor, or else over truths.
func wholeNumbers(t *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	values := t.Floats()
	for i, x := range values {
		switch size := min(math.Ceil(math.Abs(x)*6), 100); {
		case dtype == tensor.Bool:
			values[i] = max(x, 0)
		case dtype.IsSigned():
			values[i] = math.Copysign(size, x)
		default:
			values[i] = size
		}
	}
	return tensor.Vector(values...).Reshape(t.Dims()...)
}

// reversed returns other data of the same range.
func reversed(t *tensor.Tensor) *tensor.Tensor {
	other, size := t.Clone(), t.DType().Size()
	from, to := t.Bytes(), other.Bytes()
	for at := 0; at < len(from); at += size {
		copy(to[at:at+size], from[len(from)-size-at:])
	}
	return other
}
