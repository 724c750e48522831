package backendtest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// gradients returns cases of the [operator.Backward] of a case: for all its inputs together, and for each alone.
func (c *checker) gradients(forward Case) (cases []Case, err error) {
	op, ok := forward.Op.(operator.Differentiable)
	if !ok {
		return nil, errors.New("the operator is not Differentiable")
	}
	b := graph.NewBuilder(new(graph.Graph))
	in, inputs := make([]*graph.Value, len(forward.In)), []int(nil)
	for i, t := range forward.In {
		if t != nil {
			in[i] = b.Constant(t)
		}
	}
	for i, derivative := 0, op.Derivative(forward.params().Pad(graph.Infos(in))); i < len(in); i++ {
		if _, ok := derivative.Reads[forward.params().At(i).Name]; ok && in[i] != nil && in[i].DType.IsFloat() {
			inputs = append(inputs, i)
		}
	}
	if inputs == nil {
		return nil, nil // this form of the operator is decomposed instead
	}
	results, err := c.answers(forward)
	if err != nil {
		return nil, err
	}
	n := b.Add(forward.Op, in...)
	if b.Err() != nil || results[0] == nil {
		return nil, errors.Join(b.Err(), errors.New("its first output is needed"))
	}
	dy := b.Cast(b.Constant(outputGradient(results[0].Dims())), n.Out[0].DType)
	results, known := slices.Clone(results), map[*graph.Value]*tensor.Tensor{dy: outputGradient(results[0].Dims())}
	for i, t := range results[:min(len(results), len(n.Out))] {
		known[n.Out[i]] = t
	}
	choices := [][]int{inputs}
	if len(inputs) > 1 {
		choices = append(choices, slices.Collect(slices.Chunk(inputs, 1))...)
	}
	var all []*tensor.Tensor
	for _, wanted := range choices {
		gradients := b.Backward(n, []*graph.Value{dy}, func(i int) bool { return slices.Contains(wanted, i) })
		if b.Err() != nil {
			return nil, b.Err()
		}
		backward, err := caseOf(gradients[wanted[0]].Producer, known)
		if err == nil && all == nil {
			all, err = c.gradientAnswers(forward, backward)
		}
		if err != nil {
			return nil, err
		}
		backward.Name, backward.Want = fmt.Sprintf("%s, for the inputs %v", forward.Name, wanted), make([]*tensor.Tensor, len(all))
		for _, i := range wanted {
			backward.Want[i] = all[i]
		}
		cases = append(cases, backward)
	}
	return cases, nil
}

// outputGradient has eighths from -1 to 1, which every float dtype holds.
func outputGradient(dims []int) *tensor.Tensor {
	t := tensor.New(tensor.Float64, dims...)
	values, _ := tensor.Data[float64](t)
	for i := range values {
		values[i] = float64((i*7+3)%17-8) / 8
	}
	return t
}

// caseOf returns the case of a node whose inputs are constant or known.
func caseOf(n *graph.Node, known map[*graph.Value]*tensor.Tensor) (c Case, err error) {
	c = Case{Op: n.Op, In: make([]*tensor.Tensor, len(n.In))}
	for i, v := range n.In {
		switch {
		case v == nil:
		case v.Const != nil:
			c.In[i] = v.Const
		case known[v] == nil:
			return c, fmt.Errorf("the gradient reads its input %d, an output that has no answer", i)
		default:
			c.In[i], err = tensor.Cast(known[v], v.DType)
			if err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

// gradientAnswers returns the CPU's gradients, in float64 if it can, or else finite differences.
func (c *checker) gradientAnswers(forward, backward Case) ([]*tensor.Tensor, error) {
	op := backward.Op.(operator.Backward)
	wide, wideOp := backward.withFloats(tensor.Float64, true), op
	wideOp.Inputs = slices.Clone(op.Inputs)
	for i, input := range op.Inputs {
		if input.DType.IsFloat() && forward.params().At(i).Variable != "" {
			wideOp.Inputs[i].DType = tensor.Float64
		}
	}
	wide.Op = wideOp
	for _, version := range []Case{wide, backward} {
		if want, err := c.answers(version); err == nil {
			return want, nil
		}
	}
	return c.differences(forward, op)
}

// differences moves each element in turn, on the CPU or else by the extension's own forward kernel, in float64.
func (c *checker) differences(forward Case, op operator.Backward) ([]*tensor.Tensor, error) {
	wide := forward.withFloats(tensor.Float64, false)
	t, err := wide.build(allFed, false, func(i int) bool { return i == 0 })
	if err != nil {
		return nil, err
	}
	s, err := t.compile(c.together(nil, true))
	if err != nil {
		return nil, fmt.Errorf("the CPU has no backward kernel for it, and finite differences need a forward one in float64: %w", err)
	}
	defer s.Close()
	gradients := make([]*tensor.Tensor, len(op.Inputs))
	for i, input := range op.Inputs {
		if !input.Wanted {
			continue
		}
		fed := slices.Clone(t.fed)
		at := slices.Index(fed, wide.In[i])
		if at < 0 {
			return nil, fmt.Errorf("input %d decides dims, and cannot be moved", i)
		}
		fed[at] = fed[at].Clone()
		gradients[i], err = c.slopes(s, fed, fed[at])
		if err != nil {
			return nil, err
		}
	}
	return gradients, nil
}

// slopes returns how fast the first output, weighed by its gradient, changes with each element of x, which is among the fed.
func (c *checker) slopes(s *compiled, fed []*tensor.Tensor, x *tensor.Tensor) (*tensor.Tensor, error) {
	// The five-point formula errs by the fourth power of the step, which leaves room for float64's tolerance.
	const step = 1.0 / (1 << 14)
	elements, err := tensor.Data[float64](x)
	slopes := make([]float64, len(elements))
	for i := 0; i < len(elements) && err == nil; i++ {
		middle := elements[i]
		for _, point := range []struct{ steps, weight float64 }{{-2, 1}, {-1, -8}, {1, 8}, {2, -1}} {
			elements[i] = middle + point.steps*step
			var y []*tensor.Tensor
			y, err = s.run(c.ctx, fed)
			if err != nil {
				return nil, err
			}
			dy := outputGradient(y[0].Dims()).Floats()
			for j, value := range y[0].Floats() {
				slopes[i] += value * dy[j] * point.weight / (12 * step)
			}
		}
		elements[i] = middle
	}
	return tensor.Vector(slopes...).Reshape(x.Dims()...), err
}
