package abacus

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestBackend(t *testing.T) { backendtest.Run(t, Extension(), backendtest.Options{}) }

// The abacus has no Softmax, so the CPU runs that.
func Example() {
	b := graph.NewBuilder(new(graph.Graph))
	x := b.Input("x", operator.Tensor(tensor.Float32, tensor.Symbol("batch"), tensor.Fixed(2)))
	w, bias := b.Constant(tensor.Of([]float32{1, -1, 2, -2}, 2, 2)), b.Constant(tensor.Vector[float32](-4, 1))
	hidden := b.Apply(operator.Relu{}, b.Apply(operator.FC{}, x, w, bias))
	b.Output(b.Named("y", b.Apply(operator.Softmax{Axis: -1}, hidden)))

	show := tenon.Observe(func(e tenon.Event) { fmt.Println(e.Operator, "on", e.Backend) })
	model, err := tenon.OpenGraph(b.Graph, tenon.With(Extension()), show)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(context.Background(), tenon.Values{"x": tensor.Of([]float32{1, 2}, 1, 2)})
	y, _ := tensor.Data[float32](out["y"])
	fmt.Printf("%.3f %v\n", y, err)
	// Output:
	// upload on abacus
	// MatMul on abacus
	// Add on abacus
	// Relu on abacus
	// download on abacus
	// Softmax on cpu
	// [0.731 0.269] <nil>
}

func printFirstFault(extension tenon.Extension) {
	for _, result := range backendtest.Check(context.Background(), extension, backendtest.Options{}) {
		if result.Err != nil {
			fmt.Printf("%s\n%v\n", result.Subject, result.Err)
			return
		}
	}
}

// hastyRelu works in blocks of 8, and forgets what is left over.
type hastyRelu struct{ relu }

func (hastyRelu) Bind(operator.Relu, *backend.Node) (backend.Step, error) {
	return launch(func(x, _, y []float32) {
		for i := range len(y) / 8 * 8 {
			y[i] = max(x[i], 0)
		}
	}), nil
}

func Example_wrongKernel() {
	extension := Extension()
	extension.Kernels = append(extension.Kernels, backend.Forward(hastyRelu{})...)
	printFirstFault(extension)
	// Output:
	// Relu(float32) float32 "hastyRelu"
	// Relu [], as [float32], with all inputs fed: output 0: element 0 of float32[] is NaN, want 0; it may be unwritten, or come from memory that the work did not declare
}

// hastyDriver writes at once, before the work that is waiting.
type hastyDriver struct{ driver }

func (*hastyDriver) Write(to backend.Span, from []byte) error {
	copy(bytesOf(to), from)
	return nil
}

func Example_wrongDriver() {
	extension := Extension()
	extension.Device = backend.NewDevice(new(hastyDriver))
	printFirstFault(extension)
	// Output:
	// device: order of copies
	// after writes and copies with no Sync between them: byte 0 of the buffer reads as 0x09, want 0x30
}
