package export

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// form is how one node is written as one of ONNX's.
type form struct {
	opType   string
	attrs    []*pb.Attr
	outputs  int      // how many are written; 0 is all
	like     bool     // the operator takes a tensor where Tenon's takes its dims
	training bool     // the operator takes a last input that turns it on
	bodies   []string // the attributes that hold them
	inputs   int      // that come before the captured values
}

// namesakes are the operators that have ONNX's name and inputs, and a tag on each attribute.
var namesakes = strings.Fields(`
	Abs Acos Acosh Add AffineGrid And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BitwiseAnd BitwiseNot BitwiseOr
	BitwiseXor Ceil Clip Col2Im Concat ConcatFromSequence ConstantOfShape ConvInteger Cos Cosh CumSum DFT DeformConv
	DequantizeLinear Det Div DynamicQuantizeLinear Elu Equal Erf Exp Expand Flatten Floor Gather GatherElements GatherND
	GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual HardSigmoid Hardmax Identity ImageDecoder IsInf IsNaN LRN
	LeakyRelu Less LessOrEqual Log LogSoftmax MatMulInteger Max MaxUnpool Min Mul Neg NonMaxSuppression NonZero Not
	OneHot OptionalGetElement OptionalHasElement Or PRelu Pow Reciprocal ReduceL2 ReduceLogSumExp ReduceMax
	ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare RegexFullMatch Relu Reshape Round SequenceAt
	SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength Shape Sigmoid Sign Sin Sinh Size Slice
	Softmax Softplus SpaceToDepth SplitToSequence Sqrt Squeeze StringConcat StringNormalizer StringSplit Sub Tan Tanh
	Tile Transpose Trilu Unsqueeze Where Xor`)

// scalarInputs lists the inputs that ONNX wants with no axis, where Tenon takes any with one element.
var scalarInputs = map[string][]int{
	"Clip": {1, 2}, "CumSum": {1}, "DFT": {1, 2}, "Dropout": {1}, "Pad": {2}, "Range": {0, 1, 2}, "STFT": {1, 3}, "Trilu": {1},
	"SequenceAt": {1}, "SequenceErase": {1}, "SequenceInsert": {2},
	"BlackmanWindow": {0}, "HammingWindow": {0}, "HannWindow": {0}, "MelWeightMatrix": {0, 1, 2, 3, 4}, "OneHot": {1},
}

var operatorPackages = []string{reflect.TypeFor[operator.Add]().PkgPath(), reflect.TypeFor[quant.MatMulInteger]().PkgPath()}

// formOf returns the form of a node, if ONNX has one operator that does what it does.
func formOf(n *graph.Node) (form, bool) {
	if !slices.Contains(operatorPackages, reflect.TypeOf(n.Op).PkgPath()) {
		return form{}, false
	}
	f := &form{opType: operator.Name(n.Op), attrs: tagged(n.Op)}
	if i := f.index("auto_pad"); i >= 0 && f.attrs[i].S != "NOTSET" {
		f.drop("pads")
	}
	ok := slices.Contains(namesakes, f.opType) ||
		f.layer(n) || f.pointwise(n) || f.movement(n) || f.sampling(n) || f.generator(n) || f.control(n)
	return *f, ok
}

func (f *form) index(name string) int {
	return slices.IndexFunc(f.attrs, func(a *pb.Attr) bool { return a.Name == name })
}

func (f *form) drop(name string) {
	f.attrs = slices.DeleteFunc(f.attrs, func(a *pb.Attr) bool { return a.Name == name })
}

func (f *form) set(name string, value any) {
	f.drop(name)
	f.attrs = append(f.attrs, attr(name, value))
}

// choose sets an attribute to the word that a kind or a bool numbers, and reports whether there is one.
func (f *form) choose(name string, kind any, words ...string) bool {
	i := int(integer(reflect.ValueOf(kind)))
	if i < len(words) {
		f.set(name, words[i])
	}
	return i < len(words)
}

// neededOutputs returns how many outputs there are up to the last that is used.
func neededOutputs(n *graph.Node) int {
	count := len(n.Out)
	for count > 1 && !n.Out[count-1].Used() {
		count--
	}
	return count
}

func (f *form) pointwise(n *graph.Node) bool {
	switch op := n.Op.(type) {
	case operator.Cast:
		f.set("to", op.To)
		if op.Mode.NoSaturate {
			f.set("saturate", false)
		}
	case operator.Mod:
		return op.Truncate || !n.Out[0].DType.IsFloat()
	case operator.BitShift:
		return f.choose("direction", op.Right, "LEFT", "RIGHT")
	case operator.Gelu:
		return f.choose("approximate", op.Tanh, "none", "tanh")
	case operator.HardSwish:
		return op.Alpha == 1.0/6 && op.Beta == 0.5
	case quant.QuantizeLinear:
		if op.NoSaturate {
			f.set("saturate", false)
		}
		if n.Input(2) == nil {
			f.set("output_dtype", n.Out[0].DType)
		}
		if op.Precision != tensor.Undefined {
			f.set("precision", op.Precision)
		}
	default:
		return false
	}
	return true
}

func (f *form) movement(n *graph.Node) bool {
	reductions := []string{"none", "add", "mul", "max", "min"}
	switch op := n.Op.(type) {
	case operator.Split:
		if n.Input(1) == nil {
			f.set("num_outputs", len(n.Out))
		}
	case operator.Pad:
		return f.choose("mode", op.Mode, "constant", "reflect", "edge", "wrap")
	case operator.DepthToSpace:
		return f.choose("mode", op.ChannelsFirst, "DCR", "CRD")
	case operator.ScatterElements:
		f.set("axis", op.Axis)
		return f.choose("reduction", op.Mode, reductions...)
	case operator.ScatterND:
		return f.choose("reduction", op.Mode, reductions...)
	case operator.TopK:
		f.set("largest", !op.Smallest)
	case operator.Unique:
		f.set("axis", op.Axis)
		f.set("sorted", op.Sorted)
	case operator.ReverseSequence:
		f.set("batch_axis", !op.BatchFirst)
		f.set("time_axis", op.BatchFirst)
	case operator.Optional:
		if n.Input(0) == nil {
			f.set("type", op.Type)
		}
	default:
		return false
	}
	return true
}

func (f *form) sampling(n *graph.Node) bool {
	switch op := n.Op.(type) {
	case operator.Resize:
		return op.Coordinates != "tf_half_pixel_for_nn" && (op.Rounding != "by_scale" || f.roundByScale(op, n.Input(2)))
	case operator.GridSample:
		f.set("align_corners", op.AlignCorners)
		return f.choose("mode", op.Mode, "linear", "nearest", "cubic") && f.choose("padding_mode", op.Outside, "zeros", "reflection", "border")
	case operator.RoiAlign:
		return f.choose("mode", op.Max, "avg", "max") && f.choose("coordinate_transformation_mode", op.HalfPixel, "output_half_pixel", "half_pixel")
	case operator.MaxRoiPool:
		f.set("pooled_shape", []int{op.Height, op.Width})
		f.set("spatial_scale", op.Scale)
		return true
	}
	return false
}

// roundByScale finds the one rounding that suits every axis, if there is one.
func (f *form) roundByScale(op operator.Resize, scales *graph.Value) bool {
	f.drop("nearest_mode")
	if op.Mode != "" && op.Mode != "nearest" {
		return true
	}
	if scales == nil || scales.Const == nil || scales.Len() == 0 {
		return false
	}
	shrinks, grows := slices.Min(scales.Const.Floats()) < 1, slices.Max(scales.Const.Floats()) > 1
	return !(shrinks && grows) && f.choose("nearest_mode", shrinks, "floor", "ceil")
}

var cosineWindows = map[string][]float64{
	"HannWindow": {0.5, -0.5}, "HammingWindow": {25.0 / 46, -21.0 / 46}, "BlackmanWindow": {0.42, -0.5, 0.08},
}

func isHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }

func (f *form) generator(n *graph.Node) bool {
	random := func(seed operator.Seed, like bool) bool {
		f.set("dtype", n.Out[0].DType)
		if seed.Fixed {
			f.set("seed", seed.Value)
		}
		f.like = like
		if like {
			f.opType += "Like"
		}
		return true
	}
	switch op := n.Op.(type) {
	case operator.Dropout:
		f.training = true
		return true
	case operator.CrossEntropy:
		f.opType = "SoftmaxCrossEntropyLoss"
		f.set("ignore_index", operator.IgnoredLabel)
		return n.In[0].Rank() == 2
	case operator.Range:
		return !isHalf(n.Out[0].DType)
	case operator.RandomUniform:
		return random(op.Seed, true)
	case operator.RandomNormal:
		return random(op.Seed, true)
	case operator.Multinomial:
		return random(op.Seed, false)
	case operator.STFT:
		f.set("onesided", op.OneSided) // ONNX's inference of shapes has another default than its schema
		return true
	case operator.MelWeightMatrix:
		f.set("output_datatype", tensor.Float64)
		return true
	case operator.CosineWindow:
		f.set("output_datatype", tensor.Float64)
		f.set("periodic", op.Periodic)
		for name, terms := range cosineWindows {
			if slices.Equal(terms, op.Terms) {
				f.opType = name
				return true
			}
		}
	}
	return false
}

func (f *form) control(n *graph.Node) bool {
	switch op := n.Op.(type) {
	case operator.If:
		f.bodies, f.inputs = []string{"then_branch", "else_branch"}, 1
	case operator.Loop:
		f.bodies, f.inputs = []string{"body"}, 2+op.Carried
	case operator.Scan:
		f.bodies, f.inputs = []string{"body"}, op.Carried+op.Scanned
		f.set("num_scan_inputs", op.Scanned)
		if len(op.ReverseIn) > 0 {
			f.set("scan_input_directions", op.ReverseIn)
		}
		if len(op.ReverseOut) > 0 {
			f.set("scan_output_directions", op.ReverseOut)
		}
	}
	return f.bodies != nil
}
