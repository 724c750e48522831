package onnx_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// nestedIfs has an If within each If's first branch.
func nestedIfs(depth int) []byte {
	b := onnxtest.New(21)
	condition, x := b.Input("c", tensor.Bool), b.Input("x", tensor.Float32, 2)
	var nest func(b *onnxtest.Builder, depth int) string
	nest = func(b *onnxtest.Builder, depth int) string {
		if depth == 0 {
			return b.Op("Neg", nil, x)
		}
		inner, other := b.Body(), b.Body()
		inner.Output(fmt.Sprint("inner", depth), nest(inner, depth-1))
		other.Output(fmt.Sprint("other", depth), x)
		return b.Op("If", onnxtest.Attrs{"then_branch": inner, "else_branch": other}, condition)
	}
	b.Output("y", nest(b, depth))
	return b.Bytes()
}

func sparseModel(size int) []byte {
	model := protoModel(protoNode("Add v,w y"))
	for _, name := range []string{"v", "w"} {
		model.Graph.Sparse = append(model.Graph.Sparse, &pb.SparseTensor{Values: pb.NewTensor(name, tensor.Vector[float32]()), Dims: []int{size}})
	}
	return model.Encode()
}

func TestModelsPastALimitAreRefusedPlainly(t *testing.T) {
	const graphField, nodeField, weightField = 7, 1, 5
	empties := func(field protowire.Number, count int) []byte {
		graph := bytes.Repeat(append(protowire.AppendTag(nil, field, protowire.BytesType), 0), count)
		return protowire.AppendBytes(protowire.AppendTag(nil, graphField, protowire.BytesType), graph)
	}
	wide := callingModel(6, true)
	wide.Functions[0].Nodes = []*pb.Node{{OpType: "Max", Inputs: slices.Repeat([]string{"a"}, 6400), Outputs: []string{"b"}}}
	for _, c := range []struct {
		file   []byte
		limits tenon.Limits
		want   string
	}{
		{callingModel(70, false).Encode(), tenon.Limits{}, "the nesting of bodies and functions would reach 65, want at most 64 (Limits.Nesting)"},
		{nestedIfs(4), tenon.Limits{Nesting: 3}, "the nesting of bodies and functions would reach 4, want at most 3 (Limits.Nesting)"},
		{nestedIfs(200), tenon.Limits{}, "the nesting of bodies and types would reach 65, want at most 64 (Limits.Nesting)"},
		{callingModel(40, true).Encode(), tenon.Limits{}, "want at most 1000000 (Limits.ExpandedNodes)"},
		{wide.Encode(), tenon.Limits{ExpandedNodes: 1000}, "want at most 1000 (Limits.ExpandedNodes)"},
		{empties(nodeField, 1000), tenon.Limits{Nodes: 10}, "the nodes in the file would reach 11, want at most 10 (Limits.Nodes)"},
		{empties(weightField, 100_000), tenon.Limits{Nodes: 10}, "the nodes in the file would reach 11, want at most 10 (Limits.Nodes)"},
		{sparseModel(1 << 28), tenon.Limits{TensorBytes: 1 << 20}, `weight "v": the bytes of float32[268435456] would reach 1073741824, want at most 1048576 (Limits.TensorBytes)`},
		{sparseModel(1 << 18), tenon.Limits{WeightBytes: 1 << 20}, `weight "w": the bytes of the weights would reach 2097152, want at most 1048576 (Limits.WeightBytes)`},
	} {
		_, err := tenon.OpenBytes(c.file, tenon.Limit(c.limits))
		if _, typed := errors.AsType[*tenon.LimitError](err); !typed || !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("got %.300v, want %s", err, c.want)
		}
	}
}

func TestNestingMayBeRaised(t *testing.T) {
	model, err := tenon.OpenBytes(nestedIfs(200), tenon.Limit(tenon.Limits{Nesting: 200}))
	if err != nil {
		t.Fatal(err)
	}
	out, err := model.Run(t.Context(), tenon.Values{"c": tensor.Scalar(true), "x": tensor.Vector[float32](1, 2)})
	if err != nil || !tensor.Vector[float32](-1, -2).Equal(out["y"].(*tensor.Tensor)) {
		t.Errorf("got %v and %v, want -1 -2", out, err)
	}
}

// The function has a value of the same name as the one that the graph reads, and uses the graph within a body of its own.
func TestAGraphPassedToAFunctionReadsTheCallersValues(t *testing.T) {
	graphOf := func(name string, node *pb.Node) *pb.Attr {
		return &pb.Attr{Name: name, Kind: pb.AttrGraph, G: &pb.Graph{Nodes: []*pb.Node{node}, Outputs: []*pb.ValueInfo{{Name: node.Outputs[0]}}}}
	}
	passed := func(name string) *pb.Attr { return &pb.Attr{Name: name, Kind: pb.AttrGraph, Ref: "work"} }
	inner := protoNode("If c inner", passed("then_branch"), passed("else_branch"))
	model := protoModel(protoNode("Neg x v"), protoNode("my.F x y", graphOf("work", protoNode("Add v,v doubled"))))
	model.Functions = []*pb.Function{{Name: "F", Domain: "my", Inputs: []string{"a"}, Outputs: []string{"b"}, AttrNames: []string{"work"}, Nodes: []*pb.Node{
		protoNode("Abs a v"), protoNode("ReduceMax v top"), protoNode("Equal top,top c"),
		protoNode("If c b", graphOf("then_branch", inner), passed("else_branch")),
	}}}
	testkit.Expect(t, model.Encode(), tenon.Values{"x": tensor.Vector[float32](1, 2)}, tenon.Values{"y": tensor.Vector[float32](-2, -4)})
}
