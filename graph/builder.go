package graph

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Builder adds to a graph. It keeps its first error for [Builder.Err], and
// gives placeholders from then on, so that calls can be nested.
type Builder struct {
	Graph  *Graph
	Name   string // given to the nodes that are added
	Origin Origin // likewise
	Seed   uint64 // of the weights that are drawn

	added []*Node
	named map[string]*Value
	err   error
	// explains says that an error names the node, which an importer or a rule does for itself.
	explains bool
}

// NewBuilder returns a builder that adds to g.
func NewBuilder(g *Graph) *Builder { return &Builder{Graph: g, explains: true} }

// Err returns the first error.
func (b *Builder) Err() error { return b.err }

// Failf records an error, unless there is one.
func (b *Builder) Failf(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf(format, args...)
	}
}

// Added returns the nodes that b has added.
func (b *Builder) Added() []*Node { return b.added }

// Prune removes the added nodes that nothing needs, which would otherwise count as readers.
func (b *Builder) Prune() {
	for _, n := range slices.Backward(b.added) {
		n.Prune()
	}
}

// Input adds an input to the graph.
func (b *Builder) Input(name string, info operator.Info) *Value {
	v := &Value{Name: name, Info: refine(info.Type(), operator.Info{})}
	b.Graph.Inputs = append(b.Graph.Inputs, v)
	return v
}

// Output adds outputs to the graph.
func (b *Builder) Output(values ...*Value) {
	for _, v := range values {
		if v == nil {
			b.Failf("output %d is nil, want a value", len(b.Graph.Outputs))
			v = b.placeholder()
		}
		v.outputs = append(v.outputs, int32(len(b.Graph.Outputs)))
		b.Graph.Outputs = append(b.Graph.Outputs, v)
	}
}

// Constant returns a value that is always t, which must not change afterwards.
func (b *Builder) Constant(t *tensor.Tensor) *Value {
	if err := t.Err(); err != nil {
		b.Failf("%w", err)
		return b.placeholder()
	}
	return &Value{Info: operator.Constant(t)}
}

// IntVector returns a constant int64 vector.
func (b *Builder) IntVector(values ...int) *Value {
	return b.Constant(tensor.Vector(lists.Convert[int64](values)...))
}

// Scalar returns a constant of rank 0.
func (b *Builder) Scalar(dtype tensor.DType, value float64) *Value {
	return b.ConstantAs(tensor.Scalar(value), dtype)
}

// ConstantAs returns a constant of t's elements in another dtype.
func (b *Builder) ConstantAs(t *tensor.Tensor, dtype tensor.DType) *Value {
	t, err := tensor.Cast(t, dtype)
	if err != nil {
		b.Failf("%w", err)
		return b.placeholder()
	}
	return b.Constant(t)
}

// Cast returns v as dtype, adding a node only if it has another.
func (b *Builder) Cast(v *Value, dtype tensor.DType) *Value {
	if v != nil && v.DType == dtype {
		return v
	}
	return b.Apply(operator.Cast{To: dtype}, v)
}

// Activate returns v through an activation, which may be none.
func (b *Builder) Activate(v *Value, activation operator.Activation) *Value {
	if op := activation.Operator(); op != nil {
		return b.Apply(op, v)
	}
	return v
}

// Apply adds a node and returns its first output. A nil input is an absent one.
func (b *Builder) Apply(op operator.Operator, in ...*Value) *Value { return b.Add(op, in...).Out[0] }

// Add adds a node. After an error, it gives one with a placeholder for each output parameter.
func (b *Builder) Add(op operator.Operator, in ...*Value) *Node {
	for len(in) > 0 && in[len(in)-1] == nil {
		in = in[:len(in)-1]
	}
	n := &Node{Name: b.Name, Origin: b.Origin, Op: op, In: slices.Clone(in), graph: b.Graph}
	if b.err == nil && b.explains && reflect.ValueOf(op).Kind() == reflect.Pointer {
		b.err = fmt.Errorf("the operator is a %T, want a value, not a pointer", op)
	}
	if b.err == nil {
		b.err = n.Infer()
		if b.err != nil && b.explains {
			b.err = fmt.Errorf("%s of %v: %w", strings.TrimSpace(operator.Name(op)+" "+b.Name), Infos(in), b.err)
		}
	}
	if b.err != nil {
		_, out, _ := op.Signature().Parse()
		n.Out = nil
		for range max(len(out), 1) {
			n.Out = append(n.Out, b.placeholder())
		}
		return n
	}
	n.places = make([]int32, len(in))
	for i, v := range in {
		if v != nil {
			n.connect(int32(i), v)
		}
	}
	b.added = append(b.added, n)
	return n
}

// Inline adds a copy of body that reads in, and returns the copy's outputs.
func (b *Builder) Inline(body *Graph, in ...*Value) []*Value {
	copies := copier{nil: nil}
	for i, v := range body.Inputs {
		copies[v] = in[i]
	}
	for _, n := range body.Nodes() {
		added := b.Add(n.Op, copies.of(n.In)...)
		added.Name, added.Origin = n.Name, n.Origin
		added.Bodies = n.Bodies
		for i, v := range added.Out[:min(len(added.Out), len(n.Out))] {
			v.Name, copies[n.Out[i]] = n.Out[i].Name, v
		}
	}
	return copies.of(body.Outputs)
}

func (b *Builder) placeholder() *Value {
	return &Value{Info: operator.Unranked(tensor.Float32), err: b.err}
}

// Infer brings what is known of n's outputs up to date with its inputs.
func (n *Node) Infer() error {
	in := Infos(n.In)
	if op, ok := n.Op.(operator.Reshape); ok && len(in) == 2 {
		in[1].Values = n.trustedTarget(op, in[0], in[1].Values)
	}
	infos, err := operator.Infer(n.Op, in)
	if err != nil {
		return err
	}
	if len(infos) == 0 {
		return fmt.Errorf("%s has no output, want at least one", operator.Name(n.Op))
	}
	for i, info := range infos {
		if i == len(n.Out) {
			n.Out = append(n.Out, &Value{Producer: n})
		}
		n.Out[i].Info = refine(info, n.Out[i].Info)
	}
	return nil
}

// refine gives each unknown dim a symbol, so that later values can be seen to
// share it, and keeps what was known before.
func refine(info, before operator.Info) operator.Info {
	if info.Kind == operator.KindTensor && !info.Ranked() {
		info.Shape = before.Shape
	}
	if !slices.ContainsFunc(info.Shape, tensor.Dim.IsUnknown) {
		return info
	}
	info.Shape = slices.Clone(info.Shape)
	for i, d := range info.Shape {
		switch {
		case !d.IsUnknown():
		case before.Rank() == info.Rank():
			info.Shape[i] = before.Shape[i]
		default:
			info.Shape[i] = tensor.Fresh()
		}
	}
	return info
}
