package builtin

import (
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

// predictorImporters has the classifiers and regressors of ai.onnx.ml. The specification is vague
// on their scores, above all for two classes, so these give what converters count on: see docs/classical-ml.md.
func predictorImporters() []onnx.Importer {
	return []onnx.Importer{
		featureImporter("LinearRegressor", func(n *onnx.Node, x *graph.Value) *graph.Value {
			return regressorTransform(n, linearScores(n, x, n.Int("targets", 1), n.Floats("intercepts")))
		}),
		needing(domainML, "LinearClassifier", 1, importLinearClassifier),
		featureImporter("SVMRegressor", importSVMRegressor),
		{Domain: domainML, Name: "SVMClassifier", Import: importSVMClassifier},
		featureImporter("TreeEnsemble", importTreeEnsemble),
		featureImporter("TreeEnsembleRegressor", importTreeRegressor),
		{Domain: domainML, Name: "TreeEnsembleClassifier", Import: importTreeClassifier},
	}
}

// postTransform is what a predictor does to its scores, numbered as in TreeEnsemble.
type postTransform int

const (
	transformNone postTransform = iota
	transformSoftmax
	transformLogistic
	transformSoftmaxZero
	transformProbit
)

func readTransform(n *onnx.Node) postTransform {
	return postTransform(choice(n, "post_transform", "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"))
}

func (t postTransform) apply(n *onnx.Node, scores *graph.Value) *graph.Value {
	switch t {
	case transformSoftmaxZero:
		isZero := n.Apply(operator.LessOrEqual{}, n.Apply(operator.Abs{}, scores), n.Scalar(scores.DType, 1e-7))
		return transformSoftmax.apply(n, n.Apply(operator.Where{}, isZero, n.Scalar(scores.DType, math.Inf(-1)), scores))
	case transformSoftmax:
		return n.Apply(operator.Softmax{Axis: -1}, scores)
	case transformLogistic:
		return n.Apply(operator.Sigmoid{}, scores)
	case transformProbit:
		return n.Apply(ml.Probit{}, scores)
	}
	return scores
}

// regressorTransform spares a lone score the softmax, which would make it 1.
func regressorTransform(n *onnx.Node, scores *graph.Value) *graph.Value {
	t := readTransform(n)
	if scores.Rank() == 2 && scores.Shape[1].Is(1) && (t == transformSoftmax || t == transformSoftmaxZero) {
		return scores
	}
	return t.apply(n, scores)
}

// bothClasses gives the scores of two classes from that of the second, which is a probability or else a margin.
func bothClasses(n *onnx.Node, second *graph.Value, isProbability bool) *graph.Value {
	total := 0.0
	if isProbability {
		total = 1
	}
	return n.Apply(operator.Concat{Axis: 1}, n.Apply(operator.Sub{}, n.Scalar(second.DType, total), second), second)
}

func bestClass(n *onnx.Node, scores *graph.Value) *graph.Value {
	return n.Apply(operator.ArgMax{Axis: 1}, scores)
}

// bestOfTwo is bestClass of bothClasses, but quicker.
func bestOfTwo(n *onnx.Node, second *graph.Value, isProbability bool) *graph.Value {
	even := 0.0
	if isProbability {
		even = 0.5
	}
	wins := n.Cast(n.Apply(operator.Greater{}, second, n.Scalar(second.DType, even)), tensor.Int64)
	return n.Apply(operator.Squeeze{}, wins, n.IntVector(1))
}

// returnClasses gives a classifier's outputs.
func returnClasses(n *onnx.Node, labels *tensor.Tensor, class, scores *graph.Value) {
	n.Return(n.Apply(operator.Gather{}, n.Constant(labels), class), n.Cast(scores, tensor.Float32))
}

// matrixOf returns an attribute as a constant with the given number of rows.
func matrixOf(n *onnx.Node, name string, rows int) *graph.Value {
	values := n.Floats(name)
	if rows < 1 || len(values) == 0 || len(values)%rows != 0 {
		n.Failf("attribute %q has %d values, want %d rows of one length", name, len(values), rows)
		rows = 1
	}
	return n.Constant(tensor.Of(values, rows, len(values)/rows))
}

func floatRows(n *onnx.Node, x *graph.Value) *graph.Value {
	return asRows(n, n.Cast(x, tensor.Float32))
}

func linearScores(n *onnx.Node, x *graph.Value, count int, intercepts []float32) *graph.Value {
	var bias *graph.Value
	if len(intercepts) > 0 {
		bias = n.Constant(tensor.Vector(intercepts...))
	}
	return n.Apply(operator.FC{TransposeW: true}, floatRows(n, x), matrixOf(n, "coefficients", count), bias)
}

func importLinearClassifier(n *onnx.Node) {
	n.Ignore("multi_class")
	labels, intercepts := oneList(n, "classlabels_strings", "classlabels_ints"), n.Floats("intercepts")
	count, x := len(intercepts), floatRows(n, n.In[0])
	if count == 0 {
		count = labels.Len()
		if x.Rank() == 2 && x.Shape[1].Is(len(n.Floats("coefficients"))) {
			count = 1
		}
	}
	scores, transform := linearScores(n, x, count, intercepts), readTransform(n)
	switch {
	case count == 1 && labels.Len() == 2:
		returnClasses(n, labels, bestOfTwo(n, scores, false), transform.apply(n, bothClasses(n, scores, transform == transformNone)))
	case count == labels.Len():
		returnClasses(n, labels, bestClass(n, scores), transform.apply(n, scores))
	default:
		n.Failf("got %d intercepts, want one for each of %d classes", count, labels.Len())
	}
}

// svmKernel gives the kernel function of each row with each of count support vectors.
func svmKernel(n *onnx.Node, x *graph.Value, count int) *graph.Value {
	const linear, polynomial, radial = 0, 1, 2
	kind, parameters := choice(n, "kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID"), append(n.Floats("kernel_params"), 0, 0, 0)
	gamma, offset, degree := float64(parameters[0]), float64(parameters[1]), float64(parameters[2])
	x, vectors := floatRows(n, x), matrixOf(n, "support_vectors", count)
	if kind == radial {
		return n.Apply(operator.Exp{}, n.Apply(operator.Mul{}, n.Apply(ml.SquaredDistance{}, x, vectors), n.Scalar(x.DType, -gamma)))
	}
	dot := n.Apply(operator.FC{TransposeW: true}, x, vectors)
	if kind == linear {
		return dot
	}
	dot = n.Apply(operator.Add{}, n.Apply(operator.Mul{}, dot, n.Scalar(x.DType, gamma)), n.Scalar(x.DType, offset))
	if kind == polynomial {
		return n.Apply(operator.Pow{}, dot, n.Scalar(x.DType, degree))
	}
	return n.Apply(operator.Tanh{}, dot)
}

// svmScores weighs x, or its kernel with the support vectors if there are any, and adds rho.
func svmScores(n *onnx.Node, x *graph.Value, vectors, count int) *graph.Value {
	if vectors != 0 {
		x = svmKernel(n, x, vectors)
	}
	n.Ignore("kernel_type", "kernel_params", "support_vectors")
	rho := n.Floats("rho")
	if len(rho) == 0 {
		n.Failf("attribute %q is missing", "rho")
		return x
	}
	return n.Apply(operator.Add{}, linearScores(n, x, count, nil), n.Scalar(tensor.Float32, float64(rho[0])))
}

func importSVMRegressor(n *onnx.Node, x *graph.Value) *graph.Value {
	y := svmScores(n, x, n.Int("n_supports", 0), 1)
	if n.Bool("one_class", false) {
		inside := n.Apply(operator.Greater{}, y, n.Scalar(y.DType, 0))
		y = n.Apply(operator.Where{}, inside, n.Scalar(y.DType, 1), n.Scalar(y.DType, -1))
	}
	return regressorTransform(n, y)
}

func importSVMClassifier(n *onnx.Node) {
	op := decoded(n, ml.OneVersusOne{})
	labels, transform, vectors := oneList(n, "classlabels_strings", "classlabels_ints"), readTransform(n), 0
	for _, count := range op.VectorsPerClass {
		vectors += count
	}
	switch {
	case !n.Need(1):
	case vectors == 0:
		scores := svmScores(n, n.In[0], 0, labels.Len())
		returnClasses(n, labels, bestClass(n, scores), transform.apply(n, scores))
	case len(op.VectorsPerClass) != labels.Len():
		n.Failf("attribute %q has %d counts, want one for each of %d classes", "vectors_per_class", len(op.VectorsPerClass), labels.Len())
	default:
		out := n.Add(op, svmKernel(n, n.In[0], vectors)).Out
		scores := out[1]
		if labels.Len() == 2 && len(op.ProbA) == 0 {
			scores = bothClasses(n, scores, false)
		}
		returnClasses(n, labels, out[0], transform.apply(n, scores))
	}
}
