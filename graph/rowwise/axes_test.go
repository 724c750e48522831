package rowwise_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/opcases"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// TestInputAxesAreTrue reverses the inputs along the axes that an operator names, which must reverse the output.
func TestInputAxesAreTrue(t *testing.T) {
	checked := map[string]bool{}
	for _, c := range opcases.Small() {
		if _, separable := c.Op.(operator.Separable); !separable {
			continue
		}
		b := graph.NewBuilder(new(graph.Graph))
		in := constantsOf(b, c)
		for output, y := range b.Add(c.Op, in...).Out {
			for axis := range y.Dims() {
				axes := operator.InputAxes(c.Op, graph.Infos(in), operator.OutputAxis{Info: y.Info, Output: output, Axis: axis})
				if turned := reversedInputs(b, in, axes, y.Dims()[axis]); turned != nil {
					b.Output(reversed(b, y, axis), b.Add(c.Op, turned...).Out[output])
				}
			}
		}
		model, err := tenon.OpenGraph(b.Graph)
		if err != nil {
			continue // it keeps no axis apart, or takes no floats
		}
		out, err := model.Run(t.Context(), nil)
		for pair := range slices.Chunk(model.Outputs(), 2) {
			err = cmp.Or(err, valuediff.Compare(out[pair[1].Name], out[pair[0].Name], valuediff.Elementwise))
		}
		if err != nil {
			t.Errorf("%v: %v", c, err)
		}
		checked[operator.Name(c.Op)] = true
		model.Close()
	}
	if len(checked) < 50 {
		t.Errorf("only %d operators were checked", len(checked))
	}
}

func constantsOf(b *graph.Builder, c opcases.Case) []*graph.Value {
	params, _, _ := c.Op.Signature().Parse()
	in := make([]*graph.Value, len(c.In))
	for i, value := range c.Tensors(1) {
		if value != nil && value.DType().IsFloat() {
			value, _ = tensor.Cast(value, cmp.Or(params.At(i).DType, tensor.Float32))
		}
		if value != nil {
			in[i] = b.Constant(value)
		}
	}
	return in
}

// reversedInputs returns nil unless some inputs run with the output's axis, and all those have its size.
func reversedInputs(b *graph.Builder, in []*graph.Value, axes []int, size int) []*graph.Value {
	if axes == nil || slices.Max(axes) < 0 {
		return nil
	}
	turned := slices.Clone(in)
	for i, v := range in {
		if v == nil || axes[i] < 0 {
			continue
		}
		if v.Dims()[axes[i]] != size {
			return nil
		}
		turned[i] = reversed(b, v, axes[i])
	}
	return turned
}

func reversed(b *graph.Builder, v *graph.Value, axis int) *graph.Value {
	places := make([]int, v.Dims()[axis])
	for i := range places {
		places[i] = len(places) - 1 - i
	}
	return b.Apply(operator.Gather{Axis: axis}, v, b.IntVector(places...))
}
