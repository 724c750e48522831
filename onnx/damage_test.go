package onnx_test

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/tensor"
)

// victim is a seed that is being damaged. Each byte of its script makes one choice.
type victim struct {
	script  []byte
	model   *pb.Model
	in      tenon.Values
	history []string
}

func (v *victim) choose(n int) (choice int) {
	for span := 1; span < n && len(v.script) > 0; span <<= 8 {
		choice, v.script = choice<<8|int(v.script[0]), v.script[1:]
	}
	return choice % n
}

func pick[T any](v *victim, choices ...T) T { return choices[v.choose(len(choices))] }

func (v *victim) note(format string, args ...any) {
	v.history = append(v.history, fmt.Sprintf(format, args...))
}

func (v *victim) number() int64 {
	return pick[int64](v, 0, 0, 1, 1, 2, 3, 4, 5, 8, 17, 65, -1, -1, -2, -3, -9, 1000, 1<<16, 1<<21, 1<<28, 1<<31-1, 1<<31, 1<<32, 1<<40,
		-1<<31, -1<<40, 1<<62, math.MaxInt64, math.MaxInt64-1, math.MinInt64)
}

func (v *victim) real() float64 {
	return pick(v, 0, -1, 0.5, 2, 1e-30, 1e4, -1e4, 3e9, 1e18, -1e18, 3e38, math.Inf(1), math.Inf(-1), math.NaN())
}

func (v *victim) size() int {
	return pick(v, 0, 0, 1, 1, 2, 3, 4, 7, 8, 15, 16, 17, 31, 33, 64, 65, 129)
}

func resize[T any](v *victim, list []T) []T {
	return pick(v, nil, list[:max(len(list)-1, 0)], slices.Concat(list, list[:min(len(list), 1)]), slices.Repeat(list, 2), slices.Repeat(list, 40))
}

func (v *victim) damage() {
	nodes, names := allNodes(v.model.Graph), v.tensorNames()
	switch choice := v.choose(20); {
	case choice < 5 && len(nodes) > 0:
		v.damageAttr(pick(v, nodes...))
	case choice < 7 && len(nodes) > 0:
		v.rewire(pick(v, nodes...), names)
	case choice < 8 || len(names) == 0:
		opset := &v.model.Opsets[v.choose(len(v.model.Opsets))]
		opset.Version = int64(1 + v.choose(26))
		v.note("opset %d", opset.Version)
	case choice < 11:
		v.damageAlike(names)
	case choice < 12 && len(v.model.Graph.Inputs) > 0 && v.choose(3) == 0:
		v.misdeclare(pick(v, v.model.Graph.Inputs...))
	case choice == 12 && len(v.model.Graph.Inputs) > 0:
		if input := pick(v, v.model.Graph.Inputs...); input.Type != nil {
			input.Type.Ranked = false // which puts off the checks on its neighbours
			v.note("input %s without a rank", input.Name)
		}
	case choice < 12:
		name := pick(v, names...)
		v.set(name, v.get(name), v.in[name] != nil)
	default:
		name := pick(v, names...)
		v.set(name, v.damaged(v.get(name)), v.choose(3) == 0)
	}
}

// misdeclare gives an input a dim that no tensor could have, which only opening will meet.
func (v *victim) misdeclare(input *pb.ValueInfo) {
	if t := input.Type; t != nil && len(t.Dims) > 0 {
		t.Dims[v.choose(len(t.Dims))] = pb.Dim{Value: v.number(), HasValue: true}
		v.note("input %s declared as %v", input.Name, t.Dims)
	}
}

// damageAttr changes an attribute, or gives the node one that the operator has in another seed.
func (v *victim) damageAttr(node *pb.Node) {
	known := slices.Concat(seeds().attrs[node.OpType], node.Attrs)
	if len(node.Attrs) > 0 && v.choose(3) > 0 {
		known = node.Attrs
	} else if len(known) == 0 {
		return
	}
	a := *pick(v, known...)
	node.Attrs = slices.DeleteFunc(node.Attrs, func(b *pb.Attr) bool { return b.Name == a.Name })
	a.Ints, a.Floats = slices.Clone(a.Ints), slices.Clone(a.Floats)
	switch choice := v.choose(8); {
	case choice == 0:
		v.note("%s without %s", node.OpType, a.Name)
		return
	case choice < 3 && a.G == nil:
	case a.G != nil: // a copy, since seeds share it
		a.G = seed{file: (&pb.Model{Graph: a.G}).Encode()}.decode().Graph
		a.G.Inputs, a.G.Outputs = pick(v, a.G.Inputs, resize(v, a.G.Inputs)), pick(v, a.G.Outputs, resize(v, a.G.Outputs))
	case a.T != nil:
		if t, err := a.T.Value(); err == nil {
			a.T = pb.NewTensor("", v.damaged(t))
		}
	case len(a.Ints) > 0 && choice == 3:
		a.Ints = slices.Repeat([]int64{v.number()}, len(a.Ints))
	case len(a.Ints) > 0 && choice < 7:
		a.Ints[v.choose(len(a.Ints))] = v.number()
	case len(a.Floats) > 0 && choice < 6:
		a.Floats[v.choose(len(a.Floats))] = float32(v.real())
	default:
		a.I, a.F, a.S = v.number(), float32(v.real()), pick(v, "", "?", a.S+a.S, a.S[:len(a.S)/2])
		a.Ints, a.Floats, a.Strings = resize(v, a.Ints), resize(v, a.Floats), resize(v, a.Strings)
	}
	node.Attrs = append(node.Attrs, &a)
	v.note("%s's %s = %v, %v, %q or %.80s", node.OpType, a.Name, a.I, a.F, a.S, fmt.Sprint(a.Ints))
}

func (v *victim) rewire(node *pb.Node, names []string) {
	g, other := v.model.Graph, pick(v, append(names, "")...)
	switch choice := v.choose(5); {
	case choice == 0:
		node.Outputs = append(node.Outputs, fmt.Sprint("extra", len(v.history)))
		g.Outputs = append(g.Outputs, &pb.ValueInfo{Name: node.Outputs[len(node.Outputs)-1]})
	case choice == 1 && len(node.Outputs) > 0:
		g.Outputs = append(g.Outputs[:v.choose(len(g.Outputs)+1)], &pb.ValueInfo{Name: pick(v, node.Outputs...)})
	case choice == 2 || len(node.Inputs) == 0:
		node.Inputs = pick(v, append(node.Inputs, other), resize(v, node.Inputs))
	default:
		node.Inputs[v.choose(len(node.Inputs))] = other
	}
	v.note("%s from %.200s to %q, with %d outputs wanted", node.OpType, fmt.Sprintf("%q", node.Inputs), node.Outputs, len(g.Outputs))
}

// damageAlike changes a size or a dtype in all the tensors that have it, which most often leaves the model valid.
func (v *victim) damageAlike(names []string) {
	first, size, dtype := v.get(pick(v, names...)), v.size(), pick(v, tensor.DTypes()...)
	was, huge := -1, -1
	if first.Rank() > 0 && v.choose(4) > 0 {
		was, dtype = pick(v, first.Dims()...), first.DType()
		if size == 0 && v.choose(2) == 0 {
			huge = pick(v, first.Dims()...) // which an empty tensor may have beside its 0
		}
	}
	hugeSize := int(min(max(v.number(), 1<<20), math.MaxInt))
	for _, name := range names {
		t := v.get(name)
		dims, to := slices.Clone(t.Dims()), t.DType()
		for i, d := range dims {
			if d == was {
				dims[i] = size
			} else if d == huge && slices.Contains(t.Dims(), was) {
				dims[i] = hugeSize
			}
		}
		if to == first.DType() {
			to = dtype
		}
		if to != t.DType() || !slices.Equal(dims, t.Dims()) {
			v.set(name, refill(t, to, dims), v.in[name] == nil)
		}
	}
}

// refill returns a tensor that repeats the elements of t, or t if that would be large.
func refill(t *tensor.Tensor, dtype tensor.DType, dims []int) *tensor.Tensor {
	if count, err := tensor.Count(dims); err != nil || count > 1<<17 {
		return t
	}
	fresh := tensor.New(dtype, dims...)
	source, err := tensor.Cast(t, dtype)
	if err != nil || t.Len() == 0 {
		return fresh
	}
	if dtype == tensor.String {
		to, _ := tensor.Data[string](fresh)
		from, _ := tensor.Data[string](source)
		for ; len(to) > 0; to = to[copy(to, from):] {
		}
		return fresh
	}
	for to := fresh.Bytes(); len(to) > 0; to = to[copy(to, source.Bytes()):] {
	}
	return fresh
}

// damaged returns t with other dims, another dtype or other elements.
func (v *victim) damaged(t *tensor.Tensor) *tensor.Tensor {
	dims := slices.Clone(t.Dims())
	switch choice := v.choose(12); {
	case choice < 6 && t.Len() > 0 && t.DType() != tensor.String:
		element := tensor.Scalar(v.number())
		if t.DType().IsFloat() {
			element = tensor.Scalar(v.real())
		}
		element = refill(element, t.DType(), nil)
		if choice == 0 {
			return refill(element, t.DType(), dims)
		}
		t = t.Clone()
		copy(t.Bytes()[v.choose(t.Len())*t.DType().Size():], element.Bytes())
		return t
	case choice < 8 && len(dims) > 0:
		at := v.choose(len(dims))
		dims[at] = pick(v, v.size(), dims[at]+1, max(dims[at]-1, 0))
	case choice < 9 && len(dims) > 1:
		dims[v.choose(len(dims))] = int(min(max(v.number(), 1<<20), math.MaxInt))
		dims[v.choose(len(dims))] = 0
	case choice < 11:
		dims = pick(v, nil, dims[min(len(dims), 1):], append(dims, 2), append([]int{1}, dims...), append(slices.Repeat([]int{1}, 12), dims...))
	default:
		return refill(t, pick(v, tensor.DTypes()...), dims)
	}
	return refill(t, t.DType(), dims)
}

// tensorNames lists the weights, and the inputs that are tensors.
func (v *victim) tensorNames() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(v.in)) {
		if _, ok := v.in[name].(*tensor.Tensor); ok {
			names = append(names, name)
		}
	}
	for _, t := range v.model.Graph.Initializers {
		names = append(names, t.Name)
	}
	return names
}

func (v *victim) get(name string) *tensor.Tensor {
	if t, ok := v.in[name].(*tensor.Tensor); ok {
		return t
	}
	weights := v.model.Graph.Initializers
	t, err := weights[slices.IndexFunc(weights, func(t *pb.Tensor) bool { return t.Name == name })].Value()
	check(err)
	return t.Clone()
}

// set makes t a weight, or an input that is declared so that it reaches the operator.
func (v *victim) set(name string, t *tensor.Tensor, constant bool) {
	g := v.model.Graph
	delete(v.in, name)
	g.Inputs = slices.DeleteFunc(g.Inputs, func(input *pb.ValueInfo) bool { return input.Name == name })
	g.Initializers = slices.DeleteFunc(g.Initializers, func(t *pb.Tensor) bool { return t.Name == name })
	text := fmt.Sprint(name, " = ", t)
	if t.Len() <= 12 && t.DType() != tensor.String {
		text += fmt.Sprint(t.Floats())
	}
	if constant {
		g.Initializers = append(g.Initializers, pb.NewTensor(name, t))
		v.note("weight %s", text)
		return
	}
	style := v.choose(6)
	declared := &pb.Type{Kind: pb.TypeTensor, DType: t.DType(), Ranked: style > 0}
	for _, d := range t.Dims() {
		dim := pb.Dim{Value: int64(d), HasValue: style > 3 || style == 3 && v.choose(2) > 0}
		if style == 2 {
			dim.Param = fmt.Sprint("n", d)
		}
		declared.Dims = append(declared.Dims, dim)
	}
	g.Inputs, v.in[name] = append(g.Inputs, &pb.ValueInfo{Name: name, Type: declared}), t
	v.note("input %s, declared in style %d", text, style)
}
