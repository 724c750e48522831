package gradient_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/opcases"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/gradient"
	"github.com/tenon/tenon/tensor"
)

func TestEveryBackwardKernelPassesFiniteDifferences(t *testing.T) {
	type run struct {
		operator, kernel string
		dtype            tensor.DType
	}
	reached := map[run]bool{}
	observe := tenon.Observe(func(e tenon.Event) {
		for _, out := range e.Out {
			reached[run{e.Operator, e.Kernel, out.DType}] = true
		}
	})
	lacking := map[string]bool{}
	for _, c := range opcases.Small() {
		err := checkGradients(t.Context(), c, tensor.Float32, observe)
		if _, unsupported := errors.AsType[*gradient.UnsupportedError](err); unsupported {
			lacking[operator.Name(c.Op)] = true
		} else if err != nil && !errors.Is(err, errFlat) {
			t.Error(err)
		}
	}
	// These have no gradient in some form, as docs/training.md says.
	want := strings.Fields(`AffineGrid BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Col2Im CropAndResize CumProd DFT DeformConv DequantizeLinear
		Det GridSample Inverse LSTM LinearAttention MaxRoiPool MaxUnpool Mod OneHot RoiAlign STFT ScatterND TensorScatter WriteCache`)
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(lacking))); diff != "" {
		t.Errorf("operators with no gradient (-want +got):\n%s", diff)
	}
	for _, entry := range tenon.DefaultRegistrar().List() {
		if entry.Direction == backend.DirectionBackward && !reached[run{entry.Operator.Name() + "Backward", entry.Name, entry.In[0]}] {
			t.Errorf("no case reaches %v", entry)
		}
	}
}

func TestNarrowFloatsFallBackOnCasts(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range opcases.Small() {
		name := operator.Name(c.Op)
		if seen[name] || !strings.Contains(" Gelu Mul Pow PRelu ReduceMean Slice Pad Dropout SquaredError Attention BatchNorm MatMul LayerNorm Softmax Gather LSTM FC Conv Concat CrossEntropy ", " "+name+" ") {
			continue
		}
		seen[name] = true
		if err := checkGradients(t.Context(), c, tensor.Float16); err != nil {
			t.Error(err)
		}
	}
}

// wrongTanh is off by a thousandth in one element.
type wrongTanh[T tensor.Float] struct {
	backend.In1[operator.Tanh, T, T]
}

func (k wrongTanh[T]) Bind(operator.Tanh, *backend.Node) (backend.Step, error) {
	return func(f *backend.Frame) error {
		dy, dx := k.Gradients(f)
		for i, y := range backend.Result[T](f, 0) {
			dx[i] = dy[i] * (1 - y*y)
		}
		dx[len(dx)-1] += 1e-3
		return nil
	}, nil
}

func TestAWrongKernelIsCaught(t *testing.T) {
	c := opcases.Case{Op: operator.Tanh{}, In: []opcases.Input{{Dims: []int{500}, High: 1}}}
	for want, kernels := range map[string][]backend.Kernel{
		"finite differences give":  backend.Backward(wrongTanh[float64]{}),
		"in float32, for inputs [": backend.Backward(wrongTanh[float32]{}),
	} {
		err := checkGradients(t.Context(), c, tensor.Float32, tenon.With(tenon.Extension{Backend: "cpu", Kernels: kernels}))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
