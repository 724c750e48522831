package onnx

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func importScan(n *Node) {
	in := slices.Clone(n.In)
	if n.Opset < 9 && len(in) > 0 {
		in = in[1:] // sequence_lens
	}
	proto, op := n.graphAttr("body"), operator.Scan{Scanned: n.Int("num_scan_inputs", 0)}
	op.Carried = len(in) - op.Scanned
	if op.Scanned < 1 || op.Carried < 0 || slices.Contains(in, nil) {
		n.Failf("num_scan_inputs is %d, want 1 to %d, and every input present", op.Scanned, len(in))
	}
	if n.Err() != nil {
		return
	}
	if n.Opset < 9 {
		op.ReverseIn = directions(n, "directions", op.Scanned)
		importBatchedScan(n, proto, op, in)
		return
	}
	stacked := len(proto.Outputs) - op.Carried
	op.ReverseIn, op.ReverseOut = directions(n, "scan_input_directions", op.Scanned), directions(n, "scan_output_directions", stacked)
	for i, axis := range scanList(n, "scan_input_axes", op.Scanned) {
		in[op.Carried+i] = moveScanAxis(n, in[op.Carried+i], axis, true)
	}
	out := slices.Clone(addScan(n, proto, op, in))
	for i, axis := range scanList(n, "scan_output_axes", stacked) {
		if op.Carried+i < len(out) {
			out[op.Carried+i] = moveScanAxis(n, out[op.Carried+i], axis, false)
		}
	}
	n.Return(out...)
}

// scanList returns an attribute that is empty, or has a number for each scanned input or stacked output.
func scanList(n *Node, name string, count int) []int {
	list := n.Ints(name)
	if len(list) > 0 && len(list) != count {
		n.Failf("attribute %q is %v, want a list of %d", name, list, count)
		return nil
	}
	return list
}

func directions(n *Node, name string, count int) (reversed []bool) {
	for _, direction := range scanList(n, name, count) {
		reversed = append(reversed, direction != 0)
	}
	return reversed
}

// moveScanAxis moves an axis to the front, or the front to that axis.
func moveScanAxis(n *Node, v *graph.Value, axis int, toFront bool) *graph.Value {
	if axis == 0 {
		return v
	}
	axis, err := v.Axis(axis)
	if err != nil {
		n.Failf("%w", err)
		return v
	}
	perm := lists.Range(0, v.Rank())
	if toFront {
		perm = slices.Insert(slices.Delete(perm, axis, axis+1), 0, axis)
	} else {
		perm = slices.Insert(perm[1:], axis, 0)
	}
	return n.Apply(operator.Transpose{Perm: perm}, v)
}

// cutOf describes one slice of v along its first axis.
func cutOf(v *graph.Value) operator.Info {
	if v.Rank() < 1 {
		return operator.Unranked(v.DType)
	}
	return operator.Tensor(v.DType, v.Shape[1:]...)
}

func firstDim(v *graph.Value) tensor.Dim {
	if v.Rank() < 1 {
		return tensor.Unknown()
	}
	return v.Shape[0]
}

func addScan(n *Node, proto *pb.Graph, op operator.Scan, in []*graph.Value) []*graph.Value {
	inputs := graph.Infos(in)
	for i := op.Carried; i < len(in); i++ {
		inputs[i] = cutOf(in[i])
	}
	body := n.loopBody(proto, inputs, inputs[:op.Carried], 0)
	if body == nil {
		return nil
	}
	op.Results = loopResults(in[:op.Carried], body.graph.Outputs, firstDim(in[op.Carried]))
	return addControl(n.Builder, op, in, body)
}

// importBatchedScan decomposes opset 8's Scan, whose inputs all start with a batch
// axis, as a scan over that axis whose body is the scan of one row.
func importBatchedScan(n *Node, proto *pb.Graph, op operator.Scan, in []*graph.Value) {
	lengths := n.In[0]
	if lengths != nil {
		in = append(in, lengths)
	}
	body := newTarget(new(captures))
	body.outer = n.scope.target
	row := *n
	row.Builder = &graph.Builder{Graph: body.graph, Name: n.Name, Origin: n.Origin}
	row.scope = n.scope.inner(body, n.scope)
	cuts := lists.Map(in, func(v *graph.Value) *graph.Value { return row.Builder.Input("", cutOf(v)) })
	var out []*graph.Value
	if lengths == nil {
		out = addScan(&row, proto, op, cuts)
	} else {
		out = addShortScan(&row, proto, op, cuts[:len(cuts)-1], cuts[len(cuts)-1])
	}
	if row.Err() != nil {
		n.Failf("%w", row.Err())
		return
	}
	row.Output(out...)
	row.Prune()
	batch := operator.Scan{Scanned: len(in), Results: loopResults(nil, out, firstDim(in[0]))}
	n.Return(addControl(n.Builder, batch, in, body)...)
}

// addShortScan scans only the first slices of the inputs, and pads the stacked outputs with zeros.
func addShortScan(n *Node, proto *pb.Graph, op operator.Scan, in []*graph.Value, length *graph.Value) []*graph.Value {
	zero := n.IntVector(0)
	length = n.Apply(operator.Reshape{}, length, n.IntVector(1))
	full := n.Apply(operator.Gather{}, n.Apply(operator.Shape{}, in[op.Carried]), zero)
	for i := op.Carried; i < len(in); i++ {
		in[i] = n.Apply(operator.Slice{}, in[i], zero, length, zero)
	}
	out := slices.Clone(addScan(n, proto, op, in))
	pads := n.Apply(operator.Concat{}, zero, n.Apply(operator.Sub{}, full, length))
	for i := op.Carried; i < len(out); i++ {
		out[i] = n.Apply(operator.Pad{}, out[i], pads, nil, zero)
	}
	return out
}
