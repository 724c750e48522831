package e2e

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

type attrs = onnxtest.Attrs

// job is a model that takes long, being built with its inputs.
type job struct {
	*onnxtest.Builder
	in tenon.Values
}

func (j job) feed(t *tensor.Tensor) string {
	name, dims := fmt.Sprint("x", len(j.in)), make([]any, t.Rank())
	for i, d := range t.Dims() {
		dims[i] = d
	}
	j.in[name] = t
	return j.Input(name, t.DType(), dims...)
}

// scattered returns numbers from 0 to below limit, in no order.
func scattered(dtype tensor.DType, limit float32, dims ...int) *tensor.Tensor {
	t := tensor.New(tensor.Float32, dims...)
	data, _ := tensor.Data[float32](t) // it is one
	for i := range data {
		data[i] = float32(uint32(i)*2654435761>>9) / (1 << 23) * limit
	}
	t, _ = tensor.Cast(t, dtype) // numbers always convert
	return t
}

func (j job) x(dims ...int) string        { return j.feed(scattered(tensor.Float32, 1, dims...)) }
func (j job) w(dims ...int) string        { return j.Constant(scattered(tensor.Float32, 0.01, dims...)) }
func (j job) ints(values ...int64) string { return j.Constant(tensor.Vector(values...)) }
func (j job) typed(dtype tensor.DType, dims ...int) string {
	return j.feed(scattered(dtype, 100, dims...))
}
func (j job) indices(limit int, dims ...int) string {
	return j.feed(scattered(tensor.Int64, float32(limit), dims...))
}

func (j job) texts(count int) string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = fmt.Sprint("word ", i)
	}
	return j.feed(tensor.Vector(texts...))
}

func (j job) forest(trees, rows int) string {
	a := attrs{"n_targets": 1}
	list := func(name string, values ...int) { old, _ := a[name].([]int); a[name] = append(old, values...) }
	for tree := range trees {
		list("nodes_treeids", tree, tree, tree)
		list("nodes_nodeids", 0, 1, 2)
		list("nodes_featureids", tree%8, 0, 0)
		list("nodes_truenodeids", 1, 0, 0)
		list("nodes_falsenodeids", 2, 0, 0)
		list("target_treeids", tree, tree)
		list("target_nodeids", 1, 2)
		list("target_ids", 0, 0)
	}
	a["nodes_modes"], a["nodes_values"] = strings.Fields(strings.Repeat("BRANCH_LEQ LEAF LEAF ", trees)), make([]float32, 3*trees)
	a["target_weights"] = make([]float32, 2*trees)
	return j.Op("ai.onnx.ml.TreeEnsembleRegressor", a, j.x(rows, 8))
}

func (j job) bigrams(skips int) string {
	return j.Op("TfIdfVectorizer", attrs{"mode": "TF", "min_gram_length": 2, "max_gram_length": 2, "max_skip_count": skips,
		"ngram_counts": []int{0, 0}, "ngram_indexes": []int{0}, "pool_int64s": []int{1, 2}}, j.indices(3, 1<<18))
}

const (
	side = 4096
	many = side * side
)

// longSteps has work of each family, in the shapes that are hardest to cut short: most have one long row.
var longSteps = map[string]func(j job) string{
	"endless Loop": func(j job) string {
		body := j.Body()
		body.Input("trip", tensor.Int64)
		body.Output("again", body.Input("proceed", tensor.Bool))
		body.Output("next", body.Op("Neg", nil, body.Input("carried", tensor.Float32)))
		return j.Op("Loop", attrs{"body": body}, "", "", j.x())
	},
	"Scan": func(j job) string {
		body := j.Body()
		body.Output("row", body.Op("Sin", nil, body.Input("item", tensor.Float32, 16)))
		return j.Op("Scan", attrs{"body": body, "num_scan_inputs": 1}, j.x(many/16, 16))
	},
	"copied output": func(j job) string { return j.Op("Identity", nil, j.x(many)) },
	"late step": func(j job) string {
		return j.Op("Sin", nil, j.Op("Reshape", nil, j.x(many), j.feed(tensor.Vector[int64](side, side))))
	},
	"Add": func(j job) string { return j.Op("Add", nil, j.x(side, 1), j.x(side)) },
	"Pow": func(j job) string {
		return j.Op("Pow", nil, j.typed(tensor.Float64, many/4), j.typed(tensor.Float64, 1))
	},
	"Cast":           func(j job) string { return j.Op("Cast", attrs{"to": tensor.Float8E4M3FN}, j.x(many)) },
	"Cast to string": func(j job) string { return j.Op("Cast", attrs{"to": tensor.String}, j.x(many/32)) },
	"MatMul":         func(j job) string { return j.Op("MatMul", nil, j.x(side, side), j.x(side, side)) },
	"MatMul deep":    func(j job) string { return j.Op("MatMul", nil, j.x(64, many/64), j.x(many/64, 64)) },
	"MatMul vast":    func(j job) string { return j.Op("MatMul", nil, j.x(2*side, 2*side), j.x(2*side, 2*side)) },
	"MatMul dot":     func(j job) string { return j.Op("MatMul", nil, j.x(many), j.x(many)) },
	"MatMul int64": func(j job) string {
		return j.Op("MatMul", nil, j.typed(tensor.Int64, 1024, 1024), j.typed(tensor.Int64, 1024, 1024))
	},
	"MatMul batched": func(j job) string { return j.Op("MatMul", nil, j.x(16, 1024, 1024), j.x(16, 1024, 1024)) },
	"FC":             func(j job) string { return j.Op("MatMul", nil, j.x(side, side), j.w(side, side)) },
	"MatMulInteger": func(j job) string {
		return j.Op("MatMulInteger", nil, j.typed(tensor.Uint8, side, side), j.Constant(scattered(tensor.Int8, 9, side, side)))
	},
	"Det":              func(j job) string { return j.Op("Det", nil, j.x(1000, 1000)) },
	"Conv":             func(j job) string { return j.Op("Conv", nil, j.x(1, 256, 256, 256), j.w(256, 256, 3, 3)) },
	"Conv 1x1":         func(j job) string { return j.Op("Conv", nil, j.x(1, 1024, 128, 128), j.w(1024, 1024, 1, 1)) },
	"Conv wide window": func(j job) string { return j.Op("Conv", nil, j.x(1, 8, 512, 512), j.w(16, 8, 31, 31)) },
	"Conv 1-D":         func(j job) string { return j.Op("Conv", nil, j.x(1, 1, many/8), j.w(1, 1, 1024)) },
	"Conv depthwise":   func(j job) string { return j.Op("Conv", attrs{"group": 64}, j.x(1, 64, 512, 512), j.w(64, 1, 15, 15)) },
	"ConvTranspose": func(j job) string {
		return j.Op("ConvTranspose", attrs{"strides": []int{2, 2}}, j.x(1, 128, 256, 256), j.w(128, 64, 4, 4))
	},
	"ConvInteger": func(j job) string {
		return j.Op("ConvInteger", nil, j.typed(tensor.Uint8, 1, 256, 256, 256), j.Constant(scattered(tensor.Int8, 9, 256, 256, 3, 3)))
	},
	"MaxPool": func(j job) string {
		return j.Op("MaxPool", attrs{"kernel_shape": []int{64, 64}}, j.x(1, 1, 1024, 1024))
	},
	"AveragePool": func(j job) string { return j.Op("AveragePool", attrs{"kernel_shape": []int{1024}}, j.x(1, 1, many/16)) },
	"GlobalPool":  func(j job) string { return j.Op("GlobalAveragePool", nil, j.x(1, 1, side, side)) },
	"Attention": func(j job) string {
		return j.Op("Attention", nil, j.x(1, 1, 16384, 128), j.x(1, 1, 16384, 128), j.x(1, 1, 16384, 128))
	},
	"Attention decode": func(j job) string {
		return j.Op("Attention", nil, j.x(1, 1, 1, 128), j.x(1, 1, many/128, 128), j.x(1, 1, many/128, 128))
	},
	"LSTM": func(j job) string {
		return j.Op("LSTM", attrs{"hidden_size": 512}, j.x(2000, 8, 512), j.w(1, 2048, 512), j.w(1, 2048, 512))
	},
	"GRU": func(j job) string {
		return j.Op("GRU", attrs{"hidden_size": 16}, j.x(many/64, 1, 16), j.w(1, 48, 16), j.w(1, 48, 16))
	},
	"ReduceSum":       func(j job) string { return j.Op("ReduceSum", nil, j.x(many)) },
	"ReduceProd":      func(j job) string { return j.Op("ReduceProd", nil, j.typed(tensor.Int32, side, side), j.ints(0)) },
	"ReduceLogSumExp": func(j job) string { return j.Op("ReduceLogSumExp", nil, j.x(many)) },
	"ArgMax":          func(j job) string { return j.Op("ArgMax", nil, j.x(many)) },
	"Softmax":         func(j job) string { return j.Op("Softmax", nil, j.x(side, side)) },
	"Softmax one row": func(j job) string { return j.Op("Softmax", nil, j.x(many)) },
	"LayerNorm":       func(j job) string { return j.Op("LayerNormalization", nil, j.x(side, side), j.w(side)) },
	"InstanceNorm": func(j job) string {
		return j.Op("InstanceNormalization", nil, j.x(1, 4, side/2, side/2), j.w(4), j.w(4))
	},
	"LRN":            func(j job) string { return j.Op("LRN", attrs{"size": 5}, j.x(1, 8, 512, 512)) },
	"CumSum":         func(j job) string { return j.Op("CumSum", nil, j.x(many), j.Constant(tensor.Scalar[int64](0))) },
	"TopK":           func(j job) string { return j.OpN(2, "TopK", nil, j.x(many/8), j.ints(many/16))[0] },
	"TopK of few":    func(j job) string { return j.OpN(2, "TopK", nil, j.x(many), j.ints(10))[0] },
	"Unique":         func(j job) string { return j.Op("Unique", nil, j.x(many/16)) },
	"NonZero":        func(j job) string { return j.Op("NonZero", nil, j.x(side/2, side/2)) },
	"Compress":       func(j job) string { return j.Op("Compress", nil, j.x(many), j.typed(tensor.Bool, many)) },
	"Transpose":      func(j job) string { return j.Op("Transpose", nil, j.x(side, side)) },
	"Concat":         func(j job) string { return j.Op("Concat", attrs{"axis": 0}, j.x(many), j.x(many)) },
	"Tile":           func(j job) string { return j.Op("Tile", nil, j.x(side), j.ints(side)) },
	"Pad":            func(j job) string { return j.Op("Pad", attrs{"mode": "reflect"}, j.x(many), j.ints(9, 9)) },
	"Gather":         func(j job) string { return j.Op("Gather", nil, j.x(many), j.indices(many, many/2)) },
	"GatherElements": func(j job) string { return j.Op("GatherElements", nil, j.x(many), j.indices(many, many/2)) },
	"GatherND":       func(j job) string { return j.Op("GatherND", nil, j.x(many), j.indices(many, many/4, 1)) },
	"ScatterElements": func(j job) string {
		return j.Op("ScatterElements", attrs{"reduction": "add"}, j.x(many), j.indices(many, many/4), j.x(many/4))
	},
	"ScatterND": func(j job) string { return j.Op("ScatterND", nil, j.x(many), j.indices(many, many/4, 1), j.x(many/4)) },
	"OneHot": func(j job) string {
		return j.Op("OneHot", nil, j.indices(side, side), j.Constant(tensor.Scalar[int64](side)), j.w(2))
	},
	"Trilu": func(j job) string { return j.Op("Trilu", nil, j.x(side, side)) },
	"Range": func(j job) string {
		return j.Op("Range", nil, j.feed(tensor.Scalar[int64](0)), j.feed(tensor.Scalar[int64](many)), j.feed(tensor.Scalar[int64](1)))
	},
	"Resize": func(j job) string {
		return j.Op("Resize", attrs{"mode": "cubic"}, j.x(1, 1, 1024, 1024), "", "", j.ints(1, 1, side, side))
	},
	"GridSample": func(j job) string {
		return j.Op("GridSample", attrs{"mode": "cubic"}, j.x(1, 3, 512, 512), j.x(1, 1024, 512, 2))
	},
	"DeformConv": func(j job) string {
		return j.Op("DeformConv", nil, j.x(1, 64, 130, 130), j.w(64, 64, 3, 3), j.x(1, 18, 128, 128))
	},
	"RoiAlign": func(j job) string {
		return j.Op("RoiAlign", attrs{"sampling_ratio": 300}, j.x(1, 16, 64, 64), j.x(8, 4), j.indices(1, 8))
	},
	"Col2Im": func(j job) string {
		return j.Op("Col2Im", nil, j.x(1, 16, 1021*1021), j.ints(1024, 1024), j.ints(4, 4))
	},
	"DFT": func(j job) string { return j.Op("DFT", nil, j.x(1, 1<<20, 1)) },
	"STFT": func(j job) string {
		return j.Op("STFT", nil, j.x(1, 1<<20, 1), j.Constant(tensor.Scalar[int64](160)), j.w(400))
	},
	"Quantize":     func(j job) string { return j.OpN(3, "DynamicQuantizeLinear", nil, j.x(many))[0] },
	"RandomNormal": func(j job) string { return j.Op("RandomNormalLike", nil, j.x(many/4)) },
	"Multinomial":  func(j job) string { return j.Op("Multinomial", attrs{"sample_size": many / 16}, j.x(1, 1000)) },
	"NMS": func(j job) string {
		return j.Op("NonMaxSuppression", nil, j.x(1, 300_000, 4), j.x(1, 1, 300_000), j.ints(300_000), j.Constant(tensor.Vector[float32](0.99)))
	},
	"SplitToSequence": func(j job) string {
		return j.Op("ConcatFromSequence", attrs{"axis": 0}, j.Op("SplitToSequence", nil, j.x(1<<17, 16)))
	},
	"trees": func(j job) string { return j.forest(5000, 200_000) },
	"SVM": func(j job) string {
		return j.Op("ai.onnx.ml.SVMRegressor", attrs{"kernel_type": "RBF", "kernel_params": []float32{1, 0, 3}, "n_supports": side, "rho": []float32{0},
			"support_vectors": make([]float32, side*8), "coefficients": make([]float32, side)}, j.x(side, 8))
	},
	"LabelEncoder": func(j job) string {
		return j.Op("ai.onnx.ml.CategoryMapper", attrs{"cats_strings": []string{"a"}, "cats_int64s": []int{1}}, j.indices(9, many/4))
	},
	"TfIdf":          func(j job) string { return j.bigrams(100) },
	"RegexFullMatch": func(j job) string { return j.Op("RegexFullMatch", attrs{"pattern": `(\w+ )*\d+`}, j.texts(1<<19)) },
	"StringConcat":   func(j job) string { return j.Op("StringConcat", nil, j.texts(1<<19), j.texts(1)) },
	"StringSplit":    func(j job) string { return j.OpN(2, "StringSplit", nil, j.texts(1<<19))[0] },
	"StringNormalizer": func(j job) string {
		return j.Op("StringNormalizer", attrs{"case_change_action": "UPPER"}, j.texts(1<<19))
	},
}

// endlessSteps would each take from minutes to days, in little memory.
var endlessSteps = map[string]func(j job) string{
	"Loop": longSteps["endless Loop"],
	"AveragePool": func(j job) string {
		return j.Op("AveragePool", attrs{"kernel_shape": []int{1 << 19}}, j.x(1, 1, 1<<20))
	},
	"MaxPool": func(j job) string {
		return j.Op("MaxPool", attrs{"kernel_shape": []int{1 << 19}}, j.typed(tensor.Float64, 1, 1, 1<<20))
	},
	"Conv":      func(j job) string { return j.Op("Conv", attrs{"group": 2}, j.x(1, 2, 1<<20), j.w(2, 1, 1<<17)) },
	"Attention": func(j job) string { x := j.x(1, 1, 1<<19, 2); return j.Op("Attention", nil, x, x, x) },
	"TfIdf":     func(j job) string { return j.bigrams(1 << 18) },
}

func longModel(build func(job) string) (file []byte, in tenon.Values) {
	j := job{onnxtest.New(23), tenon.Values{}}
	j.Output("y", build(j))
	return j.Bytes(), j.in
}
