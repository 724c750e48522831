package devicecheck

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/tensor"
)

// tolerances are those of backendtest: shares of an element's size plus the result's root mean square.
var tolerances = map[tensor.DType]float64{tensor.Float32: 1e-4, tensor.Float16: 4e-3}

func (r *report) checkLarge(ctx context.Context, e tenon.Extension, c largeCase) {
	if !slices.ContainsFunc(e.Kernels, func(k backend.Kernel) bool { return k.Operator.Name() == operator.Name(c.op) }) {
		return
	}
	data := c.draw()
	var want []float64
	err := c.run(ctx, data, tensor.Float32, 1, func(y *tensor.Tensor) error {
		want = y.Floats()
		return nil
	}, tenon.NoRewrites())
	if err != nil {
		r.add(fmt.Sprintf("%s, %s, on the CPU", operator.Name(c.op), c.name), err)
		return
	}
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16} {
		kernels, err := c.compare(ctx, e, data, dtype, want)
		if ctx.Err() == nil {
			r.add(fmt.Sprintf("%s, %s, %v%v, by %q", operator.Name(c.op), c.name, dtype, c.in[0].dims, kernels), err)
		}
	}
}

// compare runs a case once to see which kernels it takes, and then as a model does: launched, recorded and replayed.
func (c largeCase) compare(ctx context.Context, e tenon.Extension, data []*tensor.Tensor, dtype tensor.DType, want []float64) (kernels []string, err error) {
	var squares float64
	for _, w := range want {
		squares += w * w
	}
	tolerance := valuediff.Within(tolerances[dtype], tolerances[dtype]*math.Sqrt(squares/float64(len(want))))
	judge := func(y *tensor.Tensor) error { return tolerance(dtype, y.Floats(), want) }
	options := []tenon.Option{tenon.With(e), tenon.Backends(slices.Compact([]string{e.Name(), cpu.Name})...)}
	if e.Name() == cpu.Name { // the extension has the built-in kernels, which cannot be registered twice
		options = append(options, tenon.Registrar(new(registrar.Registrar)))
	}
	watch := tenon.Observe(func(step tenon.Event) {
		if step.Backend == e.Name() && step.Kernel != "copy" && !slices.Contains(kernels, step.Kernel) {
			kernels = append(kernels, step.Kernel)
		}
	})
	if err := c.run(ctx, data, dtype, 1, judge, append(options, watch)...); err != nil {
		return kernels, err
	}
	if kernels == nil {
		return nil, fmt.Errorf("%w: the CPU ran it", backendtest.ErrUnchecked)
	}
	return kernels, c.run(ctx, data, dtype, 3, judge, options...)
}

// draw returns numbers from -1 to 1 that are exact in float16, so that one answer serves both dtypes.
func (c largeCase) draw() []*tensor.Tensor {
	data, random := make([]*tensor.Tensor, len(c.in)), rand.New(rand.NewPCG(1, 2))
	for i, in := range c.in {
		if in.dims == nil {
			continue
		}
		data[i] = tensor.New(tensor.Float32, in.dims...)
		values, _ := tensor.Data[float32](data[i])
		for at := range values {
			values[at] = float32(random.IntN(4097)-2048) / 2048
		}
	}
	return data
}

func (c largeCase) run(ctx context.Context, data []*tensor.Tensor, dtype tensor.DType, runs int, judge func(*tensor.Tensor) error, options ...tenon.Option) error {
	b, feed := graph.NewBuilder(new(graph.Graph)), tenon.Values{}
	values := make([]*graph.Value, len(data))
	for i, t := range data {
		if t == nil {
			continue
		}
		t, err := tensor.Cast(t, dtype)
		if err != nil {
			return err
		}
		if name := strconv.Itoa(i); c.in[i].constant {
			values[i] = b.Constant(t)
		} else {
			values[i], feed[name] = b.Input(name, operator.Constant(t).Type()), t
		}
	}
	b.Output(b.Named("y", b.Add(c.op, values...).Out[0]))
	if err := b.Err(); err != nil {
		return err
	}
	model, err := tenon.OpenGraph(b.Graph, options...)
	if err != nil {
		return err
	}
	defer model.Close()
	for run := range runs {
		out, err := model.Run(ctx, feed)
		if err == nil {
			err = judge(out["y"].(*tensor.Tensor))
		}
		if err != nil {
			return fmt.Errorf("run %d of %d: %w", run+1, runs, err)
		}
	}
	return nil
}
