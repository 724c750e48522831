// Package opcases is the one list of cases for operators: backendtest and the
// checks of gradients run the small ones, and bench times the typical ones.
package opcases

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/attribute"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Case is an operator on inputs of certain dims.
type Case struct {
	Op operator.Operator
	In []Input
}

// Input is one input of a [Case]. The zero value is an absent one.
type Input struct {
	// Dims, unless nil, are those of a tensor of numbers from Low to High, in the dtype under test.
	Dims      []int
	Low, High float64
	// Bounded says that numbers far outside that range mean nothing, as for coordinates.
	Bounded bool
	// Value, in place of Dims, is the same for every dtype, such as a shape or indices.
	Value *tensor.Tensor
}

// Small returns cases with few elements, and dims that lie at the edges of vectors and tiles.
func Small() []Case {
	return slices.Concat(pointwise(), reductions(), movements(), indexings(), products(), windows(), norms(), sequences(), signals(), quantised(), training())
}

// Tensors draws the inputs. Those with Dims are float64, and an absent one is nil.
func (c Case) Tensors(seed uint64) []*tensor.Tensor {
	tensors, random := make([]*tensor.Tensor, len(c.In)), rand.New(rand.NewPCG(seed, 0))
	for i, in := range c.In {
		tensors[i] = in.Value
		if in.Dims != nil {
			tensors[i] = tensor.New(tensor.Float64, in.Dims...)
			values, _ := tensor.Data[float64](tensors[i])
			for j := range values {
				values[j] = in.Low + (in.High-in.Low)*random.Float64()
			}
		}
	}
	return tensors
}

// String gives the operator, its attributes and its inputs, such as "Softmax{Axis:1} [2 3]".
func (c Case) String() string {
	text := operator.Name(c.Op) + attributes(c.Op)
	for _, in := range c.In {
		switch {
		case in.Dims != nil:
			text += fmt.Sprint(" ", in.Dims)
		case in.Value == nil:
			text += " -"
		case in.Value.Rank() <= 1 && in.Value.Len() <= 8 && in.Value.DType() != tensor.String:
			text += " (" + strings.Trim(fmt.Sprint(in.Value.Floats()), "[]") + ")"
		default:
			text += fmt.Sprint(" ", in.Value.DType(), in.Value.Dims())
		}
	}
	return text
}

// attributes gives those of an operator that are not zero, in braces if there are any.
func attributes(op operator.Operator) string {
	var set []string
	for field := range attribute.Fields(reflect.ValueOf(op)) {
		if !field.Value.IsZero() {
			set = append(set, fmt.Sprintf("%s:%v", field.GoName, field.Value))
		}
	}
	if set == nil {
		return ""
	}
	return "{" + strings.Join(set, " ") + "}"
}

var absent Input

func between(low, high float64, dims ...int) Input {
	return Input{Dims: append([]int{}, dims...), Low: low, High: high}
}
func signed(dims ...int) Input   { return between(-1, 1, dims...) }
func positive(dims ...int) Input { return between(0.5, 2, dims...) }

func bounded(in Input) Input {
	in.Bounded = true
	return in
}

func list(values ...int64) Input { return Input{Value: tensor.Vector(values...)} }
func index(value int64) Input    { return Input{Value: tensor.Scalar(value)} }

// cycle returns a tensor that repeats the values.
func cycle[T tensor.Elem](values []T, dims ...int) Input {
	count, _ := tensor.Count(dims)
	return Input{Value: tensor.Vector(slices.Repeat(values, count)[:count]...).Reshape(dims...)}
}

func truths(dims ...int) Input {
	return cycle([]bool{true, false, false, true, true, false, true}, dims...)
}

func of(op operator.Operator, in ...Input) Case { return Case{op, in} }

type (
	operators = []operator.Operator
	inputs    = [][]Input
)

// each returns every operator on every list of inputs.
func each(ops operators, lists inputs) (cases []Case) {
	for _, op := range ops {
		for _, in := range lists {
			cases = append(cases, Case{op, in})
		}
	}
	return cases
}
