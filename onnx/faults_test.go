package onnx_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// faulty is a model that is being built with its inputs.
type faulty struct {
	*onnxtest.Builder
	in tenon.Values
}

// feed declares an input with its dims.
func (f faulty) feed(t *tensor.Tensor) string {
	name, dims := fmt.Sprint("x", len(f.in)), make([]any, t.Rank())
	for i, d := range t.Dims() {
		dims[i] = d
	}
	f.in[name] = t
	return f.Input(name, t.DType(), dims...)
}

func (f faulty) zeros(dims ...int) string { return f.feed(tensor.New(tensor.Float32, dims...)) }

// unranked declares an input without a rank, beside which a node's other inputs are checked only when it is bound.
func (f faulty) unranked(t *tensor.Tensor) string {
	name := fmt.Sprint("unranked", len(f.in))
	f.in[name] = t
	return f.Input(name, t.DType())
}

func (f faulty) ones(dims ...int) string {
	return f.Constant(refill(tensor.Scalar[float32](1), tensor.Float32, dims))
}

func (f faulty) run(t *testing.T) error {
	proto := seed{file: f.Bytes()}.decode()
	for _, input := range proto.Graph.Inputs {
		input.Type.Ranked = !strings.HasPrefix(input.Name, "unranked")
	}
	model, err := tenon.OpenBytes(proto.Encode(), tenon.Limit(tenon.Limits{TensorBytes: 8 << 20, RunBytes: 16 << 20}))
	if err != nil {
		return err
	}
	defer model.Close()
	_, err = model.Run(t.Context(), f.in)
	return err
}

// Each case is a kind of fault that once caused a panic or an allocation without bound.
func TestHostileModelsAreRefusedPlainly(t *testing.T) {
	type attrs = onnxtest.Attrs
	image := tensor.New(tensor.Float32, 1, 2, 4, 8)
	for name, c := range map[string]struct {
		build func(f faulty) string
		want  string
	}{
		"a scalar query": {func(f faulty) string {
			return f.Op("Attention", nil, f.zeros(), f.unranked(image), f.zeros(1, 2, 4, 8))
		}, `(Attention)`},
		"no number of heads": {func(f faulty) string {
			return f.Op("Attention", nil, f.zeros(1, 4, 16), f.unranked(image), f.zeros(1, 2, 4, 8))
		}, `(Attention)`},
		"a residual of unknown rank": {func(f faulty) string {
			return f.Op("com.microsoft.FusedConv", attrs{"activation": "Relu"}, f.zeros(1, 8, 4, 4), f.ones(8, 8, 1, 1), f.ones(8), f.unranked(image))
		}, `(FusedConv)`},
		"pads of unknown rank": {func(f faulty) string {
			return f.Op("Pad", nil, f.Op("Conv", nil, f.zeros(1, 8, 4, 4), f.ones(8, 8, 1, 1)), f.unranked(tensor.Scalar[int64](0)))
		}, `(Pad)`},
		"a scalar in an integer product": {func(f faulty) string {
			return f.Op("MatMulInteger", nil, f.feed(tensor.Scalar[uint8](1)), f.unranked(tensor.New(tensor.Uint8, 1, 1)))
		}, "want"},
		"a cache of another dtype": {func(f faulty) string {
			past := f.feed(tensor.New(tensor.Float16, 1, 1, 4, 8))
			return f.Op("com.microsoft.GroupQueryAttention", attrs{"num_heads": 1, "kv_num_heads": 1}, f.zeros(1, 1, 8), f.zeros(1, 1, 8), f.zeros(1, 1, 8),
				past, past, f.feed(tensor.Vector[int32](0)), f.feed(tensor.Scalar[int32](1)))
		}, "want one dtype"},
		"vast classes without boxes": {func(f faulty) string {
			return f.Op("NonMaxSuppression", nil, f.zeros(1, 0, 4), f.zeros(1, math.MaxInt/2, 0))
		}, "want"},
		"splitting a vast empty axis": {func(f faulty) string {
			return f.OpN(2, "Split", attrs{"axis": 1, "num_outputs": 2}, f.zeros(0, math.MaxInt))[0]
		}, "want"},
		"too many dims": {func(f faulty) string {
			return f.Op("Unsqueeze", nil, f.zeros(slices.Repeat([]int{1}, 64)...), f.Constant(tensor.Vector[int64](0)))
		}, "more than 64 dims"},
		"a long string broadcast": {func(f faulty) string {
			return f.Op("StringConcat", nil, f.feed(tensor.Vector(strings.Repeat("a", 1<<20))), f.feed(tensor.New(tensor.String, 100_000)))
		}, "the bytes of the strings would reach 104857600000"},
		"the tables of a long transform": {func(f faulty) string {
			return f.Op("DFT", nil, f.zeros(1, 1, 1), f.Constant(tensor.Scalar[int64](1_000_003)))
		}, "the bytes of its tables"},
		"a sequence of many empty items": {func(f faulty) string {
			return f.Op("SplitToSequence", nil, f.zeros(10_000_000, 0))
		}, "the bytes of the sequence"},
	} {
		f := faulty{onnxtest.New(23), tenon.Values{}}
		f.Output("y", c.build(f))
		if text := fmt.Sprint(f.run(t)); !strings.Contains(text, c.want) || strings.Contains(text, "panic") {
			t.Errorf("%s: got %.300s, want an error with %q", name, text, c.want)
		}
	}
}

func TestAConvolutionOfConstantsIsFolded(t *testing.T) {
	f := faulty{Builder: onnxtest.New(21)}
	f.Output("y", f.Op("Conv", onnxtest.Attrs{"group": 2}, f.ones(1, 2, 3), f.ones(2, 1, 2)))
	testkit.Expect(t, f.Bytes(), nil, tenon.Values{"y": testkit.F32(1, 2, 2).Of(2, 2, 2, 2)})
}

func TestABatchedScanReadsTheEnclosingGraph(t *testing.T) {
	body := &pb.Graph{Nodes: []*pb.Node{protoNode("Add item,x sum")}, Inputs: []*pb.ValueInfo{{Name: "item"}}, Outputs: []*pb.ValueInfo{{Name: "sum"}}}
	scan := protoNode("Scan absent,rows y", &pb.Attr{Name: "body", Kind: pb.AttrGraph, G: body}, &pb.Attr{Name: "num_scan_inputs", Kind: pb.AttrInt, I: 1})
	scan.Inputs[0] = ""
	model := protoModel(scan)
	model.Opsets[0].Version, model.Graph.Initializers = 8, []*pb.Tensor{pb.NewTensor("rows", testkit.F32(1, 1, 2).Of(10, 20))}
	testkit.Expect(t, model.Encode(), tenon.Values{"x": tensor.Vector[float32](1, 2)}, tenon.Values{"y": testkit.F32(1, 1, 2).Of(11, 22)})
}
