package gradient_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

const (
	stepSize = 1e-6
	// Of each input, so many elements are moved alone, and then all at once.
	elementsAlone = 8
)

// moved returns t plus a multiple of a direction.
func moved(t *tensor.Tensor, direction []float64, by float64) *tensor.Tensor {
	values := t.Floats()
	for i := range values {
		values[i] += by * direction[i]
	}
	return tensor.Vector(values...).Reshape(t.Dims()...)
}

// forward computes some outputs of a case in float64.
type forward struct {
	*checker
	builder *graph.Builder
	model   *tenon.Model
	in      tenon.Values
	from    []int
}

func (k *checker) compareWithDifferences(gradients map[int][]float64, from []int) (err error) {
	f := &forward{checker: k, builder: graph.NewBuilder(new(graph.Graph)), from: from}
	n, in := k.apply(f.builder, tensor.Float64, k.inputs)
	for _, o := range from {
		f.builder.Output(f.builder.Named("y"+strconv.Itoa(o), n.Out[o]))
	}
	f.in = in
	f.model, err = k.open(f.builder, true)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.model.Close()) }()
	for _, i := range k.inputs {
		gradient := gradients[i]
		if len(gradient) != k.In[i].Len() {
			return fmt.Errorf("the gradient of input %d has %d elements, want %d", i, len(gradient), k.In[i].Len())
		}
		for _, at := range k.random.Perm(len(gradient))[:min(len(gradient), elementsAlone)] {
			direction := make([]float64, len(gradient))
			direction[at] = 1
			if err := f.compareAlong(i, direction, gradient); err != nil {
				return fmt.Errorf("element %d of input %d: %w", at, i, err)
			}
		}
		if err := f.compareAlong(i, k.draw(k.In[i].Dims()).Floats(), gradient); err != nil {
			return fmt.Errorf("all of input %d: %w", i, err)
		}
	}
	return nil
}

func (f *forward) compareAlong(input int, direction, gradient []float64) error {
	ahead, err := f.at(input, direction, stepSize)
	if err != nil {
		return err
	}
	behind, err := f.at(input, direction, -stepSize)
	if err != nil {
		return err
	}
	var got, want, length float64
	for i, d := range direction {
		got, length = got+d*gradient[i], length+d*d
	}
	for at, o := range f.from {
		for i, dy := range f.dy[o].Floats() {
			if ahead[at][i] != behind[at][i] {
				want += dy * (ahead[at][i] - behind[at][i]) / (2 * stepSize)
			}
		}
	}
	if !(math.Abs(got-want) <= tolerance(tensor.Float64)*scaleOf(gradient)*math.Sqrt(length)) {
		return fmt.Errorf("the slope in float64 is %v, but finite differences give %v", got, want)
	}
	return nil
}

func (f *forward) at(input int, direction []float64, by float64) ([][]float64, error) {
	in := maps.Clone(f.in)
	in[inputName(input)] = moved(f.In[input], direction, by)
	if !operator.IsRandom(f.Op) {
		return f.run(f.model, in)
	}
	fresh, err := f.open(f.builder, true)
	if err != nil {
		return nil, err
	}
	results, err := f.run(fresh, in)
	return results, errors.Join(err, fresh.Close())
}
