package builtin

import (
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func convImporters() []onnx.Importer {
	return []onnx.Importer{
		{Domain: "", Name: "Conv", Import: func(n *onnx.Node) {
			if len(n.In) > 3 {
				n.Failf("got %d inputs, want at most 3", len(n.In))
			}
			n.Emit(decoded(n, operator.Conv{}), n.In...)
		}},
		{Domain: domainMicrosoft, Name: "FusedConv", Import: importFusedConv},
		needing("", "ConvTranspose", 2, importConvTranspose),
		{Domain: "", Name: "LpPool", Import: func(n *onnx.Node) {
			n.Emit(decoded(n, operator.LpPool{P: normOrder(n)}), n.In...)
		}},
		{Domain: "", Name: "GlobalLpPool", Import: func(n *onnx.Node) { n.Emit(operator.GlobalLpPool{P: normOrder(n)}, n.In...) }},
		{Domain: "", Name: "MaxUnpool", Import: importMaxUnpool},
		needing("", "BatchNormalization", 5, importBatchNorm),
		needing("", "Resize", 1, importResize),
		needing("", "Upsample", 1, importUpsample),
	}
}

// importMaxUnpool counts indices in the stated shape if they come from a MaxPool, since it
// counts them in its own input, which the window alone does not give for an odd size.
func importMaxUnpool(n *onnx.Node) {
	op := decoded(n, operator.MaxUnpool{})
	y := n.Apply(op, n.In...)
	if n.Err() == nil && n.Input(2) != nil && n.In[1].Producer != nil {
		if _, pooled := n.In[1].Producer.Op.(operator.MaxPool); pooled {
			flat := func(v *graph.Value) *graph.Value { return n.Apply(operator.Reshape{}, v, n.IntVector(-1)) }
			zeros := n.Apply(operator.ConstantOfShape{Value: tensor.New(y.DType, 1)}, n.In[2])
			y = n.Apply(operator.Reshape{AllowZero: true}, n.Apply(operator.ScatterElements{}, flat(zeros), flat(n.In[1]), flat(n.In[0])), n.In[2])
		}
	}
	n.Return(y)
}

func importFusedConv(n *onnx.Node) {
	op, name, params := decoded(n, operator.Conv{}), n.Text("activation", ""), n.Floats("activation_params")
	known, ok := map[string]struct {
		kind   operator.ActivationKind
		params int
	}{
		"": {}, "Relu": {operator.ActClamp, 0}, "Tanh": {operator.ActTanh, 0}, "Sigmoid": {operator.ActSigmoid, 0},
		"LeakyRelu": {operator.ActLeakyRelu, 1}, "Clip": {operator.ActClamp, 2}, "HardSigmoid": {operator.ActHardSigmoid, 2},
	}[name]
	if !ok || len(params) != known.params {
		n.Failf("the activation is %q with %d parameters, want Relu, Tanh or Sigmoid with none, LeakyRelu with 1, or Clip or HardSigmoid with 2", name, len(params))
		return
	}
	params = append(params, 0, 0)
	op.Activation = operator.Activation{Kind: known.kind, Alpha: params[0], Beta: params[1]}
	if name == "Relu" {
		op.Activation.Beta = float32(math.Inf(1))
	}
	n.Emit(op, n.In...)
}

func importConvTranspose(n *onnx.Node) {
	op := decoded(n, operator.ConvTranspose{})
	// Some exporters list the batch and the channels too.
	if len(op.OutputShape) > 2 && len(op.OutputShape) == n.In[1].Rank() {
		op.OutputShape = op.OutputShape[2:]
	}
	n.Emit(op, n.In...)
}

func normOrder(n *onnx.Node) float32 {
	if n.Opset < 2 {
		return n.Float("p", 2)
	}
	return float32(n.Int("p", 2))
}

// batchNorm returns the results of op and, if they are wanted, the saved mean and variance: those of the batch.
func batchNorm(n *onnx.Node, op operator.BatchNorm, in []*graph.Value) []*graph.Value {
	results := slices.Clone(n.Add(op, in...).Out)
	if n.Opset >= 14 || !n.Wants(3) && !n.Wants(4) {
		return results
	}
	// Without momentum the running statistics are the batch's, whatever finite ones they start from.
	op.Momentum = 0
	return append(results, n.Add(op, in[0], in[1], in[2], in[1], in[1]).Out[1:]...)
}

func importBatchNorm(n *onnx.Node) {
	op := decoded(n, operator.BatchNorm{})
	n.Ignore("consumed_inputs", "is_test")
	if n.Opset < 14 {
		op.Training = n.Wants(1) || n.Wants(2) || n.Wants(3) || n.Wants(4)
	}
	spatial := n.Bool("spatial", true)
	if spatial || n.In[1].Rank() == 1 {
		n.Return(batchNorm(n, op, n.In)...)
		return
	}
	// Each element of an image has its own statistics, so each is a channel.
	flat := []*graph.Value{n.Apply(operator.Flatten{Axis: 1}, n.In[0])}
	for _, v := range n.In[1:] {
		flat = append(flat, n.Apply(operator.Reshape{}, v, n.IntVector(-1)))
	}
	results := batchNorm(n, op, flat)
	for i, like := range []int{0, 3, 4, 3, 4}[:len(results)] {
		results[i] = n.Apply(operator.Reshape{AllowZero: true}, results[i], n.Apply(operator.Shape{}, n.In[like]))
	}
	n.Return(results...)
}
