package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func importIf(n *Node) {
	names := [2]string{"then_branch", "else_branch"}
	protos := [2]*pb.Graph{n.graphAttr(names[0]), n.graphAttr(names[1])}
	if !n.Need(1) {
		return
	}
	if condition, known := n.In[0].Ints(); known && len(condition) == 1 {
		taken := names[0]
		if condition[0] == 0 {
			taken = names[1]
		}
		n.Return(n.InlineGraph(taken)...)
		return
	}
	var branches [2]*target
	shared := new(captures)
	for i, proto := range protos {
		var err error
		branches[i], err = n.importBody(proto, shared, nil)
		if err != nil && !errors.Is(err, errNoImporter) {
			shared.blind = true
			branches[i], err = n.importBody(proto, shared, nil)
			shared.blind = false
		}
		if err != nil {
			n.Failf("%s: %w", names[i], err)
			return
		}
	}
	first, second := graph.Infos(branches[0].graph.Outputs), graph.Infos(branches[1].graph.Outputs)
	if !slices.EqualFunc(first, second, func(a, b operator.Info) bool { return sameType(held(a), held(b)) }) {
		n.Failf("its branches give %v and %v, want the same types", first, second)
		return
	}
	var op operator.If
	for i, info := range first {
		result := held(info).Join(held(second[i]))
		if info.Kind == operator.KindOptional || second[i].Kind == operator.KindOptional {
			result = operator.OptionalOf(result)
		}
		op.Results = append(op.Results, result)
	}
	n.Return(addControl(n.Builder, op, n.In[:1], branches[:]...)...)
}

// held returns what an optional holds, or any other value itself.
func held(info operator.Info) operator.Info {
	if info.Kind == operator.KindOptional {
		return *info.Elem
	}
	return info
}

func sameType(a, b operator.Info) bool {
	return a.Kind == b.Kind && a.DType == b.DType && (a.Elem == nil || sameType(*a.Elem, *b.Elem))
}

// loopBody imports a body with the given inputs, of which those in carried feed
// back from the outputs at firstResult on. Their dims may change from trip to trip.
//
// A rank that the body does not show to last is dropped too, unless the body or
// the rank of another of its outputs needs it. Then it is kept, and each trip checks it.
func (n *Node) loopBody(proto *pb.Graph, inputs, carried []operator.Info, firstResult int) *target {
	for i, info := range carried {
		carried[i] = loosened(info)
	}
	var trusting *target // the last body in which no rank was seen to change
	for {
		body, err := n.importBody(proto, new(captures), inputs)
		if err == nil {
			err = checkCarried(body.graph.Outputs, carried, firstResult)
		}
		if trusting != nil && (err != nil || losesRank(trusting.graph.Outputs, body.graph.Outputs)) {
			return trusting
		}
		if err != nil {
			n.Failf("body: %w", err)
			return nil
		}
		results := body.graph.Outputs[firstResult:]
		if dropRanks(carried, results, true) {
			trusting = nil
		} else {
			trusting = body
			if !dropRanks(carried, results, false) {
				return body
			}
		}
	}
}

func checkCarried(outputs []*graph.Value, carried []operator.Info, firstResult int) error {
	if len(outputs) < firstResult+len(carried) {
		return fmt.Errorf("it has %d outputs, want at least %d", len(outputs), firstResult+len(carried))
	}
	for i, info := range carried {
		if result := outputs[firstResult+i]; !sameType(held(info), held(result.Info)) {
			return fmt.Errorf("it takes %v and gives back %v, want the same type", info, result.Info)
		}
	}
	return nil
}

// dropRanks forgets the ranks of the carried values whose results have another one, known or not as is asked.
func dropRanks(carried []operator.Info, results []*graph.Value, known bool) (dropped bool) {
	for i, info := range carried {
		if result := results[i]; info.Ranked() && result.Kind == operator.KindTensor && result.Ranked() == known && info.Rank() != result.Rank() {
			carried[i], dropped = operator.Unranked(info.DType), true
		}
	}
	return dropped
}

func losesRank(before, after []*graph.Value) bool {
	return !slices.EqualFunc(before, after, func(a, b *graph.Value) bool { return !a.Ranked() || b.Ranked() })
}

func loosened(info operator.Info) operator.Info {
	switch {
	case info.Ranked():
		return operator.UnknownDims(info.DType, info.Rank())
	case info.Elem != nil && info.Elem.Kind == operator.KindTensor:
		elem := operator.Unranked(info.Elem.DType)
		info.Elem = &elem
	case info.Elem != nil:
		elem := loosened(*info.Elem)
		info.Elem = &elem
	}
	return info.Type()
}

// loopResults describes the outputs of a loop, given those of its body that are carried or stacked.
func loopResults(initial, given []*graph.Value, trips tensor.Dim) []operator.Info {
	results := make([]operator.Info, len(given))
	for i, v := range given {
		switch {
		case i < len(initial) && v.Kind == initial[i].Kind:
			results[i] = v.Join(initial[i].Info)
		case i < len(initial):
			results[i] = loosened(v.Info).Join(operator.Info{})
		case v.Ranked():
			results[i] = operator.Tensor(v.DType, append(tensor.Shape{trips}, withoutSymbols(v.Info).Shape...)...)
		default:
			results[i] = operator.Unranked(v.DType)
		}
	}
	return results
}

func importLoop(n *Node) {
	proto := n.graphAttr("body")
	initial := n.In[min(2, len(n.In)):]
	if slices.Contains(initial, nil) {
		n.Failf("a carried value is missing")
	}
	if n.Err() != nil {
		return
	}
	inputs := append([]operator.Info{operator.Tensor(tensor.Int64), operator.Tensor(tensor.Bool)}, graph.Infos(initial)...)
	body := n.loopBody(proto, inputs, inputs[2:], 1)
	if body == nil {
		return
	}
	op := operator.Loop{Carried: len(initial), Results: loopResults(initial, body.graph.Outputs[1:], tensor.Unknown())}
	out := slices.Clone(addControl(n.Builder, op, append([]*graph.Value{n.Input(0), n.Input(1)}, initial...), body))
	for i := op.Carried; i < len(out) && n.Err() == nil; i++ {
		out[i] = declaredIfEmpty(n, out[i], proto.Outputs[1+i].Type)
	}
	n.Return(out...)
}

// declaredIfEmpty gives a stack of no rows the dims that are declared for a row, where only a trip would have found them.
func declaredIfEmpty(n *Node, stack *graph.Value, row *pb.Type) *graph.Value {
	declared, err := infoOf(row, nil)
	if err != nil || !declared.Ranked() || declared.Rank()+1 != stack.Rank() {
		return stack
	}
	sizes, missing := make([]int, stack.Rank()), make([]bool, stack.Rank())
	for axis := 1; axis < stack.Rank(); axis++ {
		sizes[axis], _ = declared.Shape[axis-1].Int()
		_, inferred := stack.Shape[axis].Int()
		missing[axis] = sizes[axis] > 0 && !inferred
	}
	if !slices.Contains(missing, true) {
		return stack
	}
	dims, zero := n.Apply(operator.Shape{}, stack), n.IntVector(0)
	empty := n.Apply(operator.Equal{}, n.Apply(operator.Gather{}, dims, zero), zero)
	filled := n.Apply(operator.And{}, empty, n.Constant(tensor.Vector(missing...)))
	return n.Apply(operator.Reshape{AllowZero: true}, stack, n.Apply(operator.Where{}, filled, n.IntVector(sizes...), dims))
}

// importSequenceMap decomposes the operator into a loop that appends to a sequence for each output.
func importSequenceMap(n *Node) {
	proto := n.graphAttr("body")
	if !n.Need(max(len(n.In), 1)) {
		return
	}
	body := newTarget(new(captures))
	b := &graph.Builder{Graph: body.graph, Name: n.Name, Origin: n.Origin}
	position, proceed := b.Input("", operator.Tensor(tensor.Int64)), b.Input("", operator.Tensor(tensor.Bool))
	items := make([]*graph.Value, len(n.In))
	for i, v := range n.In {
		items[i] = body.capture(v)
		if v.Kind == operator.KindSequence {
			items[i] = b.Apply(operator.SequenceAt{}, items[i], position)
		}
	}
	mapped, err := n.importGraph(proto, body, items)
	if err != nil {
		n.Failf("body: %w", err)
		return
	}
	b.Output(proceed)
	op, in := operator.Loop{Carried: len(mapped)}, []*graph.Value{n.Apply(operator.SequenceLength{}, n.In[0]), nil}
	for _, v := range mapped {
		list := operator.SequenceOf(operator.Unranked(v.DType))
		b.Output(b.Apply(operator.SequenceInsert{}, b.Input("", list), v))
		op.Results, in = append(op.Results, list), append(in, n.Apply(operator.SequenceEmpty{DType: v.DType}))
	}
	if b.Err() != nil {
		n.Failf("%w", b.Err())
	}
	b.Prune()
	n.Return(addControl(n.Builder, op, in, body)...)
}
