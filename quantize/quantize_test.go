package quantize_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/quantize"
	"github.com/tenon/tenon/tensor"
)

// network is a model and a sample for it.
type network struct {
	model  *onnx.Model
	sample tenon.Values
}

func build(t *testing.T, x *tensor.Tensor, layers func(b *graph.Builder, x *graph.Value) *graph.Value) network {
	t.Helper()
	b := graph.NewBuilder(new(graph.Graph))
	info := operator.Constant(x).Type()
	info.Shape[0] = tensor.Symbol("batch")
	b.Output(b.Named("y", layers(b, b.Input("x", info))))
	model, err := onnx.ModelOf(b.Graph)
	if err != nil {
		t.Fatal(err)
	}
	return network{model, tenon.Values{"x": x}}
}

func dense(b *graph.Builder, name string, x *graph.Value, inputs, outputs int) *graph.Value {
	b.Name = name
	return b.Apply(operator.MatMul{}, x, b.Weight(name+".weight", graph.He(inputs), inputs, outputs))
}

func perceptron(t *testing.T) network {
	return build(t, testkit.Random(1, 5, 3, 64), func(b *graph.Builder, x *graph.Value) *graph.Value {
		fused := operator.FC{TransposeW: true, Activation: operator.Relu{}.Activation()}
		hidden := b.Apply(fused, x, b.Weight("w", graph.He(64), 96, 64), b.Weight("b", graph.He(64), 96))
		return dense(b, "head", hidden, 96, 21)
	})
}

// residual has a BatchNorm to fold, a pool, a depthwise layer and a residual sum.
func residual(t *testing.T) network {
	return build(t, testkit.Random(1, 2, 16, 12, 12), func(b *graph.Builder, x *graph.Value) *graph.Value {
		conv := func(name string, x *graph.Value, group int) *graph.Value {
			op := operator.Conv{Window: operator.Window{Pads: []int{1, 1, 1, 1}}, Group: group}
			return b.Apply(op, x, b.Weight(name, graph.He(9*16/group), 16, 16/group, 3, 3), b.Weight(name+".bias", graph.He(50), 16))
		}
		filled := func(name string, value float64) *graph.Value { return b.Weight(name, graph.Filled(value), 16) }
		x = b.Apply(operator.BatchNorm{Epsilon: 1e-5}, conv("stem", x, 1), filled("scale", 2), filled("shift", 0.5), filled("mean", 0.25), filled("variance", 3))
		x = b.Apply(operator.MaxPool{Window: operator.Window{Kernel: []int{2, 2}, Strides: []int{2, 2}}}, b.Apply(operator.Relu{}, x))
		branch := conv("mix", b.Apply(operator.Relu{}, conv("depthwise", x, 16)), 1)
		return conv("head", b.Apply(operator.Relu{}, b.Apply(operator.Add{}, branch, x)), 1)
	})
}

// fusedConv has a residual and an activation inside its Conv.
func fusedConv(t *testing.T) network {
	return build(t, testkit.Random(1, 2, 16, 6, 6), func(b *graph.Builder, x *graph.Value) *graph.Value {
		op := operator.Conv{Window: operator.Window{Pads: []int{1, 1, 1, 1}}, Activation: operator.Relu{}.Activation()}
		return b.Apply(op, x, b.Weight("w", graph.He(9*16), 16, 16, 3, 3), b.Weight("b", graph.He(50), 16), x)
	})
}

// tied looks tokens up in a table, and multiplies with its transpose.
func tied(t *testing.T) network {
	return build(t, tensor.Of([]int64{0, 7, 1023, -1}, 2, 2), func(b *graph.Builder, x *graph.Value) *graph.Value {
		table := b.Weight("table", graph.He(64), 1024, 64)
		return b.Apply(operator.MatMul{}, b.Apply(operator.Gather{}, table, x), b.Apply(operator.Transpose{}, table))
	})
}

// branching has its layers within an If.
func branching(t *testing.T) network {
	return build(t, testkit.Random(1, 4, 64), func(b *graph.Builder, x *graph.Value) *graph.Value {
		positive := b.Apply(operator.Greater{}, b.Apply(operator.ReduceMax{}, x), b.Scalar(tensor.Float32, 0))
		n := b.Add(operator.If{Results: []operator.Info{x.Type()}}, positive, x)
		for _, name := range []string{"then", "else"} {
			body := graph.NewBuilder(new(graph.Graph))
			body.Output(dense(body, name, body.Input("", x.Info), 64, 64))
			n.Bodies = append(n.Bodies, body.Graph)
		}
		return n.Out[0]
	})
}

// saved exports a model, runs those bytes, and returns the result and the operators of the steps.
func saved(t *testing.T, m *onnx.Model, sample tenon.Values) (y []tensor.Value, steps []string, plan string) {
	t.Helper()
	data, err := onnx.Export(m, onnx.ExportOptions{})
	if err != nil {
		t.Fatal(err)
	}
	model, err := tenon.OpenBytes(data, tenon.Observe(func(e tenon.Event) { steps = append(steps, e.Operator) }))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(t.Context(), sample)
	if err != nil {
		t.Fatal(err)
	}
	return []tensor.Value{out["y"]}, steps, model.Explain()
}

func dtypesOf(layers []quantize.Layer) string {
	var names []string
	for _, l := range layers {
		names = append(names, l.DType.String())
	}
	return strings.Join(names, " ")
}

func TestSavedModelsRunOnNativeKernels(t *testing.T) {
	type options = quantize.Options
	for _, c := range []struct {
		name     string
		network  func(*testing.T) network
		options  options
		layers   string
		steps    string // other than transposes
		maxError float64
	}{
		{"float16", perceptron, options{To: tensor.Float16}, "float16 float16", "FC FC", 0.0005},
		// Sums of weights with so few digits may be exact, so the bias is added after them.
		{"bfloat16", perceptron, options{To: tensor.BFloat16}, "bfloat16 bfloat16", "FC Chain FC", 0.004},
		{"dynamic", perceptron, options{To: tensor.Int8}, "int8 int8", "DynamicQuantizeLinear IntegerLayer DynamicQuantizeLinear IntegerLayer", 0.02},
		{"full range", perceptron, options{To: tensor.Int8, FullRange: true}, "int8 int8", "DynamicQuantizeLinear IntegerLayer DynamicQuantizeLinear IntegerLayer", 0.012},
		{"static", perceptron, options{To: tensor.Int8, Calibrate: true}, "int8 int8", "QuantizeLinear IntegerLayer IntegerLayer", 0.02},
		{"int4", perceptron, options{To: tensor.Int4}, "int4 int4", "BlockLayer BlockLayer", 0.13},
		{"a last block that is not full", perceptron, options{To: tensor.Int4, BlockSize: 64}, "int4 int4", "BlockLayer BlockLayer", 0.14},
		{"static convolutions pass codes", residual, options{To: tensor.Int8, Calibrate: true}, "int8 int8 int8 int8",
			"QuantizeLinear IntegerLayer ByteMaxPool IntegerLayer IntegerLayer IntegerLayer", 0.015},
		{"dynamic leaves a depthwise layer", residual, options{To: tensor.Int8}, "int8 float32 int8 int8", "", 0.02},
		{"convolutions have no int4", residual, options{To: tensor.Int4}, "int8 float32 int8 int8", "", 0.02},
		{"a fused convolution keeps its residual and activation", fusedConv, options{To: tensor.Int8}, "int8", "", 0.02},
		{"convolutions in float16", residual, options{To: tensor.Float16}, "float16 float16 float16 float16", "", 0.0005},
		{"a table has 8 bits", tied, options{To: tensor.Int4}, "int8 int4", "Gather Cast Gather Mul BlockLayer", 0.09},
		{"a table in float16", tied, options{To: tensor.Float16}, "float16 float16", "Gather Cast FC", 0.0005},
		{"a body is dynamic", branching, options{To: tensor.Int8, Calibrate: true}, "int8 int8", "", 0.015},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := c.network(t)
			want, _, _ := saved(t, n.model, n.sample)
			c.options.Samples = []tenon.Values{n.sample}
			result, err := quantize.Model(t.Context(), n.model, c.options)
			if err != nil {
				t.Fatal(err)
			}
			if got := dtypesOf(result.Layers); got != c.layers {
				t.Errorf("the layers are %s, want %s", got, c.layers)
			}
			got, steps, plan := saved(t, result.Model, n.sample)
			steps = slices.DeleteFunc(steps, func(name string) bool { return name == "Transpose" })
			if c.steps != "" && strings.Join(steps, " ") != c.steps {
				t.Errorf("the steps are %v, want %s", steps, c.steps)
			}
			if packed := "packed " + c.options.To.String(); slices.Contains(steps, "FC") && !strings.Contains(plan, packed) {
				t.Errorf("no weight is %s in\n%s", packed, plan)
			}
			distance := quantize.Distance(got, want)
			if distance == 0 || distance > c.maxError || math.Abs(result.Error-distance) > 0.02*distance {
				t.Errorf("the error is %v and is said to be %v, want up to %v", distance, result.Error, c.maxError)
			}
			if again, _, _ := saved(t, n.model, n.sample); quantize.Distance(again, want) != 0 {
				t.Error("the original has changed")
			}
		})
	}
}

// uneven has a middle layer whose rows each have one huge weight, for an input that is always 0. It rounds the rest away.
func uneven(t *testing.T) network {
	return build(t, testkit.Random(1, 8, 64), func(b *graph.Builder, x *graph.Value) *graph.Value {
		w, keep := testkit.Random(2, 64, 64), slices.Repeat([]float32{1}, 64)
		numbers, _ := tensor.Data[float32](w)
		for i := range 64 {
			numbers[i], numbers[32*64+i] = 40, 40
		}
		keep[0], keep[32] = 0, 0
		x = b.Apply(operator.Mul{}, dense(b, "first", x, 64, 64), b.Constant(tensor.Vector(keep...)))
		b.Name = "sensitive"
		return dense(b, "last", b.Apply(operator.MatMul{}, x, b.Constant(w)), 64, 64)
	})
}

func TestMaxErrorWidensTheSensitiveLayer(t *testing.T) {
	for _, c := range []struct {
		to       tensor.DType
		maxError float64
		layers   string
	}{
		{tensor.Int8, 1, "int8 int8 int8"},
		{tensor.Int8, 0.03, "int8 float16 int8"},
		{tensor.Int4, 0.3, "int4 int8 int4"},
		{tensor.Int4, 0.15, "int4 float32 int4"},
	} {
		n := uneven(t)
		result, err := quantize.Model(t.Context(), n.model, quantize.Options{To: c.to, MaxError: c.maxError, Samples: []tenon.Values{n.sample}})
		if err != nil {
			t.Fatal(err)
		}
		want, _, _ := saved(t, n.model, n.sample)
		got, _, _ := saved(t, result.Model, n.sample)
		if distance := quantize.Distance(got, want); dtypesOf(result.Layers) != c.layers || distance > c.maxError {
			t.Errorf("%v within %v: got %s with an error of %v, want %s", c.to, c.maxError, dtypesOf(result.Layers), distance, c.layers)
		}
		if middle := result.Layers[1]; middle.Node != "sensitive" || middle.Widened != (middle.DType != c.to) {
			t.Errorf("%v within %v: the middle layer is %+v", c.to, c.maxError, middle)
		}
	}
}

func TestOddWeightsStayExact(t *testing.T) {
	nan := float32(math.NaN())
	for _, c := range []struct {
		name    string
		filler  float32
		options quantize.Options
		layers  string
	}{
		{"zeros", 0, quantize.Options{To: tensor.Int4}, "int4 int4"},
		{"zeros, calibrated", 0, quantize.Options{To: tensor.Int8, Calibrate: true}, "int8 int8"},
		{"NaN", nan, quantize.Options{To: tensor.Int8}, "int8 float32"},
		{"beyond float16", 1e6, quantize.Options{To: tensor.Float16}, "float16 float32"},
	} {
		n := build(t, tensor.New(tensor.Float32, 2, 64), func(b *graph.Builder, x *graph.Value) *graph.Value {
			return b.Apply(operator.MatMul{}, dense(b, "first", x, 64, 64), b.Constant(tensor.Of(slices.Repeat([]float32{c.filler}, 64*32), 64, 32)))
		})
		c.options.Samples = []tenon.Values{n.sample}
		result, err := quantize.Model(t.Context(), n.model, c.options)
		if err != nil || dtypesOf(result.Layers) != c.layers || result.Error != 0 {
			t.Errorf("%s: got %+v and %v, want %s and no error", c.name, result, err, c.layers)
		}
	}
}

func TestATinyFilterKeepsItsBias(t *testing.T) {
	n := build(t, testkit.Random(1, 1, 2, 4, 4), func(b *graph.Builder, x *graph.Value) *graph.Value {
		return b.Apply(operator.Conv{}, x, b.Constant(tensor.Of([]float32{1e-20, -1e-20, 0, 0}, 2, 2, 1, 1)), b.Constant(tensor.Vector[float32](3, -5)))
	})
	result, err := quantize.Model(t.Context(), n.model, quantize.Options{To: tensor.Int8, Calibrate: true, Samples: []tenon.Values{n.sample}})
	if err != nil || result.Error > 1e-6 {
		t.Errorf("got %+v and %v, want the bias back", result, err)
	}
}

func TestASharedWeightIsStoredOnce(t *testing.T) {
	n := build(t, testkit.Random(1, 2, 128), func(b *graph.Builder, x *graph.Value) *graph.Value {
		w := b.Weight("w", graph.He(128), 128, 128)
		for range 3 {
			x = b.Apply(operator.MatMul{}, x, b.Apply(operator.Transpose{}, w))
		}
		return x
	})
	for _, o := range []quantize.Options{{To: tensor.Float16}, {To: tensor.Int8}, {To: tensor.Int8, Calibrate: true}, {To: tensor.Int4}} {
		o.Samples = []tenon.Values{n.sample}
		result, err := quantize.Model(t.Context(), n.model, o)
		if err != nil {
			t.Fatal(err)
		}
		data, err := onnx.Export(result.Model, onnx.ExportOptions{})
		if once := 128 * 128 * o.To.Bits() / 8; err != nil || len(data) >= 2*once {
			t.Errorf("%v: got %d bytes and %v, want little more than the weight's %d", o.To, len(data), err, once)
		}
	}
}

func TestRefusals(t *testing.T) {
	type options = quantize.Options
	n := perceptron(t)
	samples := []tenon.Values{n.sample}
	for want, o := range map[string]options{
		"the dtype is float64, want one of [float16 bfloat16 int8 int4]": {To: tensor.Float64},
		"want int8 to calibrate":            {To: tensor.Int4, Calibrate: true, Samples: samples},
		"there are no samples":              {To: tensor.Int8, MaxError: 0.1},
		"the block size is 24":              {To: tensor.Int4, BlockSize: 24},
		"the largest error is NaN":          {To: tensor.Int8, MaxError: math.NaN()},
		`sample 2: input "x"`:               {To: tensor.Int8, Samples: []tenon.Values{n.sample, {"x": testkit.Random(1, 3)}}},
		"the error cannot be kept to 1e-06": {To: tensor.Int8, MaxError: 1e-6, Samples: samples},
	} {
		_, err := quantize.Model(t.Context(), n.model, o)
		if err == nil || !strings.Contains(err.Error(), want) || errors.As(err, new(*quantize.ToleranceError)) != (o.MaxError == 1e-6) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	once, err := quantize.Model(t.Context(), n.model, options{To: tensor.Int4})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := quantize.Model(t.Context(), once.Model, options{To: tensor.Int8}); !errors.Is(err, quantize.ErrNoLayers) {
		t.Errorf("a second time: got %v, want ErrNoLayers", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := quantize.Model(ctx, n.model, options{To: tensor.Int8}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it to be cancelled", err)
	}
}

func TestDistance(t *testing.T) {
	type values = []tensor.Value
	f32, inf, nan := tensor.Vector[float32], float32(math.Inf(1)), float32(math.NaN())
	for _, c := range []struct {
		name      string
		got, want values
		distance  float64
	}{
		{"samples are joined", values{f32(3), f32(5)}, values{f32(3), f32(4)}, 0.2},
		{"the same NaN and infinity are left out", values{f32(nan, inf, 3)}, values{f32(nan, inf, 2)}, 0.5},
		{"a new NaN", values{f32(nan)}, values{f32(1)}, math.Inf(1)},
		{"other dims", values{f32(1, 1)}, values{f32(1)}, math.Inf(1)},
		{"zeros", values{f32(0)}, values{f32(0)}, 0},
		{"labels", values{tensor.Vector[int64](1, 2, 3, 9)}, values{tensor.Vector[int64](1, 2, 3, 4)}, 0.25},
		{"strings", values{tensor.Vector("a", "b")}, values{tensor.Vector("a", "c")}, 0.5},
		{"a sequence of maps", values{tensor.Sequence{Items: values{tensor.NewMap(map[string]float32{"a": 3})}}},
			values{tensor.Sequence{Items: values{tensor.NewMap(map[string]float32{"a": 4})}}}, 0.25},
	} {
		if diff := cmp.Diff(c.distance, quantize.Distance(c.got, c.want)); diff != "" {
			t.Errorf("%s: -want +got:\n%s", c.name, diff)
		}
	}
}
