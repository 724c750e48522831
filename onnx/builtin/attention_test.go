package builtin_test

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

type transformerCase struct {
	name, op string
	attrs    onnxtest.Attrs
	in, want []*tensor.Tensor // nil for an absent input, or an output that is not checked
	err      string
}

func tensors(list ...*tensor.Tensor) []*tensor.Tensor { return list }

// run opens the case's node with a symbol for each dim but the last, or with none. The sized inputs get none.
func (c transformerCase) run(t *testing.T, symbolic bool, sized ...int) (tenon.Values, error) {
	b, feed, names := onnxtest.New(28), tenon.Values{}, make([]string, len(c.in))
	for i, x := range c.in {
		if x == nil {
			continue
		}
		names[i] = "in" + strconv.Itoa(i)
		dims := make([]any, x.Rank())
		for axis, d := range x.Dims() {
			dims[axis] = d
			if symbolic && axis < x.Rank()-1 && !slices.Contains(sized, i) {
				dims[axis] = names[i] + "_" + strconv.Itoa(axis)
			}
		}
		feed[b.Input(names[i], x.DType(), dims...)] = x
	}
	for i, v := range b.OpN(max(len(c.want), 1), c.op, c.attrs, names...) {
		b.Output(strconv.Itoa(i), v)
	}
	model, err := tenon.OpenBytes(b.Bytes())
	if err != nil {
		return nil, err
	}
	defer model.Close()
	return model.Run(t.Context(), feed)
}

func checkTransformerCases(t *testing.T, cases []transformerCase, sized ...int) {
	for _, c := range cases {
		t.Run(c.op+"/"+c.name, func(t *testing.T) {
			for _, symbolic := range []bool{false, true} {
				got, err := c.run(t, symbolic, sized...)
				if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
					t.Fatalf("got error %v, want %q", err, c.err)
				}
				for i, want := range c.want {
					if want == nil {
						continue
					}
					if diff := testkit.Diff(got[strconv.Itoa(i)], want, 1e-5); diff != "" {
						t.Errorf("symbolic %v: output %d: %s", symbolic, i, diff)
					}
				}
			}
		})
	}
}

// Where the queries are 0, each result is the mean of the values that its query sees.
func TestAttentionVariants(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, i32, i64 := testkit.F32, testkit.I32, testkit.I64
	zeros, v := f32(1, 3, 1).Of(0, 0, 0), f32(1, 3, 1).Of(2, 4, 9)
	each := func(x float32) []*tensor.Tensor { return tensors(f32(1, 3, 1).Of(x, x, x)) }
	heads, one := attrs{"q_num_heads": 1, "kv_num_heads": 1}, attrs{"num_heads": 1}
	grouped, onlyV := attrs{"num_heads": 1, "kv_num_heads": 1}, f32(1, 3).Of(0, 0, 1)
	token, cache := f32(2, 1, 1).Of(0, 0), f32(2, 1, 3, 1).Of(1, 2, 0, 5, 0, 0)
	const multi, projected, query = "com.microsoft.MultiHeadAttention", "com.microsoft.Attention", "com.microsoft.GroupQueryAttention"
	with := func(pairs ...any) attrs {
		all := maps.Clone(heads)
		for pair := range slices.Chunk(pairs, 2) {
			all[pair[0].(string)] = pair[1]
		}
		return all
	}
	causal, wide := attrs{"num_heads": 1, "unidirectional": 1}, f32(1, 2, 2).Of(3, 3, -5, 5)
	checkTransformerCases(t, []transformerCase{
		{"a short mask hides the rest", "Attention", heads, tensors(zeros, v, v, testkit.Bool(1, 2).Of(true, true)), each(3), ""},
		{"lengths", "Attention", heads, tensors(zeros, v, v, nil, nil, nil, i64(1).Of(1)), each(2), ""},
		{"causal queries end at the last valid key", "Attention", with("is_causal", 1),
			tensors(token, cache.Reshape(2, 3, 1), f32(2, 3, 1).Of(2, 4, 9, 2, 4, 9), nil, nil, nil, i64(2).Of(2, 3)), tensors(f32(2, 1, 1).Of(3, 5)), ""},
		{"causal queries before the first key", "Attention", with("is_causal", 1), tensors(zeros, v, v, nil, nil, nil, i64(1).Of(2)),
			tensors(f32(1, 3, 1).Of(0, 2, 3)), ""},
		{"a window on the left", "Attention", with("left_window_size", 0), tensors(zeros, v, v), tensors(f32(1, 3, 1).Of(5, 6.5, 9)), ""},
		{"a window on the right", "Attention", with("right_window_size", 1), tensors(zeros, v, v), tensors(f32(1, 3, 1).Of(3, 5, 5)), ""},
		{"a causal window after a past", "Attention", with("left_window_size", 1, "right_window_size", 2, "is_causal", 1),
			tensors(zeros, v, v, nil, f32(1, 1, 2, 1).Of(0, 0), f32(1, 1, 2, 1).Of(50, 6)), tensors(f32(1, 3, 1).Of(4, 3, 6.5)), ""},
		{"a window about the last valid key", "Attention", with("left_window_size", 0, "right_window_size", 1),
			tensors(f32(1, 1, 1).Of(0), v, v, nil, nil, nil, i64(1).Of(2)), tensors(f32(1, 1, 1).Of(4)), ""},
		{"a negative window", "Attention", with("left_window_size", -2), tensors(zeros, v, v), nil, "want -1 or more"},
		{"a scale of 0", "Attention", attrs{"q_num_heads": 1, "kv_num_heads": 1, "scale": 0.0}, tensors(v, v, v), each(5), ""},
		{"values of another dtype", "Attention", heads, tensors(zeros, v, testkit.F64(1, 3, 1).Of(2, 4, 9)), each(5), ""},
		{"a long mask", "Attention", heads, tensors(zeros, v, v, f32(4).Of(0, 0, 0, 0)), nil, "the mask is"},
		{"no number of heads", "Attention", nil, tensors(v, v, v), nil, "0 heads stated"},

		{"ends", projected, one, tensors(v, onlyV, f32(3).Of(0, 0, 1), i32(1).Of(2)), each(4), ""},
		{"ends and starts", projected, one, tensors(v, onlyV, nil, i32(2).Of(3, 1)), each(6.5), ""},
		{"a past", projected, attrs{"num_heads": 1, "unidirectional": 1}, tensors(v, onlyV, nil, nil, f32(2, 1, 1, 1, 1).Of(7, 6)),
			tensors(f32(1, 3, 1).Of(4, 4, 5.25), f32(2, 1, 1, 4, 1).Of(7, 0, 0, 0, 6, 2, 4, 9)), ""},
		{"wider values", projected, attrs{"num_heads": 1, "qkv_hidden_sizes": []int{1, 1, 2}},
			tensors(v, f32(1, 4).Of(0, 0, 1, 2)), tensors(f32(1, 3, 2).Of(5, 10, 5, 10, 5, 10)), ""},
		{"a shared buffer without its length", projected, attrs{"num_heads": 1, "past_present_share_buffer": 1},
			tensors(v, onlyV, nil, nil, f32(2, 1, 1, 1, 1).Of(7, 6)), nil, "past_sequence_length is missing"},

		{"bias and padding", multi, one, tensors(zeros, v, v, f32(3).Of(0, 5, 10), i32(1, 3).Of(1, 0, 1)), each(15.5), ""},
		{"a mild filter", multi, attrs{"num_heads": 1, "mask_filter_value": -math.Ln2}, tensors(zeros, v, v, nil, i32(1, 3).Of(0, 0, 1)), each(6), ""},
		{"packed", multi, one, tensors(f32(1, 3, 1, 3, 1).Of(0, 1, 2, 0, 1, 4, 0, 1, 9)), each(5), ""},
		{"one causal query sees every key", multi, causal, tensors(f32(1, 1, 1).Of(0), v, v), tensors(f32(1, 1, 1).Of(5)), ""},
		{"the last causal query sees every key", multi, causal, tensors(f32(1, 2, 1).Of(0, 0), v, v, nil, nil, nil, f32(1, 1, 1, 1).Of(0), f32(1, 1, 1, 1).Of(1)),
			tensors(f32(1, 2, 1).Of(1.5, 4)), ""},
		{"causal", multi, causal, tensors(zeros, v, v), tensors(f32(1, 3, 1).Of(2, 3, 5)), ""},
		{"no heads", multi, nil, tensors(v, v, v), nil, "want a number of heads"},

		{"a window", query, attrs{"num_heads": 1, "kv_num_heads": 1, "local_window_size": 2},
			tensors(zeros, v, v, nil, nil, i32(1).Of(2), i32().Of(3)), tensors(f32(1, 3, 1).Of(2, 3, 6.5), v.Reshape(1, 1, 3, 1)), ""},
		{"each sequence has its own length", query, grouped, tensors(token, token, f32(2, 1, 1).Of(6, 7), cache, cache, i32(2).Of(2, 1), i32().Of(3)),
			tensors(f32(2, 1, 1).Of(3, 6), cache, f32(2, 1, 3, 1).Of(1, 2, 6, 5, 7, 0)), ""},
		{"padding sees no padding", query, attrs{"num_heads": 1, "kv_num_heads": 1, "qk_output": 2},
			tensors(zeros, v, v, nil, nil, i32(1).Of(1), i32().Of(3)),
			tensors(f32(1, 3, 1).Of(2, 3, 3), nil, nil, f32(1, 1, 3, 3).Of(1, 0, 0, 0.5, 0.5, 0, 0.5, 0.5, 0)), ""},
		{"a sink", query, attrs{"num_heads": 1, "kv_num_heads": 1, "smooth_softmax": 1},
			tensors(f32(1, 3, 3).Of(0, 1, 2, 0, 1, 4, 0, 1, 9), nil, nil, nil, nil, i32(1).Of(2), i32().Of(3)), tensors(f32(1, 3, 1).Of(1, 2, 3.75)), ""},
		// The second query becomes [-ln 3, 0], and the keys [1 2] and [-1 2], so the weights are 0.1 and 0.9.
		{"norms", query, attrs{"num_heads": 1, "kv_num_heads": 1, "scale": 1.0, "qk_norm_epsilon": 0.0},
			slices.Concat(tensors(wide, wide, wide, nil, nil, i32(1).Of(1), i32().Of(2)), make([]*tensor.Tensor, 7), tensors(f32(2).Of(1.0986123, 0), f32(2).Of(1, 2))),
			tensors(f32(1, 2, 2).Of(3, 3, -4.2, 4.8), f32(1, 1, 2, 2).Of(1, 2, -1, 2)), ""},
		{"no new keys", query, attrs{"num_heads": 1, "kv_num_heads": 1, "do_rotary": 1, "causal": 1, "sliding_window_cache": 0},
			tensors(f32(1, 1, 2).Of(0, 0), f32(1, 0, 2).Of(), f32(1, 0, 2).Of(), wide.Reshape(1, 1, 2, 2), wide.Reshape(1, 1, 2, 2),
				i32(1).Of(1), i32().Of(2), f32(2, 1).Of(1, 0), f32(2, 1).Of(0, 1)), tensors(f32(1, 1, 2).Of(-1, 4)), ""},
		{"angles that are not used", query, grouped, tensors(zeros, v, v, nil, nil, i32(1).Of(2), i32().Of(3), onlyV, onlyV), tensors(f32(1, 3, 1).Of(2, 3, 5)), ""},
		{"an input from a later version", query, grouped,
			slices.Concat(tensors(zeros, v, v, nil, nil, i32(1).Of(2), i32().Of(3)), make([]*tensor.Tensor, 9), tensors(v)), nil, `its input 16, "in16", is not supported`},
		{"a length beyond the cache", query, grouped, tensors(token, token, token, cache, cache, i32(2).Of(3, 1), i32().Of(3)), nil, "3"},

		{"from a first position", "com.microsoft.RotaryEmbedding", nil,
			tensors(f32(1, 2, 2).Of(1, 2, 3, 4), i64(1).Of(1), f32(3, 1).Of(1, 0, -1), f32(3, 1).Of(0, 1, 0)), tensors(f32(1, 2, 2).Of(-2, 1, -3, -4)), ""},
		{"a decay without its rule", "LinearAttention", attrs{"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "linear"},
			tensors(v, v, v, nil, v), nil, `do not fit update rule "linear"`},
	})
}

func TestLayerNormVariants(t *testing.T) {
	f32, i32, exact := testkit.F32, testkit.I32, onnxtest.Attrs{"epsilon": 0.0}
	x, scale, ten := f32(1, 2, 2).Of(1, 7, 7, 1), f32(2).Of(1, 2), f32(2).Of(10, 10)
	checkTransformerCases(t, []transformerCase{
		{"a scale for each row", "LayerNormalization", exact, tensors(x, f32(2, 1).Of(2, 3), f32().Of(1)), tensors(f32(1, 2, 2).Of(-1, 3, 4, -2)), ""},
		{"its inverse", "SimplifiedLayerNormalization", exact, tensors(x, scale),
			tensors(f32(1, 2, 2).Of(0.2, 2.8, 1.4, 0.4), f32(1, 2, 1).Of(0.2, 0.2)), ""},
		{"a skip that broadcasts", "com.microsoft.SkipLayerNormalization", nil, tensors(x, f32(2, 2).Of(9, 0, 0, 0), scale, ten, scale),
			tensors(f32(1, 2, 2).Of(11, 8, 11, 8), nil, nil, f32(1, 2, 2).Of(11, 9, 8, 3)), ""},
		{"a bias", "com.microsoft.SkipSimplifiedLayerNormalization", nil, tensors(f32(1, 1, 2).Of(0, 1), f32(1, 1, 2).Of(0, 4), scale, scale),
			tensors(f32(1, 1, 2).Of(0.2, 2.8)), ""},
		{"positions counted", "com.microsoft.EmbedLayerNormalization", nil,
			tensors(i32(1, 2).Of(1, 0), nil, x.Reshape(2, 2), f32(2, 2).Of(0, 0, 9, 0), nil, scale, ten, i32(1, 2).Of(1, 0)),
			tensors(f32(1, 2, 2).Of(11, 8, 11, 8), i32(1).Of(1), f32(1, 2, 2).Of(7, 1, 10, 7)), ""},
	})
}
