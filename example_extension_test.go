package tenon_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Snap rounds each element to a multiple of Step. The tag names its attribute in the file.
type Snap struct {
	Step float32 `onnx:"step,default=1"`
}

func (Snap) Signature() operator.Signature { return "x:T -> y:T" }

func (op Snap) Infer(in []operator.Info) ([]operator.Info, error) {
	if op.Step <= 0 {
		return nil, fmt.Errorf("the step is %v, want more than 0", op.Step)
	}
	return in[:1], nil
}

// snapKernel is keyed by the signature that it embeds.
type snapKernel[T tensor.Float] struct{ backend.In1[Snap, T, T] }

// Bind runs once for each shape of input, and its step on every run.
func (k snapKernel[T]) Bind(op Snap, _ *backend.Node) (backend.Step, error) {
	step := float64(op.Step)
	return func(f *backend.Frame) error {
		x, y := k.Args(f)
		for i := range x {
			y[i] = T(math.Round(float64(x[i])/step) * step)
		}
		return nil
	}, nil
}

var snapExtension = tenon.Extension{
	Importers: []onnx.Importer{onnx.Direct[Snap]("com.example", "Snap")},
	Kernels:   backend.Forward(snapKernel[float32]{}, snapKernel[float64]{}),
}

// An operator of your own is one value: its importer and its kernels.
func ExampleExtension() {
	b := onnxtest.New(21)
	x := b.Input("x", tensor.Float32, "n")
	b.Output("y", b.Op("com.example.Snap", onnxtest.Attrs{"step": 0.25}, x))
	file := b.Bytes()

	_, err := tenon.OpenBytes(file)
	fmt.Println(err)

	model, err := tenon.OpenBytes(file, tenon.With(snapExtension))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(context.Background(), tenon.Values{"x": tensor.Vector[float32](0.1, 0.7, -1.3)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["y"]))
	// Output:
	// model needs 1 operator that is not supported: com.example.Snap ("Snap_1")
	// [0 0.75 -1.25] <nil>
}
