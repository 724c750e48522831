package builtin_test

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// The queries are 0, so each result is the mean of the values that its query sees.
func TestGroupedCaches(t *testing.T) {
	type attrs = onnxtest.Attrs
	const op = "com.microsoft.GroupQueryAttention"
	f32, i32 := testkit.F32, testkit.I32
	windowed := attrs{"num_heads": 1, "kv_num_heads": 1, "sliding_window_cache": 1, "local_window_size": 2}
	rows := func(values ...float32) *tensor.Tensor { return tensor.Of(values, 1, 1, len(values), 1) }
	tokens := func(values ...float32) *tensor.Tensor { return tensor.Of(values, 1, len(values), 1) }
	step := func(past, fresh *tensor.Tensor, total int32) []*tensor.Tensor {
		return tensors(tensor.New(tensor.Float32, fresh.Dims()...), fresh, fresh, past, past, i32(1).Of(total-1), i32().Of(total))
	}
	pair := f32(2, 1, 2, 1).Of(1, 3, 5, 0)
	checkTransformerCases(t, []transformerCase{
		{"a full window moves on by a row", op, windowed, step(rows(1, 3), tokens(7), 9), tensors(tokens(5), rows(3, 7), rows(3, 7)), ""},
		{"a prompt is longer than the cache", op, windowed, step(rows(0, 0), tokens(2, 4, 8, 16), 4), tensors(tokens(2, 3, 6, 12), rows(8, 16)), ""},
		{"a cache with room to spare fills up", op, windowed, step(rows(1, 3, 99), tokens(7), 5), tensors(tokens(5), rows(1, 3, 7)), ""},
		{"and then drops several rows", op, windowed, step(rows(1, 3, 5), tokens(7, 9), 5), tensors(tokens(6, 8), rows(5, 7, 9)), ""},
		{"an empty cache grows to the window", op, windowed, step(rows(), tokens(2, 4, 8), 3), tensors(tokens(2, 3, 6), rows(4, 8)), ""},
		{"each sequence evicts by its own length", op, windowed,
			tensors(f32(2, 1, 1).Of(0, 0), f32(2, 1, 1).Of(0, 0), f32(2, 1, 1).Of(7, 9), pair, pair, i32(2).Of(5, 1), i32().Of(6)),
			tensors(f32(2, 1, 1).Of(5, 7), nil, f32(2, 1, 2, 1).Of(3, 7, 5, 9)), ""},
		{"a cache that lacks the window's rows", op, windowed, step(rows(), tokens(7), 9), nil, "do not fit a cache"},
		{"no window", op, attrs{"num_heads": 1, "kv_num_heads": 1, "sliding_window_cache": 1}, step(rows(1), tokens(7), 2), nil, "want at least 1"},

		{"not causal", op, attrs{"num_heads": 1, "kv_num_heads": 1, "causal": 0}, step(rows(1, 0, 0, 99), tokens(2, 6), 3), tensors(tokens(3, 3)), ""},
		{"a window that is not causal", op, attrs{"num_heads": 1, "kv_num_heads": 1, "causal": 0, "local_window_size": 2},
			step(rows(1), tokens(7), 2), nil, `want -1 where "causal" is 0`},
		{"norms and no new keys", op, attrs{"num_heads": 1, "kv_num_heads": 1},
			slices.Concat(tensors(tokens(0), tokens(), tokens(), rows(1, 3), rows(1, 3), i32(1).Of(1), i32().Of(2)),
				make([]*tensor.Tensor, 7), tensors(f32(1).Of(1), f32(1).Of(1))), tensors(tokens(2), rows(1, 3)), ""},
	})
}

func TestSharedBuffers(t *testing.T) {
	type attrs = onnxtest.Attrs
	const multi, projected = "com.microsoft.MultiHeadAttention", "com.microsoft.Attention"
	f32, i32, one := testkit.F32, testkit.I32, attrs{"num_heads": 1}
	buffer := f32(2, 1, 3, 1).Of(1, 2, 99, 10, 20, 99)
	step := func(length, beams *tensor.Tensor) []*tensor.Tensor {
		return tensors(f32(2, 1, 1).Of(0, 0), f32(2, 1, 1).Of(0, 0), f32(2, 1, 1).Of(3, 6), nil, nil, nil, buffer, buffer, length, beams)
	}
	present := f32(2, 1, 3, 1).Of(1, 2, 3, 10, 20, 6)
	checkTransformerCases(t, []transformerCase{
		{"only the rows in use count", multi, one, step(i32(1).Of(1), nil), tensors(f32(2, 1, 1).Of(2, 8), nil, f32(2, 1, 3, 1).Of(1, 3, 99, 10, 6, 99)), ""},
		{"beams read each other's rows", multi, one, step(i32(1).Of(2), i32(1, 2, 3).Of(1, 0, 0, 0, 1, 0)), tensors(f32(2, 1, 1).Of(5, 9), nil, present), ""},
		{"a negative beam", multi, one, step(i32(1).Of(2), i32(1, 2, 3).Of(-1, 0, 0, 0, 1, 0)), nil, "index"},
		{"a full buffer", multi, one, step(i32(1).Of(3), nil), nil, "do not fit a cache of 3"},
		{"a negative length", multi, one, step(i32(1).Of(-1), nil), nil, "do not fit a cache of 3"},
		{"beams without a length", multi, one, step(nil, i32(1, 2, 3).Of(0, 0, 0, 0, 0, 0)), nil, "want it with cache_indirection"},

		{"keys and values in one buffer", projected, attrs{"num_heads": 1, "past_present_share_buffer": 1},
			tensors(f32(1, 1, 1).Of(4), f32(1, 3).Of(0, 2, 1), nil, nil, buffer.Reshape(2, 1, 1, 3, 1), nil, i32(1).Of(1)),
			tensors(f32(1, 1, 1).Of(7), f32(2, 1, 1, 3, 1).Of(1, 8, 99, 10, 4, 99)), ""},
		// The key is [1 1 0 0], at position 1: its pairs turn by 1 and by 1/100.
		{"rotary", projected, attrs{"num_heads": 1, "do_rotary": 1},
			tensors(f32(1, 1, 1).Of(1), f32(1, 12).Of(0, 0, 0, 0, 1, 1, 0, 0, 2, 4, 6, 8), nil, nil, tensor.New(tensor.Float32, 2, 1, 1, 1, 4)),
			tensors(f32(1, 1, 4).Of(1, 2, 3, 4), f32(2, 1, 1, 2, 4).Of(0, 0, 0, 0, 0.5403023, 0.99995, 0.841471, 0.00999983, 0, 0, 0, 0, 2, 4, 6, 8)), ""},
	})
}

func TestHybridLayers(t *testing.T) {
	type attrs = onnxtest.Attrs
	const linear, conv = "com.microsoft.LinearAttention", "com.microsoft.CausalConvWithState"
	f32 := testkit.F32
	x, w := f32(1, 1, 3).Of(1, 2, 3), f32(1, 1, 2).Of(10, 1)
	checkTransformerCases(t, []transformerCase{
		{"heads of values share queries and keys", linear, attrs{"q_num_heads": 2, "kv_num_heads": 4, "update_rule": "linear", "state_window": 0},
			tensors(f32(1, 1, 2).Of(1, 10), f32(1, 1, 2).Of(2, 3), f32(1, 1, 4).Of(1, 2, 3, 4)),
			tensors(f32(1, 1, 4).Of(2, 4, 90, 120), f32(1, 4, 1, 1).Of(2, 4, 9, 12)), ""},
		{"a window of states", linear, attrs{"q_num_heads": 1, "kv_num_heads": 1, "state_window": 2}, tensors(x, x, x), nil, `"state_window" is not supported`},
	})
	const weight = 1
	checkTransformerCases(t, []transformerCase{
		{"a past", conv, attrs{"ndim": 1}, tensors(x, w, nil, f32(1, 1, 1).Of(5)), tensors(f32(1, 1, 3).Of(51, 12, 23), f32(1, 1, 1).Of(3)), ""},
		{"dilated, with channels last", conv, attrs{"dilation": 2, "channels_last": 1}, tensors(x.Reshape(1, 3, 1), w, nil, f32(1, 2, 1).Of(5, 6)),
			tensors(f32(1, 3, 1).Of(51, 62, 13), f32(1, 2, 1).Of(2, 3)), ""},
		{"a past of another length", conv, nil, tensors(x, w, nil, x), nil, "the past state has 3 positions, want 1"},
		{"two axes", conv, attrs{"ndim": 2}, tensors(x, w), nil, `"ndim" is not supported`},
	}, weight)
}

func TestMatMulBnb4(t *testing.T) {
	const op = "com.microsoft.MatMulBnb4"
	f32 := testkit.F32
	with := func(kind, transposed int) onnxtest.Attrs {
		return onnxtest.Attrs{"K": 3, "N": 7, "block_size": 16, "quant_type": kind, "transB": transposed}
	}
	// In FP4 the codes 3, 5, 7 and 11 are 1, 1/2, 1/4 and -1. The second block starts inside the sixth row.
	codes, scales := tensor.Vector[uint8](0x35, 0x7b, 0, 0, 0, 0, 0, 0x03, 0x33, 0x50, 0xb0), f32(2).Of(4, 8)
	x := f32(1, 3).Of(1, 10, 100)
	checkTransformerCases(t, []transformerCase{
		{"FP4", op, with(0, 1), tensors(x, codes, scales), tensors(f32(1, 7).Of(124, -4, 0, 0, 0, 884, -796)), ""},
		{"not transposed", op, with(0, 0), tensors(f32(1, 7).Of(1, 0, 0, 0, 0, 0, 1), codes, scales), tensors(f32(1, 3).Of(8, 2, -7)), ""},
		{"NF4", op, onnxtest.Attrs{"K": 3, "N": 1, "block_size": 16, "quant_type": 1}, tensors(x, tensor.Vector[uint8](0x0f, 0x70), f32(1).Of(2)),
			tensors(f32(1, 1).Of(18)), ""},
		{"another kind", op, with(2, 1), tensors(x, codes, scales), nil, "want 0 for FP4 or 1 for NF4"},
		{"too few scales", op, with(0, 1), tensors(x, codes, f32(1).Of(4)), nil, "[2 1]"},
	})
}
