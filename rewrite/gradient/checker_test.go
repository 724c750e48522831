package gradient_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/opcases"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/gradient"
	"github.com/tenon/tenon/tensor"
)

// tolerance returns the bound on an element's error, relative to 1 plus the largest in its band of the gradient.
func tolerance(dtype tensor.DType) float64 {
	return map[tensor.DType]float64{tensor.Float64: 1e-7, tensor.Float32: 2e-5, tensor.Float16: 1e-2, tensor.BFloat16: 5e-2}[dtype]
}

// errFlat is wrapped by the error of a case that has nothing to differentiate, or only a slope of 0.
var errFlat = errors.New("no gradient flows")

// checkGradients compares a case's gradients in float64 with finite differences, and then with them
// its gradients in dtype: all together and each alone, from every output together
// and from each alone, with rewrites and without. The options choose the backends.
func checkGradients(ctx context.Context, c opcases.Case, dtype tensor.DType, options ...tenon.Option) error {
	k, err := newChecker(ctx, c, dtype, options)
	if err != nil {
		return err
	}
	for _, from := range subsets(k.outputs) {
		want, err := k.gradients(tensor.Float64, k.inputs, from, true)
		if err == nil {
			err = k.compareWithDifferences(want, from)
		}
		for _, wanted := range subsets(k.inputs) {
			whole := len(wanted) == len(k.inputs)
			if err == nil && whole {
				err = cmp.Or(k.compare(want, tensor.Float64, wanted, from, false), k.compare(want, dtype, wanted, from, true))
			}
			if err == nil && (whole || len(from) == len(k.outputs)) {
				err = k.compare(want, dtype, wanted, from, false)
			}
		}
		if err != nil {
			return fmt.Errorf("%v, from outputs %v: %w", c, from, err)
		}
	}
	return nil
}

// subsets returns all, and each alone.
func subsets(all []int) [][]int {
	list := [][]int{all}
	for i := 0; i < len(all) && len(all) > 1; i++ {
		list = append(list, all[i:i+1])
	}
	return list
}

type checker struct {
	Op              operator.Operator
	In              []*tensor.Tensor
	ctx             context.Context
	options         []tenon.Option
	random          *rand.Rand
	floats          []int // the inputs that take the dtype under test
	inputs, outputs []int // those with a gradient
	dy              map[int]*tensor.Tensor
}

// newChecker rounds the case's numbers to the dtype, so that every dtype computes at one point.
func newChecker(ctx context.Context, c opcases.Case, dtype tensor.DType, options []tenon.Option) (*checker, error) {
	k := &checker{Op: c.Op, In: c.Tensors(1), ctx: ctx, options: options, random: rand.New(rand.NewPCG(3, 4)), dy: map[int]*tensor.Tensor{}}
	in, out, err := c.Op.Signature().Parse()
	if err != nil {
		return nil, err
	}
	infos := make([]operator.Info, len(c.In))
	for i, t := range k.In {
		if t != nil && t.DType().IsFloat() && in.At(i).Variable != "" && !in.At(i).Shaping {
			k.floats, k.In[i] = append(k.floats, i), cast(cast(t, dtype), tensor.Float64)
		}
		if t != nil {
			infos[i] = operator.Constant(k.In[i])
		}
	}
	results, err := operator.Infer(c.Op, infos)
	if err != nil {
		return nil, fmt.Errorf("%v takes no float64, so %w: %w", c, errFlat, err)
	}
	var derivative operator.Derivative
	if op, ok := c.Op.(operator.Differentiable); ok {
		derivative = op.Derivative(in.Pad(infos))
	}
	for _, i := range k.floats {
		setting := c.In[i].Dims != nil && c.In[i].Low == c.In[i].High // one number, such as a whole exponent
		if _, listed := derivative.Reads[in.At(i).Name]; !setting && (listed || derivative.Reads == nil) {
			k.inputs = append(k.inputs, i)
		}
	}
	for o, y := range results {
		if name := out.At(o).Name; y.DType == tensor.Float64 && y.Sized() && (name == out[0].Name || slices.Contains(derivative.From, name)) {
			k.outputs, k.dy[o] = append(k.outputs, o), cast(cast(k.draw(y.Dims()), dtype), tensor.Float64)
		}
	}
	if k.inputs == nil || k.outputs == nil {
		return nil, fmt.Errorf("%v: %w", c, errFlat)
	}
	return k, nil
}

func cast(t *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	converted, _ := tensor.Cast(t, dtype) // floats always convert
	return converted
}

func (k *checker) draw(dims []int) *tensor.Tensor {
	t := tensor.New(tensor.Float64, dims...)
	values, _ := tensor.Data[float64](t)
	for i := range values {
		values[i] = 2*k.random.Float64() - 1
	}
	return t
}

// apply adds the operator, with the wanted inputs fed and the others constant.
func (k *checker) apply(b *graph.Builder, dtype tensor.DType, wanted []int) (*graph.Node, tenon.Values) {
	in, fed := make([]*graph.Value, len(k.In)), tenon.Values{}
	for i, t := range k.In {
		if slices.Contains(k.floats, i) {
			t = cast(t, dtype)
		}
		if slices.Contains(wanted, i) {
			in[i], fed[inputName(i)] = b.Input(inputName(i), operator.Constant(t)), t
		} else if t != nil {
			in[i] = b.Constant(t)
		}
	}
	return b.Add(k.Op, in...), fed
}

func inputName(i int) string { return "x" + strconv.Itoa(i) }

// open gives a random operator the same numbers each time.
func (k *checker) open(b *graph.Builder, plain bool) (*tenon.Model, error) {
	if b.Err() != nil {
		return nil, b.Err()
	}
	options := append(slices.Clip(k.options), tenon.Seed(1))
	if plain {
		options = append(options, tenon.NoRewrites())
	}
	return tenon.OpenGraph(b.Graph, options...)
}

// run returns the elements of each output.
func (k *checker) run(m *tenon.Model, in tenon.Values) (results [][]float64, err error) {
	out, err := m.Run(k.ctx, in)
	if err != nil {
		return nil, err
	}
	for _, port := range m.Outputs() {
		results = append(results, out[port.Name].(*tensor.Tensor).Floats())
	}
	return results, nil
}

// gradients returns, by input, the gradients that some outputs give.
func (k *checker) gradients(dtype tensor.DType, wanted, from []int, plain bool) (map[int][]float64, error) {
	b := graph.NewBuilder(new(graph.Graph))
	n, fed := k.apply(b, dtype, wanted)
	if b.Err() != nil {
		return nil, b.Err()
	}
	r := gradient.Request{Inputs: slices.Clone(b.Graph.Inputs)}
	for _, o := range from {
		r.Outputs, r.Gradients = append(r.Outputs, n.Out[o]), append(r.Gradients, k.feedGradient(b, fed, o, n.Out[o].DType, plain))
	}
	values, err := gradient.Add(b, r)
	if err != nil {
		return nil, err
	}
	for i, v := range values {
		if v == nil {
			return nil, fmt.Errorf("input %d: %w", wanted[i], errFlat)
		}
		b.Output(b.Named("d"+inputName(wanted[i]), b.Apply(operator.Identity{}, v)))
	}
	m, err := k.open(b, plain)
	if err != nil {
		return nil, err
	}
	results, err := k.run(m, fed)
	byInput := map[int][]float64{}
	for i, result := range results {
		byInput[wanted[i]] = result
	}
	return byInput, errors.Join(err, m.Close())
}

// feedGradient adds the gradient of an output as a network would give it: from the arena, where a kernel
// may work in its place, and, for an image that is to be rewritten, in the layout that a convolution leaves.
func (k *checker) feedGradient(b *graph.Builder, fed tenon.Values, output int, dtype tensor.DType, plain bool) *graph.Value {
	dy, name := k.dy[output], "minus_dy"+strconv.Itoa(output)
	negated := cast(moved(dy, dy.Floats(), -2), dtype)
	fed[name] = negated
	v := b.Input(name, operator.Constant(negated))
	if plain || dy.Rank() != 4 || dy.Len() == 0 {
		return b.Apply(operator.Neg{}, v)
	}
	channels := dy.Dims()[1]
	weights := make([]float64, channels*channels)
	for c := range channels {
		weights[c*channels+c] = -1
	}
	return b.Apply(operator.Conv{}, v, b.Constant(cast(tensor.Of(weights, channels, channels, 1, 1), dtype)))
}

func (k *checker) compare(want map[int][]float64, dtype tensor.DType, wanted, from []int, plain bool) error {
	got, err := k.gradients(dtype, wanted, from, plain)
	for _, i := range wanted {
		if err == nil && len(got[i]) != len(want[i]) {
			err = fmt.Errorf("the gradient of input %d has %d elements, want %d", i, len(got[i]), len(want[i]))
		}
		bands := valuediff.BandsOf(want[i])
		for at := 0; err == nil && at < len(got[i]); at++ {
			bound := tolerance(dtype) * (1 + bands.Of(want[i][at]).Largest)
			if !(math.Abs(got[i][at]-want[i][at]) <= bound) {
				err = fmt.Errorf("element %d of the gradient of input %d is %v, want %v", at, i, got[i][at], want[i][at])
			}
		}
	}
	if err != nil {
		return fmt.Errorf("in %v, for inputs %v, rewritten %t: %w", dtype, wanted, !plain, err)
	}
	return nil
}

func scaleOf(gradient []float64) float64 {
	largest := 0.0
	for _, v := range gradient {
		largest = max(largest, math.Abs(v))
	}
	return 1 + largest
}
