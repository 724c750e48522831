package bench

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/tenon/tenon/internal/attribute"
	"github.com/tenon/tenon/internal/opcases"
	"github.com/tenon/tenon/operator"
)

// Typical returns cases of op on dims that real models have. An attribute that
// op leaves at its zero value may get a typical one.
func Typical(op operator.Operator) ([]Case, error) {
	var cases []Case
	for _, s := range opcases.Typical() {
		if reflect.TypeOf(s.Op) != reflect.TypeOf(op) {
			continue
		}
		var inputs []Input
		for _, in := range s.In {
			inputs = append(inputs, Input{Dims: in.Dims, Low: in.Low, High: in.High, Value: in.Value})
		}
		c, err := NewCase(overlay(s.Op, op), inputs...)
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
	for _, dims := range [][]int{{512, 512}, {1, 64, 56, 56}} {
		if slices.ContainsFunc(params[:needed], func(p operator.Param) bool { return p.Shaping }) {
			break
		}
		if c, err := NewCase(op, slices.Repeat([]Input{{Dims: dims}}, needed)...); err == nil {
			return []Case{c}, nil
		}
	}
	return nil, fmt.Errorf("no typical inputs are known for %s, which takes %q; give them", operator.Name(op), op.Signature())
}
