package builtin_test

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// openExperts opens a node whose first two inputs are the model's. So are the weights, unless they are constant.
func openExperts(c transformerCase, constant bool) (*tenon.Model, tenon.Values, error) {
	b, feed := onnxtest.New(21), tenon.Values{}
	names := make([]string, len(c.in))
	for i, x := range c.in {
		switch {
		case x == nil:
		case constant && i >= 2:
			names[i] = b.Constant(x)
		default:
			var dims []any
			for _, d := range x.Dims() {
				dims = append(dims, d)
			}
			names[i] = b.Input(string(rune('a'+i)), x.DType(), dims...)
			feed[names[i]] = x
		}
	}
	b.Output("y", b.Op(c.op, c.attrs, names...))
	model, err := tenon.OpenBytes(b.Bytes())
	return model, feed, err
}

func runExperts(t *testing.T, c transformerCase, constant bool) (tensor.Value, error) {
	model, feed, err := openExperts(c, constant)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	out, err := model.Run(t.Context(), feed)
	return out["y"], err
}

const floatMixture, quantizedMixture = "com.microsoft.MoE", "com.microsoft.QMoE"

func TestMixturesOfExperts(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, nan := testkit.F32, float32(math.NaN())
	// The softmax is [1/8 2/8 5/8]. The first expert is not chosen, so its NaN must not spread.
	x, logits := f32(1, 1).Of(2), f32(1, 3).Of(0, math.Ln2, 1.609438)
	up, down := f32(3, 1, 1).Of(nan, -4, 8), f32(3, 1, 1).Of(nan, 1, 1)
	y := func(value float32) []*tensor.Tensor { return tensors(f32(1, 1).Of(value)) }
	// With an alpha of 0 the sigmoid is a half.
	swiglu := func(more attrs) attrs {
		all := attrs{"activation_type": "swiglu", "activation_alpha": 0.0, "normalize_routing_weights": 1}
		maps.Copy(all, more)
		return all
	}
	only := f32(1, 1).Of(0)
	fused := tensors(x, only, f32(1, 4, 1).Of(1, 2, 3, -4), nil, f32(1, 1, 2).Of(1, 10))

	ones, codes := tensor.Of(slices.Repeat([]float32{1}, 16), 1, 16), tensor.Of(slices.Repeat([]uint8{0xa9}, 2*16*8), 2, 16, 8)
	scales := tensor.Of(slices.Concat(slices.Repeat([]float32{nan}, 16), slices.Repeat([]float32{0.5}, 16)), 2, 16, 1)
	zeros := tensor.Of(slices.Repeat([]uint8{7}, 32), 2, 16, 1)
	quantized := func(scales, zeros, weights *tensor.Tensor) []*tensor.Tensor {
		return tensors(ones, f32(1, 2).Of(0, 0.6931472), codes, scales, nil, codes, scales, nil, nil, nil, nil, zeros, nil, nil, weights)
	}
	each := func(value float32) []*tensor.Tensor {
		return tensors(tensor.Of(slices.Repeat([]float32{value}, 16), 1, 16))
	}
	blocks := attrs{"block_size": 16, "normalize_routing_weights": 1}

	for _, c := range []transformerCase{
		{"relu", floatMixture, attrs{"k": 2}, tensors(x, logits, up, nil, down), y(10), ""},
		{"biases", floatMixture, attrs{"k": 2, "activation_type": "identity"},
			tensors(x, logits, up, f32(3, 1).Of(0, 4, 0), down, f32(3, 1).Of(0, 0, 8)), y(14), ""},
		{"normalised", floatMixture, attrs{"k": 2, "normalize_routing_weights": 1}, tensors(f32(1, 1).Of(7), logits, up, nil, down), y(40), ""},
		{"a third layer", floatMixture, nil, tensors(x, logits, up, nil, down, nil, up), y(160), ""},
		{"interleaved SwiGLU", floatMixture, swiglu(attrs{"swiglu_fusion": 1}), fused, y(-236), ""},
		{"SwiGLU in halves", floatMixture, swiglu(attrs{"swiglu_fusion": 2}), fused, y(-154), ""},
		{"SwiGLU with a limit", floatMixture, swiglu(attrs{"swiglu_fusion": 1, "swiglu_limit": 3.0, "activation_beta": 1.0}), fused, y(-26), ""},
		{"SwiGLU with no linear part", floatMixture, swiglu(nil), fused, nil, "want 0 with an fc3"},
		{"a sparse mixer", floatMixture, attrs{"use_sparse_mixer": 1}, tensors(x, logits, up, nil, down), nil, "is not supported"},
		{"more choices than experts", floatMixture, attrs{"k": 4}, tensors(x, logits, up, nil, down), nil, "4"},
		{"a router for fewer experts", floatMixture, nil, tensors(x, only, up, nil, down), nil, "[1 1]"},
		{"a router for other rows", floatMixture, nil, tensors(f32(2, 1).Of(1, 2), logits, up, nil, down), nil, "has 2 rows"},
		{"a second layer with fewer experts", floatMixture, nil, tensors(x, logits, up, nil, f32(1, 1, 1).Of(1)), nil, "2"},

		// The weights are 1/2 and 1 in turn, so each layer multiplies by 12; with zeros of 7, by 20.
		{"blocks", quantizedMixture, blocks, quantized(scales, nil, nil), each(144), ""},
		{"zero points", quantizedMixture, blocks, quantized(scales, zeros, nil), each(240), ""},
		{"a scale for each row, not normalised", quantizedMixture, attrs{"quant_type": "int", "weights_prepacked": -1},
			quantized(scales.Reshape(2, 16), nil, nil), each(96), ""},
		{"router weights", quantizedMixture, attrs{"block_size": 16}, quantized(scales, nil, f32(1, 2).Of(9, 0.25)), each(36), ""},
		{"blocks that do not divide a row", quantizedMixture, attrs{"block_size": 32}, quantized(scales, nil, nil), nil, "want a multiple of 32"},
		{"too few scales", quantizedMixture, blocks, quantized(f32(2, 1, 1).Of(1, 1), nil, nil), nil, "want [2 16 1]"},
		{"float codes", quantizedMixture, attrs{"quant_type": "fp4"}, quantized(scales, nil, nil), nil, "want one of int"},
		{"prepacked weights", quantizedMixture, attrs{"weights_prepacked": 1}, quantized(scales, nil, nil), nil, "want -1 or 0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, constant := range []bool{true, false} {
				got, err := runExperts(t, c, constant)
				if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
					t.Fatalf("constant %v: got error %v, want %q", constant, err, c.err)
				}
				if err != nil {
					continue
				}
				if diff := testkit.Diff(got, c.want[0], 1e-5); diff != "" {
					t.Errorf("constant %v: %s", constant, diff)
				}
			}
		})
	}
}

// An expert here has more rows than a group, and more columns than a run.
func TestExpertKernelsEqualTheirDecomposition(t *testing.T) {
	const rows, experts, width, inner = 111, 3, 16, 144
	random := testkit.Random
	codes := func(dims ...int) *tensor.Tensor {
		bytes := tensor.New(tensor.Uint8, dims...)
		for i := range bytes.Bytes() {
			bytes.Bytes()[i] = uint8(i * i % 251)
		}
		return bytes
	}
	x, logits := random(1, rows, width), random(2, rows, experts)
	for kernel, c := range map[string]transformerCase{
		"floatExperts": {op: floatMixture, attrs: onnxtest.Attrs{"k": 2},
			in: tensors(x, logits, random(3, experts, inner+1, width), random(4, experts, inner+1), random(5, experts, width, inner+1))},
		"blockExperts": {op: quantizedMixture, attrs: onnxtest.Attrs{"k": 2, "block_size": 16},
			in: tensors(x, logits, codes(experts, inner, width/2), random(3, experts, inner, 1), random(4, experts, inner),
				codes(experts, width, inner/2), random(5, experts, width, inner/16), nil, nil, nil, nil, nil, codes(experts, width, 5))},
	} {
		t.Run(kernel, func(t *testing.T) {
			want, err := runExperts(t, c, false)
			if err != nil {
				t.Fatal(err)
			}
			model, feed, err := openExperts(c, true)
			if err != nil {
				t.Fatal(err)
			}
			defer model.Close()
			if steps := strings.Count(model.Explain(), "cpu "+kernel); steps != 2 {
				t.Errorf("%d steps have the kernel, want 2:\n%s", steps, model.Explain())
			}
			out := tenon.Values{}
			run := func() {
				if err := model.RunInto(t.Context(), feed, out); err != nil {
					t.Fatal(err)
				}
			}
			run()
			if allocations := testing.AllocsPerRun(4, run); allocations != 0 {
				t.Errorf("a run allocates %v times", allocations)
			}
			if diff := testkit.Diff(out["y"], want, 1e-4); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestExpertsOfUnknownRankAreRefused(t *testing.T) {
	b := onnxtest.New(21)
	x, logits := b.Input("x", tensor.Float32, 1, 16), b.Input("logits", tensor.Float32, 1, 2)
	codes := b.Op("Reshape", nil, b.Input("codes", tensor.Uint8, 256), b.Input("dims", tensor.Int64, "rank"))
	scales := b.Constant(tensor.New(tensor.Float32, 2, 16))
	b.Output("y", b.Op(quantizedMixture, nil, x, logits, codes, scales, "", codes, scales))
	const want = "want known dims [experts outputs inputs]"
	if _, err := tenon.OpenBytes(b.Bytes()); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}
