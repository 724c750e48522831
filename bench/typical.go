package bench

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/tenon/tenon/internal/attribute"
	"github.com/tenon/tenon/operator"
)

type shapes = [][]int

type sketch struct {
	op   operator.Operator
	dims shapes
}

func sketches() []sketch {
	same := operator.Window{Pads: []int{1, 1, 1, 1}}
	halving := operator.Window{Kernel: []int{3, 3}, Strides: []int{2, 2}, Pads: same.Pads}
	return []sketch{
		{operator.FC{}, shapes{{1, 4096}, {4096, 4096}}},
		{operator.FC{}, shapes{{128, 768}, {768, 3072}}},
		{operator.MatMul{}, shapes{{512, 512}, {512, 512}}},
		{operator.MatMul{}, shapes{{12, 128, 64}, {12, 64, 128}}},
		{operator.Conv{Window: same}, shapes{{1, 64, 56, 56}, {64, 64, 3, 3}}},
		{operator.Conv{}, shapes{{1, 256, 28, 28}, {128, 256, 1, 1}}},
		{operator.Conv{Window: same, Group: 144}, shapes{{1, 144, 56, 56}, {144, 1, 3, 3}}},
		{operator.MaxPool{Window: halving}, shapes{{1, 64, 112, 112}}},
		{operator.AveragePool{Window: halving}, shapes{{1, 64, 112, 112}}},
		{operator.Attention{Heads: 12, KVHeads: 12}, shapes{{1, 128, 768}, {1, 128, 768}, {1, 128, 768}}},
		{operator.LayerNorm{Axis: -1, Epsilon: 1e-5}, shapes{{128, 768}, {768}, {768}}},
		{operator.RMSNorm{Axis: -1, Epsilon: 1e-5}, shapes{{128, 768}, {768}}},
	}
}

// Typical returns cases of op on dims that real models have. An attribute that
// op leaves at its zero value may get a typical one.
func Typical(op operator.Operator) ([]Case, error) {
	var cases []Case
	for _, s := range sketches() {
		if reflect.TypeOf(s.op) != reflect.TypeOf(op) {
			continue
		}
		c, err := NewCase(overlay(s.op, op), inputsOf(s.dims)...)
		if err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	if cases != nil {
		return cases, nil
	}
	return guessCase(op)
}

func inputsOf(all shapes) (inputs []Input) {
	for _, dims := range all {
		inputs = append(inputs, Input{Dims: dims})
	}
	return inputs
}

// overlay returns base with those fields of op that are not zero.
func overlay(base, op operator.Operator) operator.Operator {
	result := reflect.New(reflect.TypeOf(base)).Elem()
	result.Set(reflect.ValueOf(base))
	fields := slices.Collect(attribute.Fields(result))
	for i, given := range slices.Collect(attribute.Fields(reflect.ValueOf(op))) {
		if !given.Value.IsZero() {
			fields[i].Value.Set(given.Value)
		}
	}
	return result.Interface().(operator.Operator)
}

// guessCase gives every input that op needs the dims of a batch of vectors, or else of an image.
func guessCase(op operator.Operator) ([]Case, error) {
	params, _, err := op.Signature().Parse()
	if err != nil {
		return nil, err
	}
	needed := slices.IndexFunc(params, func(p operator.Param) bool { return p.Optional })
	if needed < 0 {
		needed = len(params)
	}
	for _, dims := range (shapes{{512, 512}, {1, 64, 56, 56}}) {
		if slices.ContainsFunc(params[:needed], func(p operator.Param) bool { return p.Shaping }) {
			break
		}
		if c, err := NewCase(op, inputsOf(slices.Repeat(shapes{dims}, needed))...); err == nil {
			return []Case{c}, nil
		}
	}
	return nil, fmt.Errorf("no typical inputs are known for %s, which takes %q; give them", operator.Name(op), op.Signature())
}
