package cpu_test

import (
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestArithmeticAllocatesNothing(t *testing.T) {
	b := onnxtest.New(21)
	x, row := b.Input("x", tensor.Float32, 20, 30, 16), b.Constant(testkit.Random(1, 16))
	one, perChannel := b.Constant(tensor.Vector[int64](1)), b.Constant(testkit.Random(2, 30))
	for name, y := range map[string]string{
		"chain":      b.Op("Sin", nil, b.Op("Add", nil, x, row)),
		"where":      b.Op("Where", nil, b.Op("Less", nil, x, row), x, row),
		"mean":       b.Op("ReduceMean", nil, x, one),
		"product":    b.Op("ReduceProd", nil, x, one),
		"running":    b.Op("CumSum", nil, x, one),
		"top":        b.OpN(2, "TopK", nil, x, one)[1],
		"column max": b.Op("ArgMax", onnxtest.Attrs{"axis": 1}, x),
		"row max":    b.Op("ArgMax", onnxtest.Attrs{"axis": 2}, x),
		"columns":    b.Op("Softmax", onnxtest.Attrs{"axis": 1}, x),
		"rows":       b.Op("LogSoftmax", nil, x),
		"norm":       b.Op("InstanceNormalization", nil, x, perChannel, perChannel),
	} {
		b.Output(name, y)
	}
	model, err := tenon.OpenBytes(b.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	in, out := tenon.Values{"x": testkit.Random(3, 20, 30, 16)}, tenon.Values{}
	if count := testing.AllocsPerRun(10, func() { err = model.RunInto(t.Context(), in, out) }); count != 0 || err != nil {
		t.Errorf("got %v allocations and the error %v, want neither", count, err)
	}
}
