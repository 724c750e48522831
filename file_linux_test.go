//go:build amd64 || arm64

package tenon_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/simdevice"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// The file is sparse, so it takes no room.
func TestExternalDataPastFourGigabytes(t *testing.T) {
	const offset = 5<<30 + 1
	folder := t.TempDir()
	writeFile(t, filepath.Join(folder, "m.onnx"), externalModel("w.bin", offset))
	data, err := os.Create(filepath.Join(folder, "w.bin"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = data.WriteAt([]byte{8, 9}, offset)
	if err := errors.Join(err, data.Close()); err != nil {
		t.Fatal(err)
	}
	model, err := tenon.Open(filepath.Join(folder, "m.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	expectValue(t, runModel(t, model, nil)["y"], tensor.Vector[uint8](8, 9))
}

// foreignDriver reads what it is given on a goroutine that, like a driver's C code, cannot recover from a fault.
type foreignDriver struct {
	simdevice.Driver
	beforeWrite func()
}

func (d *foreignDriver) Write(to backend.Span, from []byte) error {
	d.beforeWrite()
	copied := make(chan []byte)
	go func() { copied <- bytes.Clone(from) }()
	return d.Driver.Write(to, <-copied)
}

func TestWeightsThatAreCutShortOnTheirWayToADevice(t *testing.T) {
	const count = 1<<20 + 1
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	b.Output("y", b.Op("Add", nil, b.Input("x", tensor.Float32, count), b.External("w.bin", 0, tensor.Float32, count)))
	writeFile(t, "m.onnx", b.Bytes())
	weights := make([]float32, count)
	for i := range weights {
		weights[i] = float32(i)
	}
	writeFile(t, "w.bin", tensor.Vector(weights...).Bytes())
	driver := &foreignDriver{simdevice.Driver{Size: 1 << 30}, func() {}}
	gpu := tenon.Extension{Backend: "sim", Kernels: simdevice.Kernels(), Device: backend.NewDevice(driver)}
	model, err := tenon.Open("m.onnx", tenon.With(gpu), tenon.Place("sim"))
	if err != nil {
		t.Fatal(err)
	}
	if got := runModel(t, model, tenon.Values{"x": tensor.New(tensor.Float32, count)})["y"]; !tensor.Vector(weights...).Equal(got.(*tensor.Tensor)) {
		t.Error("the device does not have the file's weights")
	}
	if err := model.Close(); err != nil {
		t.Fatal(err)
	}

	driver.beforeWrite = func() {
		if err := os.Truncate("w.bin", 0); err != nil {
			t.Error(err)
		}
	}
	_, err = tenon.Open("m.onnx", tenon.With(gpu), tenon.Place("sim"))
	if used, _ := gpu.Device.Usage(); !strings.Contains(fmt.Sprint(err), "w.bin changed while it was being read") || used != 0 {
		t.Errorf("got %v, with %d bytes left on the device", err, used)
	}
}
