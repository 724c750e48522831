package quantize

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

// calibrate runs the samples, and finds a coding for each value that may need one, and the mean of each static layer's input.
func (q *quantizer) calibrate(ctx context.Context, formats []format) error {
	uses := usesOf(q.graph)
	histograms := map[string]*histogram{}
	for v := range planCodes(uses, formats).ranges {
		histograms[v.Name] = new(histogram)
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
			if formats[i] == asStatic {
				l.input.add(values[uses[i].node.In[0].Name].(*tensor.Tensor), l.kind)
			}
		}
	}
	q.codings = map[string]coding{}
	for name, h := range histograms {
		q.codings[name] = h.coding()
	}
	for i, l := range q.layers {
		if n := uses[i].node; formats[i] == asStatic && l.kind == convolution {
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

func (m *channelMeans) mean(channel int) float64 { return m.sums[channel] / float64(max(m.count, 1)) }
