package builtin_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// runProduct runs a model of one node. Its inputs' dims are symbols, or all inputs but the first are constants.
func runProduct(t *testing.T, op string, attrs onnxtest.Attrs, inputs []*tensor.Tensor, symbolic bool) (tensor.Value, error) {
	t.Helper()
	b, feed := onnxtest.New(21), tenon.Values{}
	var names []string
	for i, x := range inputs {
		if i > 0 && !symbolic {
			names = append(names, b.Constant(x))
			continue
		}
		name := string(rune('a' + i))
		var dims []any
		for axis, d := range x.Dims() {
			dims = append(dims, d)
			if symbolic && d != 1 {
				dims[axis] = name + string(rune('0'+axis))
			}
		}
		names, feed[name] = append(names, b.Input(name, x.DType(), dims...)), x
	}
	b.Output("y", b.Op(op, attrs, names...))
	model, err := tenon.OpenBytes(b.Bytes())
	if err != nil {
		return nil, err
	}
	defer model.Close()
	out, err := model.Run(t.Context(), feed)
	return out["y"], err
}

func TestProducts(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, i32 := testkit.F32, testkit.I32
	in := func(inputs ...*tensor.Tensor) []*tensor.Tensor { return inputs }
	equation := func(text string) attrs { return attrs{"equation": text} }
	a, v, cube := f32(2, 2).Of(1, 2, 3, 4), f32(2).Of(5, 6), f32(2, 2, 2).Of(1, 2, 3, 4, 5, 6, 7, 8)
	for _, c := range []struct {
		name, op string
		attrs    attrs
		in       []*tensor.Tensor
		want     *tensor.Tensor
		err      string
	}{
		{"every attribute", "Gemm", attrs{"transA": 1, "transB": 1, "alpha": 2.0, "beta": -1.0}, in(a, a, v), f32(2, 2).Of(9, 24, 15, 38), ""},
		{"C for each row", "Gemm", nil, in(a, a, v.Reshape(2, 1)), f32(2, 2).Of(12, 15, 21, 28), ""},
		{"integers and a fraction", "Gemm", attrs{"alpha": 0.5}, in(i32(1, 1).Of(3), i32(1, 2).Of(4, 5)), i32(1, 2).Of(6, 7), ""},
		{"C too large", "Gemm", nil, in(a, a, cube), nil, "want one that broadcasts to"},
		{"not matrices", "Gemm", nil, in(cube, a), nil, "want two matrices"},
		{"activation", "com.microsoft.FusedGemm", attrs{"alpha": -1.0, "activation": "LeakyRelu", "activation_alpha": 0.5},
			in(a, a), f32(2, 2).Of(-3.5, -5, -7.5, -11), ""},
		{"unknown activation", "com.microsoft.FusedGemm", attrs{"activation": "Cube"}, in(a, a), nil, `the activation is "Cube"`},
		{"batch axis moved", "com.microsoft.FusedMatMul", attrs{"transBatchA": 1, "alpha": 2.0},
			in(cube, f32(2, 1).Of(1, 0)), f32(2, 2, 1).Of(2, 10, 6, 14), ""},

		{"implicit output is sorted", "Einsum", equation("ba"), in(a), f32(2, 2).Of(1, 3, 2, 4), ""},
		{"trace", "Einsum", equation("ii"), in(a), f32().Of(5), ""},
		{"diagonal of outer axes", "Einsum", equation("iji->ji"), in(cube), f32(2, 2).Of(1, 6, 3, 8), ""},
		{"diagonal of three axes", "Einsum", equation("iii->i"), in(cube), f32(2).Of(1, 8), ""},
		{"outer product", "Einsum", equation("i, j -> ji"), in(v, f32(3).Of(1, 2, 3)), f32(3, 2).Of(5, 6, 10, 12, 15, 18), ""},
		{"three terms", "Einsum", equation("i,ij,j"), in(v, a, v), f32().Of(319), ""},
		{"two summed labels", "Einsum", equation("bij,ji->b"), in(cube, a), f32(2).Of(29, 69), ""},
		{"projection onto two axes", "Einsum", equation("sd,dhk->shk"), in(a, cube), f32(2, 2, 2).Of(11, 14, 17, 20, 23, 30, 37, 44), ""},
		{"batch of dot products", "Einsum", equation("...i,...i"), in(cube, a), f32(2, 2).Of(5, 25, 17, 53), ""},
		{"a summed axis of 1 broadcasts", "Einsum", equation("i,i"), in(v, f32(1).Of(2)), f32().Of(22), ""},
		{"too few terms", "Einsum", equation("i"), in(v, v), nil, "has 1 terms, want one for each of 2 inputs"},
		{"too many labels", "Einsum", equation("ij"), in(v), nil, `the term "ij" does not name the axes`},
		{"stray output", "Einsum", equation("i->j"), in(v), nil, "want each label at most once and from an input"},
		{"not a letter", "Einsum", equation("i."), in(a), nil, "want letters"},
	} {
		t.Run(c.op+"/"+c.name, func(t *testing.T) {
			for _, symbolic := range []bool{false, true} {
				got, err := runProduct(t, c.op, c.attrs, c.in, symbolic)
				if c.err != "" || err != nil {
					if c.err == "" || err == nil || !strings.Contains(err.Error(), c.err) {
						t.Fatalf("got error %v, want %q", err, c.err)
					}
				} else if diff := testkit.Diff(got, c.want, 0); diff != "" {
					t.Errorf("symbolic %v: %s", symbolic, diff)
				}
			}
		})
	}
}

func TestFusedGemmActivations(t *testing.T) {
	f32 := testkit.F32
	for name, want := range map[string][]float32{
		"ThresholdedRelu":    {0, 0, 3},
		"Celu":               {-0.7869387, 1, 3},
		"Selu":               {-3.7927234, 3, 9},
		"Softsign":           {-0.5, 0.5, 0.75},
		"ScaledTanh":         {-0.9242343, 0.9242343, 1.8102965},
		"ParametricSoftplus": {0.9481540, 1.9481540, 3.4028266},
	} {
		attrs := onnxtest.Attrs{"activation": name, "activation_alpha": 2.0, "activation_beta": 0.5, "activation_gamma": 3.0}
		checkTransformerCases(t, []transformerCase{
			{name, "com.microsoft.FusedGemm", attrs, tensors(f32(1, 1).Of(1), f32(1, 3).Of(-1, 1, 3)), tensors(f32(1, 3).Of(want...)), ""},
		})
	}
}
