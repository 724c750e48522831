package builtin_test

import (
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// nodeCase is a file of one node, whose first input is fed and whose others are constant.
type nodeCase struct {
	name, op string
	attrs    onnxtest.Attrs
	in       []*tensor.Tensor
	want     []tensor.Value
	err      string
}

func (c nodeCase) run(t *testing.T) (tenon.Values, error) {
	b := onnxtest.New(21)
	b.Import("ai.onnx.ml", 4)
	dims := []any{"rows"}
	for _, d := range c.in[0].Dims()[1:] {
		dims = append(dims, d)
	}
	inputs := []string{b.Input("x", c.in[0].DType(), dims...)}
	for _, constant := range c.in[1:] {
		inputs = append(inputs, "")
		if constant != nil {
			inputs[len(inputs)-1] = b.Constant(constant)
		}
	}
	for i, out := range b.OpN(max(len(c.want), 1), c.op, c.attrs, inputs...) {
		b.Output("y"+strconv.Itoa(i), out)
	}
	model, err := tenon.OpenBytes(b.Bytes())
	if err != nil {
		return nil, err
	}
	defer model.Close()
	return model.Run(t.Context(), tenon.Values{"x": c.in[0]})
}

func runNodeCases(t *testing.T, domain string, cases []nodeCase) {
	for _, c := range cases {
		t.Run(c.op+"/"+c.name, func(t *testing.T) {
			c.op = domain + c.op
			got, err := c.run(t)
			if (err != nil) != (c.err != "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Fatalf("got error %v, want %q", err, c.err)
			}
			for i, want := range c.want {
				if diff := testkit.Diff(got["y"+strconv.Itoa(i)], want, 1e-5); diff != "" {
					t.Errorf("output %d: %s", i, diff)
				}
			}
		})
	}
}

func tensorList(list ...*tensor.Tensor) []*tensor.Tensor { return list }

func mergedAttrs(parts ...onnxtest.Attrs) onnxtest.Attrs {
	all := onnxtest.Attrs{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

func TestFeatureOperators(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, i64, text, in, want := testkit.F32, testkit.I64, testkit.Text, tensorList, testkit.Values
	nan, rows := float32(math.NaN()), in(f32(2, 2).Of(3, -4, 0, 0))
	runNodeCases(t, "ai.onnx.ml.", []nodeCase{
		{"integers", "Scaler", attrs{"offset": []float32{1, 2}, "scale": []float32{0.5}}, in(i64(1, 2).Of(2, 8)), want(f32(1, 2).Of(0.5, 3)), ""},
		{"too many", "Scaler", attrs{"offset": []float32{1, 2}}, in(f32(1, 1).Of(2)), nil, "one for each feature"},
		{"max", "Normalizer", nil, rows, want(f32(2, 2).Of(1, -4.0/3, 0, 0)), ""},
		{"L1", "Normalizer", attrs{"norm": "L1"}, rows, want(f32(2, 2).Of(3.0/7, -4.0/7, 0, 0)), ""},
		{"L2", "Normalizer", attrs{"norm": "L2"}, rows, want(f32(2, 2).Of(0.6, -0.8, 0, 0)), ""},
		{"L3", "Normalizer", attrs{"norm": "L3"}, rows, nil, "want one of MAX, L1, L2"},
		{"NaN", "Imputer", attrs{"imputed_value_floats": []float32{7, 8}, "replaced_value_float": math.NaN()},
			in(f32(1, 2).Of(0, nan)), want(f32(1, 2).Of(0, 8)), ""},
		{"integers", "Imputer", attrs{"imputed_value_int64s": []int{7}}, in(testkit.I32(2).Of(0, 1)), want(testkit.I32(2).Of(7, 1)), ""},
		{"integers", "Binarizer", attrs{"threshold": -0.5}, in(i64(2).Of(0, -1)), want(i64(2).Of(1, 0)), ""},
		{"floats lose their fraction", "OneHotEncoder", attrs{"cats_int64s": []int{4, 2}}, in(f32(2).Of(2.7, 9)), want(f32(2, 2).Of(0, 1, 0, 0)), ""},
		{"strict", "OneHotEncoder", attrs{"cats_strings": []string{"a"}, "zeros": 0}, in(text(1).Of("b")), nil, `is "b", want one of the 1`},
		{"NaN and a repeated key", "LabelEncoder", attrs{"keys_floats": []float32{nan, 2, 2}, "values_strings": []string{"a", "b", "c"}},
			in(f32(3).Of(nan, 2, 3)), want(text(3).Of("a", "c", "_Unused")), ""},
		{"too few values", "LabelEncoder", attrs{"keys_int64s": []int{1, 2}, "values_int64s": []int{1}}, in(i64(1).Of(1)), nil, "2 keys and 1 values"},
		{"to integers", "CategoryMapper", attrs{"cats_strings": []string{"a"}, "cats_int64s": []int{5}}, in(text(2).Of("a", "b")), want(i64(2).Of(5, -1)), ""},
		{"a vector is one row", "ArrayFeatureExtractor", nil, in(f32(3).Of(5, 6, 7), i64(2, 1).Of(2, 0)), want(f32(1, 2).Of(7, 5)), ""},
		{"cuts and pads", "FeatureVectorizer", attrs{"inputdimensions": []int{1, 2}}, in(i64(1, 2).Of(1, 2), i64(1).Of(3)), want(f32(1, 3).Of(1, 3, 0)), ""},
		{"a map for each row", "ZipMap", attrs{"classlabels_strings": []string{"a", "b"}}, rows, want(tensor.Sequence{Items: want(
			tensor.NewMap(map[string]float32{"a": 3, "b": -4}), tensor.NewMap(map[string]float32{"a": 0, "b": 0}))}), ""},
		{"too few keys", "ZipMap", attrs{"classlabels_int64s": []int{1}}, rows, nil, "one for each key"},
	})
}

func TestPredictors(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, i64, in, want := testkit.F32, testkit.I64, tensorList, testkit.Values
	x, two := in(f32(2, 1).Of(-1, 1)), attrs{"classlabels_ints": []int{5, 7}}
	stump := attrs{
		"nodes_treeids": []int{3, 3, 3}, "nodes_nodeids": []int{0, 1, 2}, "nodes_featureids": []int{0, 0, 0}, "nodes_values": []float32{0, 0, 0},
		"nodes_modes": []string{"BRANCH_LT", "LEAF", "LEAF"}, "nodes_truenodeids": []int{1, 0, 0}, "nodes_falsenodeids": []int{2, 0, 0},
	}
	forest := mergedAttrs(stump, attrs{"classlabels_int64s": []int{5, 7},
		"class_treeids": []int{3, 3}, "class_nodeids": []int{1, 2}, "class_ids": []int{0, 0}, "class_weights": []float32{0.25, 0.75}})
	regressor := mergedAttrs(stump, attrs{"target_treeids": []int{3, 3}, "target_nodeids": []int{1, 2}, "target_ids": []int{0, 0}, "target_weights": []float32{1, 2}})
	svc := mergedAttrs(two, attrs{"vectors_per_class": []int{1, 1}, "support_vectors": []float32{1, 2}, "coefficients": []float32{3, -1}, "rho": []float32{0.5}})
	svr := attrs{"n_supports": 2, "support_vectors": []float32{1, 2}, "coefficients": []float32{1, 1}, "rho": []float32{-1}, "kernel_params": []float32{0.5, 1, 2}}
	runNodeCases(t, "ai.onnx.ml.", []nodeCase{
		{"probabilities of the second class", "TreeEnsembleClassifier", forest, x, want(i64(2).Of(5, 7), f32(2, 2).Of(0.75, 0.25, 0.25, 0.75)), ""},
		{"margins of the second class", "TreeEnsembleClassifier", mergedAttrs(forest, attrs{"post_transform": "LOGISTIC", "base_values": []float32{-0.25}}),
			x, want(i64(2).Of(5, 7), f32(2, 2).Of(0.5, 0.5, 0.37754067, 0.62245933)), ""},
		{"votes for both classes", "TreeEnsembleClassifier", mergedAttrs(forest, attrs{"class_ids": []int{1, 0}}),
			x, want(i64(2).Of(7, 5), f32(2, 2).Of(0, 0.25, 0.75, 0)), ""},
		{"no such class", "TreeEnsembleClassifier", mergedAttrs(forest, attrs{"class_ids": []int{0, 2}}), x, nil, "target 2"},
		{"ids in any order", "TreeEnsembleRegressor", mergedAttrs(regressor, attrs{"nodes_nodeids": []int{9, 2, 1}, "base_values": []float32{10}}),
			in(testkit.F64(2, 1).Of(-1e-60, 0)), want(f32(2, 1).Of(11, 12)), ""},
		{"a cycle", "TreeEnsembleRegressor", mergedAttrs(regressor, attrs{"nodes_truenodeids": []int{0, 0, 0}}), x, nil, "cycle"},
		{"no such node", "TreeEnsembleRegressor", mergedAttrs(regressor, attrs{"nodes_truenodeids": []int{7, 0, 0}}), x, nil, "tree 3 has no node 7"},
		{"one id twice", "TreeEnsembleRegressor", mergedAttrs(regressor, attrs{"nodes_nodeids": []int{0, 1, 1}}), x, nil, "two nodes with id 1"},
		{"a short list", "TreeEnsembleRegressor", mergedAttrs(regressor, attrs{"nodes_values": []float32{0}}), x, nil, `"nodes_values" has 1 elements, want 3`},
		{"zeros stay out of the softmax", "LinearRegressor", attrs{"targets": 3, "coefficients": []float32{1, 0, 1}, "post_transform": "SOFTMAX_ZERO"},
			x, want(f32(2, 3).Of(0.5, 0, 0.5, 0.5, 0, 0.5)), ""},
		{"probit", "LinearRegressor", attrs{"coefficients": []float32{0.25}, "intercepts": []float32{0.5}, "post_transform": "PROBIT"},
			x, want(f32(2, 1).Of(-0.6745741, 0.6745741)), ""},
		{"one margin", "LinearClassifier", mergedAttrs(two, attrs{"coefficients": []float32{1}, "intercepts": []float32{1}, "post_transform": "LOGISTIC"}),
			x, want(i64(2).Of(5, 7), f32(2, 2).Of(0.5, 0.5, 0.11920292, 0.88079708)), ""},
		{"decision values", "SVMClassifier", svc, x, want(i64(2).Of(7, 5), f32(2, 2).Of(0.5, -0.5, -1.5, 1.5)), ""},
		{"probabilities", "SVMClassifier", mergedAttrs(svc, attrs{"prob_a": []float32{0}, "prob_b": []float32{0}}),
			x, want(i64(2).Of(7, 5), f32(2, 2).Of(0.5, 0.5, 0.5, 0.5)), ""},
		{"too few coefficients", "SVMClassifier", mergedAttrs(svc, attrs{"coefficients": []float32{1}}), x, nil, "got 1 coefficients"},
		{"polynomial", "SVMRegressor", mergedAttrs(svr, attrs{"kernel_type": "POLY"}), x, want(f32(2, 1).Of(-0.75, 5.25)), ""},
		{"radial", "SVMRegressor", mergedAttrs(svr, attrs{"kernel_type": "RBF"}), x, want(f32(2, 1).Of(-0.85355572, 0.60653066)), ""},
		{"one class", "SVMRegressor", mergedAttrs(svr, attrs{"kernel_type": "SIGMOID", "one_class": 1}), x, want(f32(2, 1).Of(-1, 1)), ""},
	})
}

func TestSequenceModelImports(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, i8, in, want := testkit.F32, testkit.I8, tensorList, testkit.Values
	ones := f32(2, 1, 1).Of(1, 1)
	tfidf := attrs{"mode": "IDF", "min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0, "pool_strings": []string{"a", "b", "b", "a"},
		"ngram_counts": []int{0, 2}, "ngram_indexes": []int{0, 1, 2}, "weights": []float32{2, 3, 4}}
	runNodeCases(t, "", []nodeCase{
		{"batch first, and alphas taken in turn", "RNN",
			attrs{"layout": 1, "direction": "bidirectional", "activations": []string{"Relu", "LeakyRelu"}, "activation_alpha": []float32{0.5}},
			in(f32(1, 2, 1).Of(1, -4), ones, ones), want(f32(1, 2, 2, 1).Of(1, -0.5, 0, -2), f32(1, 2, 1).Of(0, -0.5)), ""},
		{"an unknown activation", "RNN", attrs{"activations": []string{"Swish"}}, in(ones, ones, ones), nil, `"Swish"`},
		{"weights with a zero point", "com.microsoft.DynamicQuantizeLSTM", attrs{"activations": []string{"Relu", "Relu", "Relu"}},
			in(f32(1, 1, 1).Of(1), i8(1, 1, 4).Of(3, 5, 1, 7), i8(1, 1, 4).Of(0, 0, 0, 0), nil, nil, nil, nil, nil,
				f32(1).Of(0.5), i8(1).Of(1), f32(1, 4).Of(1, 1, 1, 1), i8(1, 4).Of(0, 0, 0, 0)), want(f32(1, 1, 1, 1).Of(6)), ""},
		{"words", "TfIdfVectorizer", tfidf, in(testkit.Text(4).Of("b", "a", "z", "a")), want(f32(3).Of(2, 3, 4)), ""},
		{"half an n-gram", "TfIdfVectorizer", mergedAttrs(tfidf, attrs{"ngram_counts": []int{0, 1}}), in(testkit.Text(1).Of("a")), nil, "want whole ones"},
	})
}
