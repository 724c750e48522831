package quantize

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/tensor"
)

// calibrate runs the samples, and finds a coding for each value that may need one, and the mean of each static layer's input.
func (q *quantizer) calibrate(ctx context.Context, formats []format) error {
	uses := usesOf(q.graph)
	histograms, means := map[string]*histogram{}, map[*layer]*channelMeans{}
	watch := func(v *graph.Value) { histograms[v.Name] = new(histogram) }
	for v := range planCodes(uses, formats).ranges {
		watch(v)
	}
	for i, l := range q.layers {
		if formats[i] == asStatic {
			means[l] = new(channelMeans)
		}
	}
	model, err := tenon.OpenGraph(q.graph, q.Open...)
	if err != nil {
		return err
	}
	defer model.Close()
	names := slices.Sorted(maps.Keys(histograms))
	for number, sample := range q.Samples {
		values, err := model.Eval(ctx, sample, names...)
		if err != nil {
			return fmt.Errorf("sample %d: %w", number+1, err)
		}
		for name, h := range histograms {
			h.add(values[name].(*tensor.Tensor))
		}
		for i, l := range q.layers {
			if means[l] != nil {
				means[l].add(values[uses[i].node.In[0].Name].(*tensor.Tensor), l.kind)
			}
		}
	}
	q.codings = map[string]coding{}
	for name, h := range histograms {
		q.codings[name] = h.coding()
	}
	for i, l := range q.layers {
		if means[l] == nil {
			continue
		}
		l.inputMean = means[l].result()
		if n := uses[i].node; l.kind == convolution {
			l.weight.makeRoom(biasOf(n), q.codings[n.In[0].Name])
		}
	}
	return nil
}

// channelMeans averages each channel of a layer's input.
type channelMeans struct {
	sums  []float64
	count int
}

func (m *channelMeans) add(t *tensor.Tensor, k kind) {
	dims, axis := t.Dims(), t.Rank()-1
	if k == convolution {
		axis = 1
	}
	if m.sums == nil {
		m.sums = make([]float64, dims[axis])
	}
	if t.Len() == 0 {
		return
	}
	inner, _ := tensor.Count(dims[axis+1:])
	numbers, _ := tensor.Data[float32](t)
	for start := 0; start < len(numbers); start += inner {
		var sum float64
		for _, x := range numbers[start:][:inner] {
			if abs(x) <= math.MaxFloat32 {
				sum += float64(x)
			}
		}
		m.sums[start/inner%len(m.sums)] += sum
	}
	m.count += len(numbers) / len(m.sums)
}

func (m *channelMeans) result() []float64 {
	for i := range m.sums {
		m.sums[i] /= float64(max(m.count, 1))
	}
	return m.sums
}
