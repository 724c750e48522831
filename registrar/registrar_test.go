package registrar_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/tensor"
)

func kernel[F any, Op operator.Operator](name string) []backend.Kernel {
	return backend.Func[F](name, func(Op, *backend.Frame) error { return nil })
}

func filled(t *testing.T) *registrar.Registrar {
	t.Helper()
	r := new(registrar.Registrar)
	err := r.Register("cpu", slices.Concat(
		kernel[func(float64, float64) float64, operator.Add]("f64"),
		kernel[func(float32, float32) float32, operator.Add]("f32"),
		kernel[func(int32, int32) int32, operator.Add]("i32"),
		kernel[func(bool, bool) bool, operator.Equal]("bool"),
		kernel[func(int64, int64) bool, operator.Equal]("i64"),
		kernel[func(float32, float32) bool, operator.Equal]("f32"),
		kernel[func(float32) float32, operator.MatMul]("short"),
		kernel[func(float32) int32, operator.Cast]("f32"),
		kernel[func(backend.Any) backend.Any, operator.Identity]("any"),
	)...)
	if err == nil {
		err = r.Register("gpu", kernel[func(float32, float32) float32, operator.Add]("gpu")...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestResolve(t *testing.T) {
	const f16, f32, f64, i8, i64, boolean = tensor.Float16, tensor.Float32, tensor.Float64, tensor.Int8, tensor.Int64, tensor.Bool
	type dtypes = []tensor.DType
	for _, c := range []struct {
		name     string
		op       operator.Operator
		dtypes   dtypes // the inputs' and then the output's
		backends string
		exact    bool
		want     string
	}{
		{"an exact match comes first", operator.Add{}, dtypes{f32, f32, f32}, "cpu", false, "f32 [float32 float32] [float32]"},
		{"inputs are cast to the output's dtype", operator.Add{}, dtypes{f16, f64, f64}, "cpu", false, "f64 [float64 float64] [float64]"},
		{"the narrowest widening wins", operator.Add{}, dtypes{f16, f16, f16}, "cpu", false, "f32 [float32 float32] [float32]"},
		{"a small integer stays an integer", operator.Add{}, dtypes{i8, i8, i8}, "cpu", false, "i32 [int32 int32] [int32]"},
		{"the output's dtype does not choose a comparison", operator.Equal{}, dtypes{f16, f16, boolean}, "cpu", false, "f32 [float32 float32] [bool]"},
		{"a parameter left out follows its variable", operator.MatMul{}, dtypes{f16, f16, f16}, "cpu", false, "short [float32 float32] [float32]"},
		{"a parameter left out is widened alone", operator.MatMul{}, dtypes{f32, f16, f32}, "cpu", false, "short [float32 float32] [float32]"},
		{"a parameter left out is no wildcard", operator.MatMul{}, dtypes{f32, i8, f32}, "cpu", false,
			"no kernel for MatMul(float32, int8) float32 on cpu; there are cpu MatMul(float32) float32"},
		{"a wildcard casts nothing", operator.Identity{}, dtypes{f16, f16}, "cpu", false, "any [float16] [float16]"},
		{"the first backend wins, even through casts", operator.Add{}, dtypes{f16, f16, f16}, "gpu cpu", false, "gpu [float32 float32] [float32]"},
		{"the next backend serves what the first cannot", operator.Add{}, dtypes{f64, f64, f64}, "gpu cpu", false, "f64 [float64 float64] [float64]"},
		{"int64 never passes through a float", operator.Add{}, dtypes{i64, i64, i64}, "gpu", false,
			"no kernel for Add(int64, int64) int64 on gpu; there are gpu Add(float32, float32) float32"},
		{"a fixed variable is not widened", operator.Cast{}, dtypes{f32, i8}, "cpu", false,
			"no kernel for Cast(float32) int8 on cpu; there are cpu Cast(float32) int32"},
		{"an exact query refuses casts", operator.Add{}, dtypes{f16, f16, f16}, "gpu", true,
			"no kernel for Add(float16, float16) float16 on gpu; there are gpu Add(float32, float32) float32"},
		{"an operator may have no kernel at all", operator.Relu{}, dtypes{f32, f32}, "gpu cpu", false,
			"no kernel for Relu(float32) float32 on gpu or cpu, nor for any other dtypes"},
	} {
		var infos []operator.Info
		for _, dtype := range c.dtypes {
			infos = append(infos, operator.Tensor(dtype))
		}
		last := len(infos) - 1
		choices, err := filled(t).Resolve(registrar.Query{Op: c.op, In: infos[:last], Out: infos[last:], Backends: strings.Fields(c.backends), Exact: c.exact})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(choices[0].Name, " ", choices[0].InTypes, choices[0].OutTypes)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

type reluGradient struct {
	backend.In1[operator.Relu, float32, float32]
}

func (reluGradient) Bind(operator.Relu, *backend.Node) (backend.Step, error) { return nil, nil }

func TestRegisterPreferDeregisterAndList(t *testing.T) {
	relu := kernel[func(float32) float32, operator.Relu]
	original := new(registrar.Registrar)
	if err := original.Register("cpu", slices.Concat(relu("a"), relu("b"), backend.Backward(reluGradient{}))...); err != nil {
		t.Fatal(err)
	}
	r := original.Clone()
	var got []string
	for _, err := range []error{
		r.Prefer("cpu", relu("first")...),
		r.Register("cpu", relu("b")...),
		r.Deregister("cpu", relu("a")...),
		r.Deregister("cpu", relu("a")...),
		r.Register("cpu", kernel[func(float32, float32) float32, operator.Relu]("long")...),
		r.Register("cpu", kernel[func(int) float32, operator.Relu]("int")...),
	} {
		got = append(got, fmt.Sprint(err))
	}
	for _, entry := range r.List() {
		got = append(got, entry.String())
	}
	want := []string{
		"<nil>", `cpu Relu(float32) float32 "b" is already registered`,
		"<nil>", `cpu Relu(float32) float32 "a" is not registered`,
		`kernel "long" is Relu(float32, float32) float32, but the operator has 1 inputs and 1 outputs`,
		`kernel "int" of Relu: its signature has int, want an element type or Any`,
		`cpu Relu(float32) float32 "first"`, `cpu Relu(float32) float32 "b"`, `cpu backward Relu(float32) float32 "reluGradient"`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if names := original.List(); len(names) != 3 || names[0].Name != "a" {
		t.Errorf("changing a clone left the original with %v", names)
	}
}
