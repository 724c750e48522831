package tenon_test

import (
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// lengths has the names of what a mask can be made from.
type lengths struct {
	*onnxtest.Builder
	mask, past, total string
}

func (l lengths) number(n int64) string { return l.Constant(tensor.Scalar(n)) }

func (l lengths) list(n ...int64) string { return l.Constant(tensor.Vector(n...)) }

func (l lengths) count(from, to string) string { return l.Op("Range", nil, from, to, l.number(1)) }

func (l lengths) asList(scalar string) string { return l.Op("Unsqueeze", nil, scalar, l.list(0)) }

// hide is 0 where a key is seen, and else very low.
func (l lengths) hide(seen string) string {
	return l.Op("Where", nil, seen, l.Constant(tensor.Scalar[float32](0)), l.Constant(tensor.Scalar[float32](-3e38)))
}

// tracedMask is a window of 20 keys, made as PyTorch's exporter does.
func tracedMask(l lengths) string {
	keys := l.Op("Reshape", nil, l.count(l.number(0), l.total), l.list(1, 1, 1, -1))
	queries := l.Op("Reshape", nil, l.count(l.past, l.total), l.list(1, 1, -1, 1))
	given := l.Op("Gather", nil, l.Op("Reshape", nil, l.Op("Cast", onnxtest.Attrs{"to": tensor.Bool}, l.mask), l.list(-1)), keys)
	near := l.Op("And", nil, l.Op("LessOrEqual", nil, keys, queries), l.Op("Greater", nil, keys, l.Op("Sub", nil, queries, l.number(20))))
	return l.hide(l.Op("And", nil, near, given))
}

// maskedModel is a layer of attention over tokens from 0 to 7, with a product on each side and a bias that is made from lengths.
func maskedModel(bias func(lengths) string) []byte {
	b := onnxtest.New(23)
	tokens := b.Input("tokens", tensor.Int64, "batch", "new")
	pastKey, pastValue := b.Input("past_key", tensor.Float32, "batch", 2, "past", 16), b.Input("past_value", tensor.Float32, "batch", 2, "past", 16)
	l := lengths{Builder: b, mask: b.Input("mask", tensor.Int64, "batch", "total")}
	l.past = b.Op("Gather", nil, b.Op("Shape", nil, pastKey), l.number(2))
	l.total = b.Op("Add", nil, l.past, b.Op("Gather", nil, b.Op("Shape", nil, tokens), l.number(1)))
	x := b.Op("Gather", nil, b.Constant(testkit.Random(1, 8, 32)), tokens)
	project := func(seed uint64, x string) string {
		return b.Op("MatMul", nil, x, b.Constant(testkit.Random(seed, 32, 32)))
	}
	attrs := onnxtest.Attrs{"q_num_heads": 2, "kv_num_heads": 2, "scale": 0.05}
	results := b.OpN(3, "Attention", attrs, project(2, x), project(3, x), project(4, x), bias(l), pastKey, pastValue)
	b.Output("y", b.Op("Add", nil, project(5, results[0]), x))
	b.Output("present_key", results[1])
	b.Output("present_value", results[2])
	return b.Bytes()
}

// maskedInputs hides every seventh position.
func maskedInputs(past int, tokens ...int64) tenon.Values {
	mask := slices.Repeat([]int64{1}, past+len(tokens))
	for i := 3; i < len(mask); i += 7 {
		mask[i] = 0
	}
	return tenon.Values{"tokens": tensor.Of(tokens, 1, len(tokens)), "mask": tensor.Of(mask, 1, len(mask))}
}

func emptyCache() tenon.Values {
	return tenon.Values{"past_key": tensor.New(tensor.Float32, 1, 2, 0, 16), "past_value": tensor.New(tensor.Float32, 1, 2, 0, 16)}
}

func TestEveryLengthGivesTheGraphsAnswer(t *testing.T) {
	floats := onnxtest.Attrs{"to": tensor.Float32}
	for _, test := range []struct {
		name    string
		bias    func(lengths) string
		failsAt int // the total length
	}{
		{name: "a traced mask", bias: tracedMask},
		{name: "a step that is bound for each run", bias: func(l lengths) string {
			return l.Op("CumSum", nil, l.Op("Cast", floats, l.mask), l.number(1))
		}},
		{name: "a table that ends", failsAt: 51, bias: func(l lengths) string {
			return l.Op("Slice", nil, l.Constant(testkit.Random(6, 50)), l.list(0), l.asList(l.total))
		}},
		{name: "the end of a table", failsAt: 71, bias: func(l lengths) string {
			return l.Op("Slice", nil, l.Constant(testkit.Random(6, 70)), l.Op("Neg", nil, l.asList(l.total)), l.list(70))
		}},
		{name: "indices that count from the end", bias: func(l lengths) string {
			return l.Op("Gather", onnxtest.Attrs{"axis": 1}, l.Op("Cast", floats, l.mask), l.count(l.Op("Neg", nil, l.total), l.number(0)))
		}},
		{name: "a dim that is not linear", bias: func(l lengths) string {
			half := l.Op("Cast", floats, l.count(l.number(0), l.Op("Div", nil, l.total, l.number(2))))
			return l.Op("Mul", nil, l.Op("Cast", floats, l.mask), l.Op("ReduceMean", nil, l.Op("Concat", onnxtest.Attrs{"axis": 0}, half, l.Constant(tensor.Vector[float32](1)))))
		}},
		{name: "reductions along the length", bias: func(l lengths) string {
			mask := l.Op("Cast", floats, l.mask)
			count := l.Op("Cast", floats, l.Op("ReduceSum", nil, l.mask, l.list(1)))
			ratio := l.Op("Div", nil, l.Op("ReduceL2", nil, mask, l.list(1)), count)
			return l.Op("Mul", nil, mask, l.Op("Add", nil, ratio, l.Op("ReduceMean", nil, mask, l.list(1))))
		}},
		{name: "a fill of the length", bias: func(l lengths) string {
			ones := l.Op("ConstantOfShape", onnxtest.Attrs{"value": tensor.Vector[float32](2)}, l.asList(l.total))
			return l.Op("Mul", nil, ones, l.Op("Cast", floats, l.mask))
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			plain := openModel(t, maskedModel(test.bias), tenon.NoRewrites())
			state := openModel(t, maskedModel(test.bias), tenon.Feedback(cacheFeedback)).NewState()
			for range 2 { // the second time, from the shortest length on, with the bindings of the first
				state.Reset()
				past := emptyCache()
				for length := range 140 {
					in := maskedInputs(length, int64(length*5%8))
					got, err := state.Run(t.Context(), in)
					maps.Copy(in, past)
					want, wantErr := plain.Run(t.Context(), in)
					if fails := length+1 == test.failsAt; fails != (err != nil) || fails != (wantErr != nil) {
						t.Fatalf("after %d tokens: got %v, and %v as written", length, err, wantErr)
					} else if fails {
						break
					}
					if diff := testkit.Diff(got["y"], want["y"], 1e-4); diff != "" {
						t.Fatalf("after %d tokens: %s", length, diff)
					}
					past = tenon.Values{"past_key": want["present_key"], "past_value": want["present_value"]}
				}
			}
		})
	}
}

func TestACacheOutgrowsItsBinding(t *testing.T) {
	plain := openModel(t, maskedModel(tracedMask))
	state := openModel(t, maskedModel(tracedMask), tenon.Feedback(cacheFeedback)).NewState()
	for _, start := range []int{1534, 4094, 8190} {
		past := tenon.Values{"past_key": testkit.Random(1, 1, 2, start, 16), "past_value": testkit.Random(2, 1, 2, start, 16)}
		for length := start; length < start+5; length++ {
			in := maskedInputs(length, int64(length%8))
			if length == start {
				maps.Copy(in, past)
			}
			got, err := state.Run(t.Context(), in)
			if err != nil {
				t.Fatal(err)
			}
			maps.Copy(in, past)
			want := runModel(t, plain, in)
			if diff := testkit.Diff(got["y"], want["y"], 1e-4); diff != "" {
				t.Fatalf("after %d tokens: %s", length, diff)
			}
			past = tenon.Values{"past_key": want["present_key"], "past_value": want["present_value"]}
		}
	}
}

// allocations counts all of them, where testing.AllocsPerRun rounds a few away. It takes the fewest of some tries, since other goroutines may allocate.
func allocations(prepare, run func()) uint64 {
	var counts []uint64
	for range 5 {
		var before, after runtime.MemStats
		prepare()
		runtime.ReadMemStats(&before)
		run()
		runtime.ReadMemStats(&after)
		counts = append(counts, after.Mallocs-before.Mallocs)
	}
	return slices.Min(counts)
}

func TestALongerCacheAllocatesNothing(t *testing.T) {
	const prompt, tokens = 40, 30
	for name, file := range map[string][]byte{"traced": maskedModel(tracedMask), "grouped": groupedModel(16)} {
		for _, states := range []int{1, 5} {
			var model *tenon.Model
			turns, inputs := make([]tenon.Turn, states), make([][]tenon.Values, states)
			step := func(at int) {
				for i := range turns {
					turns[i].In = inputs[i][at]
				}
				model.RunTogether(t.Context(), turns)
				if turns[0].Err != nil {
					t.Fatal(turns[0].Err)
				}
			}
			count := allocations(func() {
				model = openModel(t, file, tenon.Feedback(cacheFeedback)) // a new one, which has seen none of the lengths
				for i := range turns {
					turns[i] = tenon.Turn{State: model.NewState(), Out: tenon.Values{}}
					inputs[i] = []tenon.Values{maskedInputs(0, make([]int64, prompt+i)...)}
					for past := range tokens {
						inputs[i] = append(inputs[i], maskedInputs(prompt+i+past, 1))
					}
				}
				for at := range 4 {
					step(at)
				}
			}, func() {
				for at := 4; at < tokens; at++ {
					step(at)
				}
			})
			if count > 0 {
				t.Errorf("%s, %d states: %d allocations, want none", name, states, count)
			}
		}
	}
}

func TestEventsHaveTheDimsOfTheirRun(t *testing.T) {
	var pasts []int
	state := openModel(t, maskedModel(tracedMask), tenon.Feedback(cacheFeedback), tenon.Observe(func(e tenon.Event) {
		if strings.HasSuffix(e.Operator, "Attention") {
			pasts = append(pasts, e.In[4].Dims()[0])
		}
	})).NewState()
	for past := range 6 {
		if _, err := state.Run(t.Context(), maskedInputs(past, 1)); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(pasts, []int{0, 1, 2, 3, 4, 5}) {
		t.Errorf("the pasts had the lengths %v, want 0 to 5", pasts)
	}
}

func TestLastRow(t *testing.T) {
	in := maskedInputs(0, 3, 1, 4, 1, 5)
	maps.Copy(in, emptyCache())
	all := runModel(t, openModel(t, maskedModel(tracedMask)), in)
	rows, _ := tensor.Data[float32](all["y"])
	for _, options := range [][]tenon.Option{nil, {tenon.NoRewrites()}} {
		var products []string
		observe := tenon.Observe(func(e tenon.Event) {
			if e.Operator == "FC" || e.Operator == "MatMul" {
				products = append(products, e.Out[0].Shape.String())
			}
		})
		model := openModel(t, maskedModel(tracedMask), append(options, tenon.LastRow("y"), observe)...)
		got := runModel(t, model, in)
		if diff := testkit.Diff(got["y"], tensor.Of(rows[4*32:], 1, 1, 32), 1e-5) + testkit.Diff(got["present_key"], all["present_key"], 1e-5); diff != "" {
			t.Error(diff)
		}
		if last, declared := products[len(products)-1], model.Outputs()[0].Type.Shape[1]; last != "[1 1 32]" && options == nil || !declared.Is(1) {
			t.Errorf("the last product gives %s, and the output has %v rows, want one row for both", last, declared)
		}
	}
	for _, name := range []string{"z", "present_key"} {
		_, err := tenon.OpenBytes(maskedModel(tracedMask), tenon.LastRow(name), tenon.Feedback(cacheFeedback))
		if err == nil || !strings.Contains(err.Error(), "want an output that is not fed back") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
