// Package bench measures kernels by dtype, backend and candidate, and whole models.
//
//	cases, err := bench.Typical(operator.FC{})
//	report, err := bench.Kernels(ctx, cases, bench.Options{DTypes: []tensor.DType{tensor.Float32, tensor.Float16}})
//	err = report.Write(os.Stdout, bench.Table)
//
// The variants of a case take turns, so that a noisy machine disturbs them alike.
package bench

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/attribute"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/tensor"
)

// maxElements bounds an input, of which each variant has a copy.
const maxElements = 1 << 28

// Case is an operator on inputs of certain dims.
type Case struct {
	Op     operator.Operator
	Inputs []Input
}

// Input is one input of a [Case]. The zero value is an absent one.
type Input struct {
	// Dims, unless nil, are those of a tensor of random numbers in the dtype under test.
	Dims []int
	// Low and High bound its fractions. If they are equal, -1 and 1 do.
	Low, High float64
	// Weight makes that tensor a constant, which a kernel may pack. A case with
	// a weight is quantised when the dtype under test is int8 or uint8. With
	// fewer bits, only the weight is, in blocks of 32.
	Weight bool
	// Value, in place of Dims, is a constant that is the same for every dtype, such as a shape.
	Value *tensor.Tensor
}

// String gives the operator and the dims, such as "FC 1x768,768x3072".
func (c Case) String() string {
	var shapes []string
	for _, in := range c.Inputs {
		if in.Dims != nil {
			shapes = append(shapes, dimsText(in.Dims))
		}
	}
	return operator.Name(c.Op) + " " + strings.Join(shapes, ",")
}

func dimsText(dims []int) string {
	if len(dims) == 0 {
		return "scalar"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(dims), "[]"), " ", "x")
}

// NewCase checks the inputs against op, and makes weights of those that its
// signature names w, weight, bias or scale.
func NewCase(op operator.Operator, inputs ...Input) (Case, error) {
	params, _, err := op.Signature().Parse()
	if err != nil {
		return Case{}, err
	}
	c, infos := Case{op, slices.Clone(inputs)}, make([]operator.Info, len(inputs))
	for i, in := range inputs {
		if count, err := tensor.Count(in.Dims); err != nil || count > maxElements {
			return Case{}, fmt.Errorf("input %d has dims %v, want none negative and at most %d elements", i, in.Dims, maxElements)
		}
		switch {
		case in.Value != nil:
			infos[i] = operator.Constant(in.Value)
		case in.Dims != nil && len(params) > 0:
			c.Inputs[i].Weight = in.Weight || slices.Contains([]string{"w", "weight", "bias", "scale"}, params.At(i).Name)
			infos[i] = operator.Tensor(dtypeFor(params.At(i), tensor.Float32), tensor.ShapeOf(in.Dims...)...)
		}
	}
	if _, err := operator.Infer(op, infos); err != nil {
		return Case{}, fmt.Errorf("%v: %w", c, err)
	}
	return c, nil
}

// dtypeFor returns the dtype that an input gets when another is under test.
func dtypeFor(p operator.Param, tested tensor.DType) tensor.DType {
	if p.Variable == "" {
		return p.DType
	}
	return tested
}

// Operator returns the operator of that name for which r has a kernel. Its
// attributes have their defaults, or the given values by their ONNX or Go names.
func Operator(r *registrar.Registrar, name string, attributes map[string]string) (operator.Operator, error) {
	entries := r.List()
	at := slices.IndexFunc(entries, func(e registrar.Entry) bool { return strings.EqualFold(e.Operator.Name(), name) })
	if at < 0 {
		return nil, fmt.Errorf("no kernel is registered for an operator named %q", name)
	}
	op := reflect.New(entries[at].Operator).Elem()
	fields := slices.Collect(attribute.Fields(op))
	var names []string
	for _, field := range fields {
		if err := field.SetDefault(); err != nil {
			return nil, err
		}
		names = append(names, field.GoName)
	}
	for _, given := range slices.Sorted(maps.Keys(attributes)) {
		at := slices.IndexFunc(fields, func(f attribute.Field) bool { return strings.EqualFold(f.GoName, given) || f.Name == given })
		if at < 0 {
			return nil, fmt.Errorf("%s has no attribute %q; it has %v", op.Type().Name(), given, names)
		}
		if err := fields[at].Set(attributes[given]); err != nil {
			return nil, fmt.Errorf("attribute %q: %w", given, err)
		}
	}
	return op.Interface().(operator.Operator), nil
}
