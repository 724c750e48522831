package quantize

import (
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// codePlan says which inputs of which nodes pass through codes in a static model. Those are the layers' inputs,
// and those of the sums, pools and joins between layers, so that no floats need be stored there.
type codePlan struct {
	// ranges maps each such value to the name of the value whose range it is coded by.
	ranges map[*graph.Value]string
	// between has the nodes that work on codes, other than layers.
	between []*graph.Node
	layers  map[*graph.Node]bool
}

func planCodes(uses []use, formats []format) codePlan {
	p := codePlan{ranges: map[*graph.Value]string{}, layers: map[*graph.Node]bool{}}
	var g *graph.Graph
	for i, u := range uses {
		if formats[i] == asStatic {
			g, p.layers[u.node], p.ranges[u.node.In[0]] = u.graph, true, u.node.In[0].Name
		}
	}
	if g == nil {
		return p
	}
	nodes := g.Nodes()
	// A value is cheap to have as codes if it comes from a convolution through nodes that can work on codes.
	cheap := map[*graph.Value]bool{}
	isCheap := func(v *graph.Value) bool { return cheap[v] }
	for _, n := range nodes {
		_, convolves := n.Op.(operator.Conv)
		operands := codeOperands(n)
		cheap[n.Out[0]] = convolves && p.layers[n] || isClamp(n) && cheap[n.In[0]] || operands != nil && all(operands, isCheap)
	}
	for _, n := range slices.Backward(nodes) {
		result, operands := n.Out[0], codeOperands(n)
		_, adds := n.Op.(operator.Add)
		if reader := result.SoleReader(); adds && reader != nil && isClamp(reader) {
			result = reader.Out[0]
		}
		if operands == nil || !cheap[result] || p.ranges[result] == "" {
			continue
		}
		p.between = append(p.between, n)
		for _, v := range operands {
			if p.ranges[v] == "" && !adds && v.SoleReader() == n {
				p.ranges[v] = p.ranges[result] // so the codes need only be moved
			} else if p.ranges[v] == "" {
				p.ranges[v] = v.Name
			}
		}
	}
	return p
}

// codeOperands returns the inputs of n, if it can work on their codes.
func codeOperands(n *graph.Node) []*graph.Value {
	switch n.Op.(type) {
	case operator.Add:
		if a, b := n.In[0], n.In[1]; a.Ranked() && a.Rank() == b.Rank() {
			return n.In
		}
	case operator.Concat:
		return n.In
	case operator.MaxPool:
		if !n.Out[1].Used() {
			return n.In
		}
	}
	return nil
}

func isClamp(n *graph.Node) bool {
	switch n.Op.(type) {
	case operator.Relu, operator.Clamp, operator.Clip:
		return true
	}
	return false
}

// throughCodes returns v after a QuantizeLinear and a DequantizeLinear.
func (e *editor) throughCodes(v *graph.Value) *graph.Value {
	if e.coded[v] == nil {
		c := e.codings[e.plan.ranges[v]]
		scale, zero := e.Constant(tensor.Scalar(c.scale)), e.Constant(tensor.Scalar(c.zero))
		whole := quant.Granularity{Axis: 1}
		codes := e.Apply(quant.QuantizeLinear{To: tensor.Uint8, Granularity: whole}, v, scale, zero)
		e.coded[v] = e.Apply(quant.DequantizeLinear{Granularity: whole}, codes, scale, zero)
	}
	return e.coded[v]
}

// codeBetween makes the nodes between layers read codes.
func (e *editor) codeBetween(g *graph.Graph) error {
	for _, n := range e.plan.between {
		e.Builder = &graph.Builder{Graph: g, Name: n.Name}
		for i, v := range n.In {
			n.SetInput(i, e.throughCodes(v))
		}
		if e.Err() != nil {
			return e.Err()
		}
	}
	return nil
}

// static gives a layer in the QDQ form. Its bias makes up for what rounding the weights takes from the mean of its sums.
func (e *editor) static(n *graph.Node, l *layer, codes *graph.Value, encoded *encoding) *graph.Value {
	w, x := l.weight, e.throughCodes(n.In[0])
	dequantized := func(axis int, codes, scales *graph.Value) *graph.Value {
		zeros := e.Constant(tensor.New(codes.DType, w.outputs))
		return e.Apply(quant.DequantizeLinear{Granularity: quant.Granularity{Axis: axis}}, codes, scales, zeros)
	}
	scales := e.named(w.name+".scale", encoded.scales)
	conv, convolves := n.Op.(operator.Conv)
	if !convolves {
		lost := w.meanErrors(encoded, product, func(_, i int) float64 { return l.input.mean(i) })
		return e.Apply(operator.Add{}, e.Apply(operator.MatMul{}, x, dequantized(1, codes, scales)), e.Constant(tensor.Vector(lost...)))
	}
	if bias := n.Input(operator.LayerBias); bias != nil && bias.Const == nil {
		return e.Apply(conv, x, dequantized(0, codes, scales), bias)
	}
	inputs, outputs := codes.Dims()[1], w.outputs/max(conv.Group, 1) // of a group
	taps := w.depth / inputs
	lost := w.meanErrors(encoded, convolution, func(output, i int) float64 { return l.input.mean(output/outputs*inputs + i/taps) })
	biasCodes, biasScales := make([]int32, w.outputs), make([]float32, w.outputs)
	inputScale, weightScales := e.codings[e.plan.ranges[n.In[0]]].scale, encoded.scales.Floats()
	for i, bias := range biasOf(n) {
		biasScales[i] = inputScale * float32(weightScales[i])
		biasCodes[i] = int32(math.Round(float64(bias+lost[i]) / float64(biasScales[i])))
	}
	bias := dequantized(0, e.Constant(tensor.Vector(biasCodes...)), e.Constant(tensor.Vector(biasScales...)))
	return e.Apply(conv, x, dequantized(0, codes, scales), bias)
}

// makeRoom keeps each filter's scale so large that a Conv's bias fits an int32, with room for the sums.
func (w *weight) makeRoom(bias []float32, input coding) {
	const largestBias, leastProduct = 1 << 29, 0x1p-100
	if w.leastScales == nil {
		w.leastScales = make([]float32, w.outputs)
	}
	for i, term := range bias {
		w.leastScales[i] = max(w.leastScales[i], max(abs(term)/largestBias, leastProduct)/input.scale)
	}
}
