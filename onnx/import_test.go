package onnx_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// protoNode reads "Type in,in out,out", where a type of another domain has a dot.
func protoNode(text string, attrs ...*pb.Attr) *pb.Node {
	fields := strings.Split(text, " ")
	node := &pb.Node{OpType: fields[0], Inputs: strings.Split(fields[1], ","), Outputs: strings.Split(fields[2], ","), Attrs: attrs}
	if domain, name, ok := strings.Cut(fields[0], "."); ok {
		node.Domain, node.OpType = domain, name
	}
	return node
}

// protoModel takes the float32 vector x and gives y.
func protoModel(nodes ...*pb.Node) *pb.Model {
	vector := &pb.Type{Kind: pb.TypeTensor, DType: tensor.Float32, Ranked: true, Dims: []pb.Dim{{Param: "n"}}}
	return &pb.Model{IRVersion: 10, Opsets: []pb.Opset{{Version: 21}}, Graph: &pb.Graph{
		Nodes: nodes, Inputs: []*pb.ValueInfo{{Name: "x", Type: vector}}, Outputs: []*pb.ValueInfo{{Name: "y"}},
	}}
}

func TestFaultyGraphsAreRefused(t *testing.T) {
	recursive := protoModel(protoNode("my.F x y"))
	recursive.Functions = []*pb.Function{{Name: "F", Domain: "my", Inputs: []string{"a"}, Outputs: []string{"b"}, Nodes: []*pb.Node{protoNode("my.F a b")}}}
	for want, model := range map[string]*pb.Model{
		`node "y" (Add): no input, weight or node gives the value "z"`: protoModel(protoNode("Add x,z y")),
		`no input, weight or node gives the value "y"`:                 protoModel(),
		`node "y" (Neg) depends on its own output`:                     protoModel(protoNode("Neg z y"), protoNode("Neg y z")),
		`value "y" comes from both node "y" (Neg) and node "y" (Abs)`:  protoModel(protoNode("Neg x y"), protoNode("Abs x y")),
		`its attribute "speed" is not supported at opset 21`:           protoModel(protoNode("Neg x y", &pb.Attr{Name: "speed", Kind: pb.AttrInt})),
		`attribute "axis" is a float, want an integer`:                 protoModel(protoNode("Softmax x y", &pb.Attr{Name: "axis", Kind: pb.AttrFloat})),
		`axis 2 is outside float32[n]`:                                 protoModel(protoNode("Softmax x y", &pb.Attr{Name: "axis", Kind: pb.AttrInt, I: 2})),
		`its input 1, "z", is not supported at opset 21`:               protoModel(protoNode("Neg x z"), protoNode("Softsign x,z y")),
		`its input 2, "x", is not supported at opset 21`:               protoModel(protoNode("MatMul x,x,x y")),
		`its output 1, "z", is not supported at opset 21`:              protoModel(protoNode("Neg x y,z")),
		`function "F" calls itself`:                                    recursive,
	} {
		if _, err := tenon.OpenBytes(model.Encode()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

func TestAllUnsupportedOperatorsAreListed(t *testing.T) {
	file := protoModel(protoNode("Neg x n"), protoNode("my.Warp n w0"), protoNode("my.Warp w0 w1"), protoNode("Mix w1 y")).Encode()
	_, err := tenon.OpenBytes(file)
	want := `model needs 2 operators that are not supported: my.Warp (2 nodes, first "w0"), Mix ("y")`
	if list := new(tenon.UnsupportedError); !errors.As(err, &list) || fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
	if _, err := tenon.OpenBytes(file, tenon.Outputs("n")); err != nil {
		t.Errorf("a value that needs none of them gave %v", err)
	}
}

func TestFunctionsPassAttributesAndDefaults(t *testing.T) {
	model := protoModel(protoNode("my.Outer z y", &pb.Attr{Name: "gain", Kind: pb.AttrFloat, F: 3}), protoNode("my.Outer x z"))
	function := func(name string, node *pb.Node) *pb.Function {
		return &pb.Function{Name: name, Domain: "my", Inputs: []string{"x"}, Outputs: []string{"y"}, Nodes: []*pb.Node{node}}
	}
	outer := function("Outer", protoNode("my.Inner x y", &pb.Attr{Name: "slope", Ref: "gain", Kind: pb.AttrFloat}))
	inner := function("Inner", protoNode("LeakyRelu x y", &pb.Attr{Name: "alpha", Ref: "slope", Kind: pb.AttrFloat}))
	outer.Defaults, inner.AttrNames = []*pb.Attr{{Name: "gain", Kind: pb.AttrFloat, F: 2}}, []string{"slope"}
	model.Functions = []*pb.Function{outer, inner}
	testkit.Expect(t, model.Encode(), tenon.Values{"x": tensor.Vector[float32](-1, 5)}, tenon.Values{"y": tensor.Vector[float32](-6, 5)})
}

func TestSparseWeights(t *testing.T) {
	model := protoModel(protoNode("Add x,w y"))
	model.Graph.Sparse = []*pb.SparseTensor{{
		Values: pb.NewTensor("w", tensor.Vector[float32](7)), Indices: pb.NewTensor("", tensor.Vector[int64](1)), Dims: []int{3},
	}}
	testkit.Expect(t, model.Encode(), tenon.Values{"x": tensor.Vector[float32](1, 1, 1)}, tenon.Values{"y": tensor.Vector[float32](1, 8, 1)})
}

func TestABranchThatDoesNotRunNeedNotSuitTheDims(t *testing.T) {
	b := onnxtest.New(21)
	x := b.Input("x", tensor.Float32, 2)
	squeezed, kept := b.Body(), b.Body()
	squeezed.Output("squeezed", squeezed.Op("Squeeze", nil, x, squeezed.Constant(tensor.Vector[int64](0))))
	kept.Output("kept", x)
	b.Output("y", b.Op("If", onnxtest.Attrs{"then_branch": squeezed, "else_branch": kept}, b.Input("c", tensor.Bool)))
	pair := tensor.Vector[float32](1, 2)
	testkit.Expect(t, b.Bytes(), tenon.Values{"x": pair, "c": tensor.Scalar(false)}, tenon.Values{"y": pair})
}

func TestLoopCarriesAGrowingValueAndStacksAnother(t *testing.T) {
	b := onnxtest.New(21)
	tail := b.Input("tail", tensor.String, 1)
	body := b.Body()
	trip := body.Input("trip", tensor.Int64)
	body.Output("again", body.Input("proceed", tensor.Bool))
	body.Output("longer", body.Op("Concat", onnxtest.Attrs{"axis": 0}, body.Input("list", tensor.String, "n"), tail))
	body.Output("square", body.Op("Mul", nil, trip, trip))
	results := b.OpN(2, "Loop", onnxtest.Attrs{"body": body}, b.Input("trips", tensor.Int64), "", b.Constant(tensor.Vector("a")))
	b.Output("words", results[0])
	b.Output("squares", results[1])
	for trips, want := range map[int64]tenon.Values{
		0: {"words": tensor.Vector("a"), "squares": tensor.Vector[int64]()},
		3: {"words": tensor.Vector("a", "z", "z", "z"), "squares": tensor.Vector[int64](0, 1, 4)},
	} {
		testkit.Expect(t, b.Bytes(), tenon.Values{"trips": tensor.Scalar(trips), "tail": tensor.Vector("z")}, want)
	}
}

// runningSum is the body of a scan that gives each partial sum.
func runningSum(b *onnxtest.Builder, dims ...any) *onnxtest.Builder {
	body := b.Body()
	sum := body.Op("Add", nil, body.Input("total", tensor.Int32, dims...), body.Input("item", tensor.Int32, dims...))
	body.Output("carried", sum)
	body.Output("stacked", sum)
	return body
}

func TestScanAlongOtherAxesAndBackwards(t *testing.T) {
	b := onnxtest.New(21)
	attrs := onnxtest.Attrs{
		"body": runningSum(b, 2), "num_scan_inputs": 1,
		"scan_input_axes": []int{-1}, "scan_output_axes": []int{1}, "scan_input_directions": []int{1}, "scan_output_directions": []int{1},
	}
	b.Output("y", b.OpN(2, "Scan", attrs, b.Constant(tensor.Vector[int32](0, 0)), b.Input("x", tensor.Int32, 2, "n"))[1])
	testkit.Expect(t, b.Bytes(), tenon.Values{"x": testkit.I32(2, 3).Of(1, 2, 3, 10, 20, 30)}, tenon.Values{"y": testkit.I32(2, 3).Of(6, 5, 3, 60, 50, 30)})
}

func TestScanOfOpset8StopsAtEachRowsLength(t *testing.T) {
	b := onnxtest.New(8)
	results := b.OpN(2, "Scan", onnxtest.Attrs{"body": runningSum(b), "num_scan_inputs": 1},
		b.Constant(tensor.Vector[int64](3, 2)), b.Constant(tensor.Vector[int32](0, 0)), b.Input("x", tensor.Int32, 2, 3))
	b.Output("totals", results[0])
	b.Output("y", results[1])
	testkit.Expect(t, b.Bytes(), tenon.Values{"x": testkit.I32(2, 3).Of(1, 2, 3, 10, 20, 30)},
		tenon.Values{"totals": tensor.Vector[int32](6, 30), "y": testkit.I32(2, 3).Of(1, 3, 6, 10, 30, 0)})
}

// callingModel has functions that each call the next, once or twice.
func callingModel(depth int, twice bool) *pb.Model {
	model, callee := protoModel(protoNode(fmt.Sprintf("my.F%d x y", depth))), "Neg"
	for i := range depth + 1 {
		nodes := []*pb.Node{protoNode(callee + " a b")}
		if twice {
			nodes = []*pb.Node{protoNode(callee + " a half"), protoNode(callee + " half b")}
		}
		function := &pb.Function{Name: fmt.Sprint("F", i), Domain: "my", Inputs: []string{"a"}, Outputs: []string{"b"}, Nodes: nodes}
		model.Functions, callee = append(model.Functions, function), "my."+function.Name
	}
	return model
}

func TestAFaultBeforeAChainOfIfsIsReportedAsItIs(t *testing.T) {
	b := onnxtest.New(21)
	condition, v := b.Input("c", tensor.Bool), b.Op("Softmax", onnxtest.Attrs{"axis": 2}, b.Input("x", tensor.Float32, 2))
	for i := range 40 {
		branch := b.Body()
		branch.Output(fmt.Sprint("result", i), branch.Op("Neg", nil, v))
		v = b.Op("If", onnxtest.Attrs{"then_branch": branch, "else_branch": branch}, condition)
	}
	b.Output("y", v)
	_, err := tenon.OpenBytes(b.Bytes())
	if want := `node "Softmax_1" (Softmax): axis 2 is outside float32[2]`; !strings.HasPrefix(fmt.Sprint(err), want) {
		t.Errorf("got %.200v, want %s", err, want)
	}
}

func TestRunIntoLeavesAnOutputThatIsFedBackInAContainer(t *testing.T) {
	for kind, c := range map[pb.TypeKind]struct {
		take *pb.Node
		wrap func(tensor.Value) tensor.Value
	}{
		pb.TypeOptional: {protoNode("OptionalGetElement x z"), func(v tensor.Value) tensor.Value { return v }},
		pb.TypeSequence: {
			protoNode("ConcatFromSequence x z", &pb.Attr{Name: "axis", Kind: pb.AttrInt}),
			func(v tensor.Value) tensor.Value { return tensor.Sequence{Items: []tensor.Value{v}} },
		},
	} {
		proto := protoModel(c.take, protoNode("Neg z y"))
		proto.Graph.Inputs[0].Type = &pb.Type{Kind: kind, Elem: proto.Graph.Inputs[0].Type}
		model, err := tenon.OpenBytes(proto.Encode())
		if err != nil {
			t.Fatal(err)
		}
		fed := tensor.Vector[float32](1, 2)
		out := tenon.Values{"y": fed}
		if err := model.RunInto(t.Context(), tenon.Values{"x": c.wrap(fed)}, out); err != nil {
			t.Fatal(err)
		}
		if diff := testkit.Diff(out["y"], tensor.Vector[float32](-1, -2), 0) + testkit.Diff(fed, tensor.Vector[float32](1, 2), 0); diff != "" {
			t.Errorf("%s: %s", c.take.OpType, diff)
		}
	}
}

// reshapingLoop reshapes x in the first of two trips, and stacks what look makes of it in each.
func reshapingLoop(look func(body *onnxtest.Builder, carried string) string) []byte {
	b := onnxtest.New(21)
	body := b.Body()
	body.Input("trip", tensor.Int64)
	body.Output("again", body.Input("proceed", tensor.Bool))
	carried := body.Input("carried", tensor.Float32, "n")
	body.Output("reshaped", body.Op("Reshape", nil, carried, b.Input("dims", tensor.Int64, "rank")))
	body.Output("seen", look(body, carried))
	b.Output("y", b.OpN(2, "Loop", onnxtest.Attrs{"body": body}, b.Constant(tensor.Scalar[int64](2)), "", b.Input("x", tensor.Float32, 2))[1])
	return b.Bytes()
}

func TestACarriedValueMayChangeItsRankInWaysThatDependOnData(t *testing.T) {
	file := reshapingLoop(func(body *onnxtest.Builder, v string) string { return body.Op("Size", nil, body.Op("Shape", nil, v)) })
	testkit.Expect(t, file, tenon.Values{"x": tensor.Vector[float32](1, 2), "dims": tensor.Vector[int64](1, 2, 1)},
		tenon.Values{"y": tensor.Vector[int64](1, 3)})
}

func TestARankThatABodyReliesOnIsChecked(t *testing.T) {
	file := reshapingLoop(func(body *onnxtest.Builder, v string) string { return body.Op("Neg", nil, v) })
	in := tenon.Values{"x": tensor.Vector[float32](1, 2), "dims": tensor.Vector[int64](2)}
	testkit.Expect(t, file, in, tenon.Values{"y": testkit.F32(2, 2).Of(-1, -2, -1, -2)})
	model, err := tenon.OpenBytes(file)
	if err != nil {
		t.Fatal(err)
	}
	in["dims"] = tensor.Vector[int64](1, 2)
	_, err = model.Run(t.Context(), in)
	if want := `trip 1: the body's input "carried" is float32[1 2], want it to keep rank 1`; !strings.HasSuffix(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}
