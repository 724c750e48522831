package onnx_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestRulesOfTheFormat(t *testing.T) {
	// Only before opset 11 are the bounds attributes.
	oldClip := protoNode("Clip x y", &pb.Attr{Name: "max", Kind: pb.AttrFloat, F: 1})
	newClip := protoNode("Clip x,,one y")
	for _, c := range []struct {
		name   string
		ir     int64
		opsets []pb.Opset
		node   *pb.Node
	}{
		{"before IR version 3, opset 1 is implied", 2, nil, oldClip},
		{"the highest version of a domain counts", 10, []pb.Opset{{Version: 13}, {Domain: "ai.onnx", Version: 6}}, newClip},
		{"any node may have attributes that start with __", 10, []pb.Opset{{Version: 13}},
			protoNode("Min x,one y", &pb.Attr{Name: "__origin", Kind: pb.AttrString, S: "layer 1"})},
	} {
		t.Run(c.name, func(t *testing.T) {
			model := protoModel(c.node)
			model.IRVersion, model.Opsets = c.ir, c.opsets
			model.Graph.Initializers = []*pb.Tensor{pb.NewTensor("one", tensor.Scalar[float32](1))}
			testkit.Expect(t, model.Encode(), tenon.Values{"x": tensor.Vector[float32](-3, 5)}, tenon.Values{"y": tensor.Vector[float32](-3, 1)})
		})
	}
}

func TestABodyMayListAWeightBeforeItsInputs(t *testing.T) {
	body := &pb.Graph{
		Initializers: []*pb.Tensor{pb.NewTensor("w", tensor.Scalar[float32](10))},
		Inputs:       []*pb.ValueInfo{{Name: "w"}, {Name: "item"}},
		Nodes:        []*pb.Node{protoNode("Sub item,w less")},
		Outputs:      []*pb.ValueInfo{{Name: "less"}},
	}
	model := protoModel(protoNode("Scan x y", &pb.Attr{Name: "body", Kind: pb.AttrGraph, G: body}, &pb.Attr{Name: "num_scan_inputs", Kind: pb.AttrInt, I: 1}))
	testkit.Expect(t, model.Encode(), tenon.Values{"x": tensor.Vector[float32](1, 2)}, tenon.Values{"y": tensor.Vector[float32](-9, -8)})
}

func TestALoopsTripAndConditionHaveTheDeclaredRank(t *testing.T) {
	for _, c := range []struct {
		declared []any
		want     []int
	}{{nil, []int{2}}, {[]any{1}, []int{2, 1}}} {
		b := onnxtest.New(21)
		body := b.Body()
		trip, proceed := body.Input("trip", tensor.Int64, c.declared...), body.Input("proceed", tensor.Bool, c.declared...)
		body.Output("again", proceed)
		body.Output("trips", trip)
		body.Output("conditions", proceed)
		out := b.OpN(2, "Loop", onnxtest.Attrs{"body": body}, b.Input("n", tensor.Int64), "")
		b.Output("y", out[0])
		b.Output("z", out[1])
		testkit.Expect(t, b.Bytes(), tenon.Values{"n": tensor.Scalar[int64](2)},
			tenon.Values{"y": testkit.I64(c.want...).Of(0, 1), "z": testkit.Bool(c.want...).Of(true, true)})
	}
}

func TestScansListsHaveANumberForEachValue(t *testing.T) {
	for _, name := range []string{"scan_input_axes", "scan_output_axes", "scan_input_directions", "scan_output_directions"} {
		b := onnxtest.New(21)
		attrs := onnxtest.Attrs{"body": runningSum(b, 2), "num_scan_inputs": 1, name: []int{0, 1}}
		b.Output("y", b.OpN(2, "Scan", attrs, b.Constant(tensor.Vector[int32](0, 0)), b.Input("x", tensor.Int32, "n", 2))[1])
		if _, err := tenon.OpenBytes(b.Bytes()); err == nil || !strings.Contains(err.Error(), name+`" is [0 1], want a list of 1`) {
			t.Errorf("%s: got %v, want the list refused", name, err)
		}
	}
}

func TestALoopOfNoTripsStacksRowsOfTheDeclaredDims(t *testing.T) {
	b := onnxtest.New(21)
	body := b.Body()
	body.Input("trip", tensor.Int64)
	body.Output("again", body.Input("proceed", tensor.Bool))
	state := body.Input("state", tensor.Float32, 2)
	body.Output("next", body.Op("Neg", nil, state))
	body.TypedOutput("row", state, tensor.Float32, 2)
	b.Output("y", b.OpN(2, "Loop", onnxtest.Attrs{"body": body}, b.Input("n", tensor.Int64), "", b.Input("x", tensor.Float32, "size"))[1])
	for _, c := range []struct {
		trips   int64
		x, want *tensor.Tensor
	}{
		{0, testkit.F32(2).Of(1, 2), testkit.F32(0, 2).Of()},
		{2, testkit.F32(2).Of(1, 2), testkit.F32(2, 2).Of(1, 2, -1, -2)},
		{1, testkit.F32(3).Of(1, 2, 3), testkit.F32(1, 3).Of(1, 2, 3)}, // a trip outweighs the declaration
	} {
		testkit.Expect(t, b.Bytes(), tenon.Values{"n": tensor.Scalar(c.trips), "x": c.x}, tenon.Values{"y": c.want})
	}
}
