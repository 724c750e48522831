package tenon_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/simdevice"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func accumulator(t *testing.T) (file []byte, gpu tenon.Extension) {
	b := onnxtest.New(21)
	b.Output("total", b.Op("Add", nil, b.Input("before", tensor.Float32, 2), b.Input("x", tensor.Float32, 2)))
	gpu = tenon.Extension{Backend: "sim", Kernels: simdevice.Kernels(), Device: backend.NewDevice(&simdevice.Driver{Size: 1 << 32})}
	t.Cleanup(func() {
		if used, _ := gpu.Device.Usage(); used != 0 {
			t.Errorf("%d bytes are left on the device", used)
		}
	})
	return b.Bytes(), gpu
}

func TestAModelKeepsValuesOnADevice(t *testing.T) {
	file, gpu := accumulator(t)
	ctx, x := t.Context(), tensor.Vector[float32](1, 2)

	gpu.Device.SetBudget(1 << 30)
	model, err := tenon.OpenBytes(file, tenon.With(gpu), tenon.Place(gpu.Name()))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()

	total, err := gpu.Device.Upload(tensor.New(tensor.Float32, 2))
	if err != nil {
		t.Fatal(err)
	}
	defer total.Free()
	for i := 0; i < 3 && err == nil; i++ {
		err = model.RunInto(ctx, tenon.Values{"before": total, "x": x}, tenon.Values{"total": total})
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, err := total.Download(); err != nil || !got.Equal(tensor.Vector[float32](3, 6)) {
		t.Errorf("got %v, %v, want [3 6]", got.Floats(), err)
	}
}

func TestAStateRunsOnADevice(t *testing.T) {
	file, gpu := accumulator(t)
	model, err := tenon.OpenBytes(file, tenon.With(gpu), tenon.Feedback(map[string]string{"total": "before"}))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	state := model.NewState()
	for range 3 {
		if _, err := state.Run(t.Context(), tenon.Values{"x": tensor.Vector[float32](1, 2)}); err != nil {
			t.Fatal(err)
		}
	}
	if got := state.Values()["before"].(*tensor.Tensor); !got.Equal(tensor.Vector[float32](3, 6)) || !strings.Contains(model.Explain(), "sim add") {
		t.Errorf("got %v, want [3 6] from the device\n%s", got.Floats(), model.Explain())
	}
}

func TestPlaceRefusesAnUnknownBackend(t *testing.T) {
	file, gpu := accumulator(t)
	if _, err := tenon.OpenBytes(file, tenon.With(gpu), tenon.Place("gpu")); err == nil || err.Error() != `no backend is named "gpu"; there are: cpu, sim` {
		t.Errorf("got %v", err)
	}
}
