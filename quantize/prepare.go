package quantize

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/standard"
	"github.com/tenon/tenon/tensor"
)

// prepare leaves g and its bodies with plain layers whose weights are constants, and with no BatchNorm after a Conv.
// It fuses nothing else, so that other runtimes still find the exporter's patterns.
func (q *quantizer) prepare(ctx context.Context, g *graph.Graph) error {
	unfuse(g)
	fixed := map[*graph.Value]bool{}
	isFixed := func(v *graph.Value) bool { return v == nil || v.Const != nil || fixed[v] }
	for _, n := range g.Nodes() {
		_, quantized := n.Op.(operator.LateFolder)
		for _, v := range n.Out {
			fixed[v] = !quantized && n.Bodies == nil && !operator.IsRandom(n.Op) && all(n.In, isFixed)
		}
		for _, v := range parameters(n) {
			if !fixed[v] || v.DType != tensor.Float32 || !v.Used() {
				continue
			}
			if err := q.fold(ctx, g, v); err != nil {
				return err
			}
		}
		foldBatchNorm(g, n)
		for _, body := range n.Bodies {
			if err := q.prepare(ctx, body); err != nil {
				return err
			}
		}
	}
	return nil
}

func all(values []*graph.Value, holds func(*graph.Value) bool) bool {
	return !slices.ContainsFunc(values, func(v *graph.Value) bool { return !holds(v) })
}

// parameters returns the inputs of n that should be constants.
func parameters(n *graph.Node) []*graph.Value {
	switch n.Op.(type) {
	case operator.Conv, operator.BatchNorm:
		return slices.Clone(n.In[1:])
	}
	inputs, _ := weightInputs(n)
	return lists.Pick(n.In, inputs)
}

// unfuse decomposes each FC, and each Conv with a residual or an activation.
func unfuse(g *graph.Graph) {
	rewriter := rewrite.New(standard.Rules(), nil)
	for _, n := range g.Nodes() {
		switch n.Op.(type) {
		case operator.FC, operator.Conv:
			_, _ = rewriter.Decompose(g, n) // one that fails stays as it is
		}
	}
}

// fold puts a constant in the place of v, which depends on no input.
func (q *quantizer) fold(ctx context.Context, g *graph.Graph, v *graph.Value) error {
	part := (&graph.Graph{Outputs: []*graph.Value{v}}).Clone()
	model, err := tenon.OpenGraph(part, q.Open...)
	if err != nil {
		return err
	}
	defer model.Close()
	out, err := model.Run(ctx, nil)
	if err != nil {
		return err
	}
	t := out[model.Outputs()[0].Name].(*tensor.Tensor)
	// Exporters often reshape one weight for each of its readers, and it should still be stored once.
	at := slices.IndexFunc(q.folded, func(w *graph.Value) bool {
		return slices.Equal(w.Dims(), t.Dims()) && bytes.Equal(w.Const.Bytes(), t.Bytes())
	})
	if at < 0 {
		at = len(q.folded)
		q.folded = append(q.folded, &graph.Value{Name: cmp.Or(v.Name, v.Producer.Name), Info: operator.Constant(t)})
	}
	g.Replace(v, &graph.Value{Name: q.folded[at].Name, Info: q.folded[at].Info})
	return nil
}

// foldBatchNorm moves n, if it is a BatchNorm by constants, into the Conv before it.
func foldBatchNorm(g *graph.Graph, n *graph.Node) {
	norm, ok := n.Op.(operator.BatchNorm)
	if !ok || norm.Training || slices.ContainsFunc(n.Out[1:], (*graph.Value).Used) {
		return
	}
	conv, op, ok := rewrite.SolelyMadeBy[operator.Conv](n.In[0])
	isFloat32 := func(v *graph.Value) bool { return v == nil || v.Const != nil && v.DType == tensor.Float32 }
	if !ok || !all(slices.Concat(conv.In[1:], n.In[1:]), isFloat32) || conv.In[operator.LayerWeight].Len() == 0 {
		return
	}
	numbers := func(input int) []float64 { return n.In[input].Const.Floats() }
	scales, shifts := numbers(operator.BatchNormScale), numbers(operator.BatchNormBias)
	means, variances := numbers(operator.BatchNormMean), numbers(operator.BatchNormVariance)
	original := conv.In[operator.LayerWeight]
	scaled, bias := original.Const.Clone(), biasOf(conv)
	filters, _ := tensor.Data[float32](scaled)
	size := len(filters) / len(bias)
	for channel := range bias {
		factor := scales[channel] / math.Sqrt(variances[channel]+float64(norm.Epsilon))
		bias[channel] = float32((float64(bias[channel])-means[channel])*factor + shifts[channel])
		for i := channel * size; i < (channel+1)*size; i++ {
			filters[i] = float32(float64(filters[i]) * factor)
		}
	}
	b := &graph.Builder{Graph: g, Name: conv.Name}
	w := b.Constant(scaled)
	w.Name = original.Name
	g.Replace(n.Out[0], b.Apply(op, conv.In[0], w, b.Constant(tensor.Vector(bias...))))
}

// biasOf returns a copy of a Conv's bias, or zeros if it has none that is a constant.
func biasOf(conv *graph.Node) []float32 {
	if v := conv.Input(operator.LayerBias); v != nil && v.Const != nil {
		return lists.Convert[float32](v.Const.Floats())
	}
	return make([]float32, conv.In[operator.LayerWeight].Dims()[0])
}
