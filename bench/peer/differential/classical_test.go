package differential

import (
	"maps"
	"math"

	"github.com/tenon/tenon/tensor"
)

const ml = "ai.onnx.ml."

func transform(g *graph) string { return pick(g, "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO") }

func words(g *graph, n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = pick(g, "a", "b", "Cc", "cc", "d e", " f  g", "")
	}
	return list
}

var classical = []family{
	{name: "TreeEnsembleRegressor", opsets: since(13), draw: func(g *graph) {
		targets := g.Int(1, 3)
		a, x := forest(g, "target", targets)
		maps.Copy(a, some(g, attrs{"aggregate_function": pick(g, "SUM", "AVERAGE", "MIN", "MAX"), "base_values": floats(g, targets, -1, 1)}))
		a["n_targets"] = targets
		g.Out(g.Op(ml+"TreeEnsembleRegressor", a, x))
	}},
	{name: "TreeEnsembleClassifier", opsets: since(13), draw: func(g *graph) {
		classes := g.Int(3, 5)
		a, x := forest(g, "class", classes)
		maps.Copy(a, some(g, attrs{"post_transform": transform(g), "base_values": floats(g, classes, -1, 1)}))
		a["classlabels_int64s"] = g.Perm(9)[:classes]
		g.Out(g.OpN(2, ml+"TreeEnsembleClassifier", a, x)...)
	}},
	{name: "Linear", opsets: since(13), draw: func(g *graph) {
		features, n := g.Int(1, 20), g.Int(2, 5)
		x, a := feed(g, f32, g.Int(1, 9), features), attrs{"coefficients": floats(g, n*features, -1, 1), "intercepts": floats(g, n, -1, 1)}
		b := maps.Clone(a)
		a["targets"], b["classlabels_ints"], b["post_transform"] = n, g.Perm(9)[:n], transform(g)
		g.Out(g.Op(ml+"LinearRegressor", a, x))
		g.Out(g.OpN(2, ml+"LinearClassifier", b, x)...)
	}},
	{name: "SVM", opsets: since(13), draw: func(g *graph) {
		features, classes, each := g.Int(1, 8), g.Int(3, 4), g.Int(1, 3)
		x, vectors, pairs := feed(g, f32, g.Int(1, 9), features), classes*each, classes*(classes-1)/2
		a := attrs{
			"kernel_type": pick(g, "LINEAR", "POLY", "RBF", "SIGMOID"), "kernel_params": []float32{0.3, 0.5, float32(g.Int(1, 3))},
			"support_vectors": floats(g, vectors*features, -1, 1),
		}
		b := maps.Clone(a)
		a["n_supports"], a["coefficients"], a["rho"], a["one_class"] = vectors, floats(g, vectors, -1, 1), floats(g, 1, -1, 1), g.OneIn(4)
		b["vectors_per_class"], b["classlabels_ints"] = g.Ints(classes, each, each), g.Perm(9)[:classes]
		b["coefficients"], b["rho"] = floats(g, (classes-1)*vectors, -1, 1), floats(g, pairs, -1, 1)
		if g.Flip() {
			b["prob_a"], b["prob_b"] = floats(g, pairs, -2, -0.5), floats(g, pairs, -0.5, 0.5)
		}
		g.Out(g.Op(ml+"SVMRegressor", a, x))
		g.Out(g.OpN(2, ml+"SVMClassifier", b, x)...)
	}},
	{name: "Preprocessing", opsets: since(13), draw: func(g *graph) {
		rows, n := g.Int(1, 5), g.Int(1, 9)
		x, codes, each := g.Feed(g.Between(f32, 0.1, 2, rows, n)), feed(g, i64, rows, n), pick(g, 1, n)
		g.Out(g.Op(ml+"Scaler", attrs{"offset": floats(g, each, -1, 1), "scale": floats(g, each, -1, 1)}, pick(g, x, codes)))
		g.Out(g.Op(ml+"Normalizer", attrs{"norm": pick(g, "MAX", "L1", "L2")}, x), g.Op(ml+"Binarizer", attrs{"threshold": 1.0}, x))
		g.Out(g.Op(ml+"Imputer", attrs{"imputed_value_int64s": g.Ints(each, 20, 30), "replaced_value_int64": g.Int(-2, 2)}, codes))
		g.Out(g.Op(ml+"OneHotEncoder", attrs{"cats_int64s": g.Perm(6)}, codes))
		g.Out(g.Call(ml+"ArrayFeatureExtractor", x, list(g, g.Ints(g.Int(1, 4), 0, n-1)...)))
		g.Out(g.Op(ml+"FeatureVectorizer", attrs{"inputdimensions": []int{n, n}}, x, x))
		g.Import("ai.onnx.ml", 2)
		g.Out(g.Op(ml+"LabelEncoder", attrs{"keys_int64s": g.Perm(5), "values_strings": words(g, 5)}, codes))
	}},
	{name: "Strings", opsets: since(20), draw: func(g *graph) {
		n := g.Int(1, 8)
		x := g.Feed(tensor.Vector(words(g, n)...))
		g.Out(g.Call("StringConcat", x, g.Constant(tensor.Vector(words(g, pick(g, 1, n))...))))
		g.Out(g.Op("RegexFullMatch", attrs{"pattern": pick(g, "[a-c]+", ".*e", "a|")}, x))
		x = g.Call("StringConcat", x, g.Constant(tensor.Scalar("z"))) // ONNX Runtime finds no part in "", even with a delimiter
		g.Out(g.OpN(2, "StringSplit", some(g, attrs{"delimiter": pick(g, " ", "c"), "maxsplit": g.Int(1, 2)}), x)...)
	}},
	{name: "TfIdfVectorizer", opsets: since(9), draw: func(g *graph) {
		low := g.Int(1, 2)
		g.Out(g.Op("TfIdfVectorizer", attrs{
			"mode": pick(g, "TF", "IDF", "TFIDF"), "min_gram_length": low, "max_gram_length": g.Int(low, 2), "max_skip_count": g.Int(0, 2),
			"pool_int64s": []int{0, 2, 0, 1, 1, 2, 3, 3}, "ngram_counts": []int{0, 2}, "ngram_indexes": g.Perm(5),
		}, g.Feed(g.Between(i64, 0, 3, append(g.Ints(g.Int(0, 1), 1, 3), g.Int(1, 20))...))))
	}},
}

// forest draws trees whose every leaf has a weight for each output, and features that meet their thresholds exactly or are missing.
func forest(g *graph, prefix string, outputs int) (attrs, string) {
	rows, features, modes := g.Int(1, 40), g.Int(1, 6), []string{"LEQ", "LT", "GTE", "GT", "EQ", "NEQ"}
	if g.Flip() {
		modes = []string{pick(g, modes...)}
	}
	ints, kinds, thresholds := map[string][]int{}, []string{}, []float32{}
	add := func(name string, value int) { ints[name] = append(ints[name], value) }
	for tree := range g.Int(1, 20) {
		for node, next := 0, 1; node < next; node++ {
			kind, yes, no := "LEAF", 0, 0
			if next < 30 && !g.OneIn(3) {
				kind, yes, no, next = "BRANCH_"+pick(g, modes...), next, next+1, next+2
			}
			for output := 0; kind == "LEAF" && output < outputs; output++ {
				add(prefix+"_treeids", tree)
				add(prefix+"_nodeids", node)
				add(prefix+"_ids", output)
			}
			kinds, thresholds = append(kinds, kind), append(thresholds, float32(g.Int(-2, 2)))
			add("nodes_treeids", tree)
			add("nodes_nodeids", node)
			add("nodes_truenodeids", yes)
			add("nodes_falsenodeids", no)
			add("nodes_featureids", g.Int(0, features-1))
			add("nodes_missing_value_tracks_true", g.Int(0, 1))
		}
	}
	a := attrs{"nodes_modes": kinds, "nodes_values": thresholds, prefix + "_weights": floats(g, len(ints[prefix+"_ids"]), -1, 1)}
	for name, values := range ints {
		a[name] = values
	}
	x := make([]float32, rows*features)
	for i := range x {
		// ONNX Runtime sends a missing value down the true side of NEQ, whatever the node's flag.
		x[i] = float32(g.Int(-5, 5)) / 2
		if len(modes) == 1 && modes[0] != "NEQ" && g.OneIn(8) {
			x[i] = float32(math.NaN())
		}
	}
	return a, g.Feed(tensor.Of(x, rows, features))
}
