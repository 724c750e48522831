package opencl_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/opencl"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// tinyModel returns a file in which y is an operator of x.
func tinyModel(op string) []byte {
	b := onnxtest.New(21)
	b.Output("y", b.Op(op, nil, b.Input("x", tensor.Float32, "n")))
	return b.Bytes()
}

var screen io.Writer = os.Stdout

func printRun(model *tenon.Model) {
	out, err := model.Run(context.Background(), tenon.Values{"x": tensor.Vector[float32](-3, 0, 1)})
	if err != nil {
		log.Fatal(err)
	}
	y, err := tensor.Data[float32](out["y"])
	fmt.Fprintf(screen, "%.2f %v\n", y, err)
}

func ExampleOpen() {
	gpu, err := opencl.Open(opencl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer gpu.Close()
	model, err := tenon.OpenBytes(tinyModel("Relu"), tenon.With(gpu.Extension()))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	printRun(model) // [0.00 0.00 1.00] <nil>
}

const reciprocalSource = `
__kernel void reciprocal(__global const float *x, ulong x_at, __global float *y, ulong y_at, float numerator) {
  size_t i = get_global_id(0);
  float v = x[x_at / sizeof(float) + i];
  y[y_at / sizeof(float) + i] = DIVIDE(numerator, v);
}`

type reciprocal struct {
	backend.In1[operator.Reciprocal, float32, float32]
	kernel *opencl.Kernel
}

func (k reciprocal) Bind(_ operator.Reciprocal, n *backend.Node) (backend.Step, error) {
	task, err := k.kernel.Task(opencl.Grid{Global: []int{n.Out[0].Len()}}, float32(1))
	return func(f *backend.Frame) error {
		return f.Launch(backend.Work{Task: task, Reads: []backend.Span{f.InSpan(0)}, Writes: []backend.Span{f.OutSpan(0)}})
	}, err
}

// A kernel of your own runs on the backend's device, beside Tenon's.
func ExampleProgram() {
	program := opencl.NewProgram(reciprocalSource)
	defer program.Release()
	if err := program.Build(opencl.BuildOptions{Defines: map[string]string{"DIVIDE(a, b)": "((a) / (b))"}}); err != nil {
		log.Fatal(err) // it has the compiler's log
	}
	kernel, err := program.Kernel("reciprocal")
	if err != nil {
		log.Fatal(err)
	}
	mine := tenon.Extension{Backend: opencl.Name, Kernels: backend.Forward(reciprocal{kernel: kernel})}

	gpu, err := opencl.Open(opencl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer gpu.Close()
	model, err := tenon.OpenBytes(tinyModel("Reciprocal"), tenon.With(gpu.Extension(), mine), tenon.Place(opencl.Name))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	printRun(model) // [-0.33 +Inf 1.00] <nil>
}
