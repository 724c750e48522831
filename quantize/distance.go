package quantize

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/tensor"
)

// Distance says how far the values that one output took, over some samples, are from those that it should have.
//
// For floats it is the length of the difference over the length of want. For other elements, such as
// labels, it is the share that differ. It is infinite if dims differ, or a float is finite in only one of the two.
func Distance(got, want []tensor.Value) float64 {
	var d difference
	if !slices.EqualFunc(got, want, d.add) {
		return math.Inf(1)
	}
	var distance float64
	if d.squares > 0 {
		distance = math.Sqrt(d.squares / d.wantSquares)
	}
	return max(distance, d.unequal/max(d.labels, 1))
}

type difference struct{ squares, wantSquares, unequal, labels float64 }

// add reports whether the values can be compared.
func (d *difference) add(got, want tensor.Value) bool {
	switch want := want.(type) {
	case *tensor.Tensor:
		got, ok := got.(*tensor.Tensor)
		return ok && got.DType() == want.DType() && slices.Equal(got.Dims(), want.Dims()) && d.addTensors(got, want)
	case tensor.Sequence:
		got, ok := got.(tensor.Sequence)
		return ok && slices.EqualFunc(got.Items, want.Items, d.add)
	case tensor.Map:
		got, ok := got.(tensor.Map)
		return ok && d.add(got.Keys, want.Keys) && d.add(got.Values, want.Values)
	case tensor.Optional:
		got, ok := got.(tensor.Optional)
		return ok && d.add(got.Value, want.Value)
	}
	return reflect.DeepEqual(got, want)
}

func (d *difference) addTensors(got, want *tensor.Tensor) bool {
	if texts, err := tensor.Data[string](want); err == nil {
		others, _ := tensor.Data[string](got)
		addLabels(d, others, texts)
		return true
	}
	if !want.DType().IsFloat() {
		addLabels(d, got.Ints(), want.Ints())
		return true
	}
	return slices.EqualFunc(got.Floats(), want.Floats(), func(x, y float64) bool {
		if math.IsNaN(x-y) || math.IsInf(x-y, 0) {
			return x == y || math.IsNaN(x) && math.IsNaN(y)
		}
		d.squares += (x - y) * (x - y)
		d.wantSquares += y * y
		return true
	})
}

func addLabels[T comparable](d *difference, got, want []T) {
	d.labels += float64(len(want))
	for i := range want {
		if got[i] != want[i] {
			d.unequal++
		}
	}
}

// Outputs runs a model on each sample, and returns for each output the values that it took.
func Outputs(ctx context.Context, model *tenon.Model, samples []tenon.Values) ([][]tensor.Value, error) {
	ports := model.Outputs()
	outputs := make([][]tensor.Value, len(ports))
	for number, sample := range samples {
		out, err := model.Run(ctx, sample)
		if err != nil {
			return nil, fmt.Errorf("sample %d: %w", number+1, err)
		}
		for i, port := range ports {
			outputs[i] = append(outputs[i], out[port.Name])
		}
	}
	return outputs, nil
}

// run is [Outputs] for a graph. With no samples it gives nil.
func (q *quantizer) run(ctx context.Context, g *graph.Graph) ([][]tensor.Value, error) {
	if len(q.Samples) == 0 {
		return nil, nil
	}
	model, err := tenon.OpenGraph(g, q.Open...)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	return Outputs(ctx, model, q.Samples)
}
