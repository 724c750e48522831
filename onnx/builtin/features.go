package builtin

import (
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

// maxColumns bounds a width that one small attribute can ask for.
const maxColumns = 1 << 26

// featureImporters has the operators of ai.onnx.ml that prepare features.
func featureImporters() []onnx.Importer {
	return []onnx.Importer{
		featureImporter("Scaler", importScaler),
		featureImporter("Normalizer", importNormalizer),
		featureImporter("Imputer", importImputer),
		featureImporter("Binarizer", importBinarizer),
		featureImporter("OneHotEncoder", importOneHotEncoder),
		featureImporter("LabelEncoder", importLabelEncoder),
		featureImporter("CategoryMapper", func(n *onnx.Node, x *graph.Value) *graph.Value {
			return mapCategories(n, x, tensor.Vector(n.Texts("cats_strings")...), tensor.Vector(n.Int64s("cats_int64s")...))
		}),
		featureImporter("ArrayFeatureExtractor", importArrayFeatureExtractor),
		featureImporter("FeatureVectorizer", importFeatureVectorizer),
		featureImporter("DictVectorizer", importDictVectorizer),
		featureImporter("CastMap", importCastMap),
		featureImporter("ZipMap", func(n *onnx.Node, x *graph.Value) *graph.Value {
			return n.Apply(ml.ZipMap{Keys: oneList(n, "classlabels_strings", "classlabels_int64s")}, x)
		}),
	}
}

// featureImporter makes the importer of an operator of ai.onnx.ml with one output, given its first input.
func featureImporter(name string, decompose func(n *onnx.Node, x *graph.Value) *graph.Value) onnx.Importer {
	return needing(domainML, name, 1, func(n *onnx.Node) { n.Return(decompose(n, n.In[0])) })
}

// asRows makes a vector a matrix of one row.
func asRows(n *onnx.Node, x *graph.Value) *graph.Value {
	if x.Rank() == 2 {
		return x
	}
	return n.Apply(operator.Flatten{Axis: -1}, x)
}

// perFeature returns a constant that broadcasts along the last axis of x, in x's dtype.
func perFeature(n *onnx.Node, x *graph.Value, values *tensor.Tensor) *graph.Value {
	if values.Len() == 1 {
		values = values.Reshape()
	} else if x.Rank() > 0 && operator.Differ(x.Shape[x.Rank()-1], tensor.Fixed(values.Len())) {
		n.Failf("an attribute has %d values, want 1 or one for each feature of %v", values.Len(), x.Info)
	}
	return n.Cast(n.Constant(values), x.DType)
}

func importScaler(n *onnx.Node, x *graph.Value) *graph.Value {
	if x.DType != tensor.Float64 {
		x = n.Cast(x, tensor.Float32)
	}
	if offset := n.Floats("offset"); len(offset) > 0 {
		x = n.Apply(operator.Sub{}, x, perFeature(n, x, tensor.Vector(offset...)))
	}
	if scale := n.Floats("scale"); len(scale) > 0 {
		x = n.Apply(operator.Mul{}, x, perFeature(n, x, tensor.Vector(scale...)))
	}
	return n.Cast(x, tensor.Float32)
}

func importNormalizer(n *onnx.Node, x *graph.Value) *graph.Value {
	return formula{n, tensor.Float32}.normalized(n.Cast(x, tensor.Float32), -1, choice(n, "norm", "MAX", "L1", "L2"))
}

func importImputer(n *onnx.Node, x *graph.Value) *graph.Value {
	imputed := oneList(n, "imputed_value_floats", "imputed_value_int64s")
	float, integer := float64(n.Float("replaced_value_float", 0)), n.Int("replaced_value_int64", 0)
	var missing *graph.Value
	switch {
	case x.DType.IsInteger() != imputed.DType().IsInteger():
		n.Failf("the imputed values are %v, want ones that suit the input %v", imputed.DType(), x.Info)
	case x.DType.IsInteger():
		missing = n.Apply(operator.Equal{}, n.Cast(x, tensor.Int64), n.Constant(tensor.Scalar(int64(integer))))
	case math.IsNaN(float):
		missing = n.Apply(operator.IsNaN{}, x)
	default:
		missing = n.Apply(operator.Equal{}, x, n.Scalar(x.DType, float))
	}
	return n.Apply(operator.Where{}, missing, perFeature(n, x, imputed), x)
}

func importBinarizer(n *onnx.Node, x *graph.Value) *graph.Value {
	wide := x
	if x.DType.IsInteger() {
		wide = n.Cast(x, tensor.Float64)
	}
	return n.Cast(n.Apply(operator.Greater{}, wide, n.Scalar(wide.DType, float64(n.Float("threshold", 0)))), x.DType)
}

// counting returns the vector 0, 1, ..., count-1.
func counting(count int) *tensor.Tensor {
	return tensor.Vector(lists.Convert[int64](lists.Range(0, count))...)
}

func importOneHotEncoder(n *onnx.Node, x *graph.Value) *graph.Value {
	categories := oneList(n, "cats_strings", "cats_int64s")
	if x.DType != tensor.String {
		x = n.Cast(x, tensor.Int64)
	}
	index := n.Apply(ml.Lookup{Keys: categories, Strict: !n.Bool("zeros", true)}, x)
	hot := n.Apply(operator.Equal{}, n.Apply(operator.Unsqueeze{}, index, n.IntVector(-1)), n.Constant(counting(categories.Len())))
	return n.Cast(hot, tensor.Float32)
}

func importLabelEncoder(n *onnx.Node, x *graph.Value) *graph.Value {
	if n.Opset < 2 {
		classes := n.Texts("classes_strings")
		return mapCategories(n, x, tensor.Vector(classes...), counting(len(classes)))
	}
	return mapKeys(n, x, oneList(n, "keys_strings", "keys_int64s", "keys_floats", "keys_tensor"),
		oneList(n, "values_strings", "values_int64s", "values_floats", "values_tensor"))
}

// mapCategories maps strings to integers, or the other way if x holds integers.
func mapCategories(n *onnx.Node, x *graph.Value, names, numbers *tensor.Tensor) *graph.Value {
	if x.DType == tensor.String {
		return mapKeys(n, x, names, numbers)
	}
	return mapKeys(n, x, numbers, names)
}

// mapKeys replaces each key by its value, and any other element by the default for the values' dtype.
func mapKeys(n *onnx.Node, x *graph.Value, keys, values *tensor.Tensor) *graph.Value {
	if keys.Len() != values.Len() {
		n.Failf("got %d keys and %d values, want as many of each", keys.Len(), values.Len())
	}
	text, integer := n.Text("default_string", "_Unused"), n.Int("default_int64", -1)
	float, fallback := n.Float("default_float", float32(math.Copysign(0, -1))), n.Tensor("default_tensor")
	switch {
	case fallback != nil:
	case values.DType() == tensor.String:
		fallback = tensor.Scalar(text)
	case values.DType().IsFloat():
		fallback = tensor.Scalar(float)
	default:
		fallback = tensor.Scalar(int64(integer))
	}
	table := n.Apply(operator.Concat{}, n.Constant(values), n.Cast(n.Constant(fallback.Reshape(1)), values.DType()))
	return n.Apply(operator.Gather{}, table, n.Apply(ml.Lookup{Keys: keys}, x))
}

func importArrayFeatureExtractor(n *onnx.Node, x *graph.Value) *graph.Value {
	if x.Rank() == 1 {
		x = asRows(n, x)
	}
	return n.Apply(operator.Gather{Axis: -1}, x, n.Apply(operator.Reshape{}, n.Input(1), n.IntVector(-1)))
}

// importFeatureVectorizer cuts each input, or pads it with zeros, to its stated width.
func importFeatureVectorizer(n *onnx.Node, x *graph.Value) *graph.Value {
	widths := n.Ints("inputdimensions")
	if len(widths) != len(n.In) || slices.Min(widths) < 0 || slices.Max(widths) > maxColumns {
		n.Failf("attribute %q is %v, want a width for each of %d inputs", "inputdimensions", widths, len(n.In))
	}
	if !n.Need(len(n.In)) {
		return x
	}
	parts := make([]*graph.Value, len(widths))
	for i, width := range widths {
		axis := -1
		if n.In[i].Rank() > 2 {
			axis = 1
		}
		part := n.Apply(operator.Flatten{Axis: axis}, n.Cast(n.In[i], tensor.Float32))
		if part.Rank() != 2 || !part.Shape[1].Is(width) {
			part = n.Apply(operator.Pad{}, part, n.IntVector(0, 0, 0, width))
			part = n.Apply(operator.Slice{}, part, n.IntVector(0), n.IntVector(width), n.IntVector(1))
		}
		parts[i] = part
	}
	return n.Apply(operator.Concat{Axis: 1}, parts...)
}

// spread gives one row, in which each value stands at the place of its key in the vocabulary.
func spread(n *onnx.Node, keys, values *graph.Value, vocabulary *tensor.Tensor) *graph.Value {
	// Lookup sends unknown keys to one more place, which is cut off.
	blank := n.Constant(tensor.New(values.DType, vocabulary.Len()+1))
	row := n.Apply(operator.ScatterElements{}, blank, n.Apply(ml.Lookup{Keys: vocabulary}, keys), values)
	return asRows(n, n.Apply(operator.Slice{}, row, n.IntVector(0), n.IntVector(vocabulary.Len())))
}

func importDictVectorizer(n *onnx.Node, x *graph.Value) *graph.Value {
	entries := n.Add(ml.MapEntries{}, x).Out
	return spread(n, entries[0], entries[1], oneList(n, "string_vocabulary", "int64_vocabulary"))
}

func importCastMap(n *onnx.Node, x *graph.Value) *graph.Value {
	dtype := []tensor.DType{tensor.Float32, tensor.String, tensor.Int64}[choice(n, "cast_to", "TO_FLOAT", "TO_STRING", "TO_INT64")]
	entries, width := n.Add(ml.MapEntries{}, x).Out, n.Int("max_map", 1)
	values := n.Cast(entries[1], dtype)
	if choice(n, "map_form", "DENSE", "SPARSE") == 0 {
		return asRows(n, values)
	}
	if width < 1 || width > maxColumns {
		n.Failf("attribute %q is %d, want 1 to %d", "max_map", width, maxColumns)
		return x
	}
	return spread(n, entries[0], values, counting(width))
}
