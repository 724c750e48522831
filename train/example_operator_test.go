package train_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/train"
)

// Cube is an operator of one's own.
type Cube struct{}

func (Cube) Signature() operator.Signature { return "x:T -> y:T" }

func (Cube) Infer(in []operator.Info) ([]operator.Info, error) { return in, nil }

func (Cube) Derivative([]operator.Info) operator.Derivative {
	return operator.Derivative{Reads: map[string][]string{"x": {"x"}}}
}

type cubeBackward[T tensor.Float] struct{ backend.In1[Cube, T, T] }

func (k cubeBackward[T]) Bind(_ Cube, n *backend.Node) (backend.Step, error) {
	return backend.Split(n.Out[0].Len(), 1, func(f *backend.Frame, _, lo, hi int) {
		x := backend.In[T](f, 0)
		dy, dx := k.Gradients(f)
		for i := lo; i < hi; i++ {
			dx[i] = 3 * x[i] * x[i] * dy[i]
		}
	}), nil
}

// Give an operator of one's own a gradient. The float32 kernels serve float16 too.
func Example_backwardKernel() {
	kernels := backend.Func[func(float32) float32]("cube", func(_ Cube, f *backend.Frame) error {
		for i, x := range backend.In[float32](f, 0) {
			backend.Out[float32](f, 0)[i] = x * x * x
		}
		return nil
	})
	kernels = append(kernels, backend.Backward(cubeBackward[float32]{})...)

	b := graph.NewBuilder(new(graph.Graph))
	x := as(tensor.Float16, []float64{1, 2}, 2)
	b.Output(b.Named("sum", b.Apply(operator.ReduceSum{}, b.Apply(Cube{}, b.Input("x", operator.Constant(x))))))
	g, err := train.NewGradient(train.Graph(b.Graph), train.Loss{Of: []string{"sum"}}, []string{"x"}, tenon.With(tenon.Extension{Kernels: kernels}))
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()
	sum, gradients, err := g.Run(context.Background(), tenon.Values{"x": x})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sum, gradients["x"].(*tensor.Tensor).Floats())
	// Output: 9 [3 12]
}
