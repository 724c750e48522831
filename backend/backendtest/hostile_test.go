package backendtest_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/operator"
)

func exp(x float32) float32 { return float32(math.Exp(float64(x))) }

func mapping[Op operator.Operator](of func(float32) float32) []backend.Kernel {
	return backend.Forward(unary[Op, float32]{run: func(_ *backend.Frame, x, y []float32) {
		for i := range y {
			y[i] = of(x[i])
		}
	}})
}

// onRows is a kernel that computes each row of its output, along the last axis, from that of its input and all the input.
type onRows[Op operator.Operator] struct {
	backend.In1[Op, float32, float32]
	suits func(Op) bool
	row   func(y, x, all []float32)
}

func (k onRows[Op]) Bind(op Op, n *backend.Node) (backend.Step, error) {
	if !k.suits(op) {
		return nil, backend.Decline("it works on the last axis")
	}
	rows, width, _ := n.In[0].Around(-1)
	return func(f *backend.Frame) error {
		x, y := k.Args(f)
		for i := range rows {
			k.row(y[i*len(y)/rows:][:len(y)/rows], x[i*width:][:width], x)
		}
		return nil
	}, nil
}

func softmaxAfter(peak func(row, all []float32) float32) []backend.Kernel {
	return backend.Forward(onRows[operator.Softmax]{
		suits: func(op operator.Softmax) bool { return op.Axis == -1 },
		row: func(y, x, all []float32) {
			top, total := peak(x, all), float32(0)
			for i := range y {
				y[i] = exp(x[i] - top)
				total += y[i]
			}
			for i := range y {
				y[i] /= total
			}
		},
	})
}

func TestFindsFaultsOnHostileData(t *testing.T) {
	for _, c := range []struct {
		name    string
		kernels []backend.Kernel
		want    []string
	}{
		{"a right sigmoid", mapping[operator.Sigmoid](func(x float32) float32 { return 1 / (1 + exp(-x)) }), nil},
		{"a sigmoid that is NaN at 100", mapping[operator.Sigmoid](func(x float32) float32 {
			if x == 100 {
				return float32(math.NaN())
			}
			return 1 / (1 + exp(-x))
		}), []string{"on outliers", "is NaN, want 1"}},
		{"a sigmoid that overflows", mapping[operator.Sigmoid](func(x float32) float32 { return exp(x) / (1 + exp(x)) }), []string{"is NaN, want 1"}},
		{"a right Relu", mapping[operator.Relu](func(x float32) float32 { return max(x, 0) }), nil},
		{"a Relu that turns NaN into 0", mapping[operator.Relu](func(x float32) float32 {
			if x > 0 {
				return x
			}
			return 0
		}), []string{"on NaN and infinities", "is 0, want NaN"}},
		{"a root that misses whole numbers", mapping[operator.Sqrt](func(x float32) float32 {
			return float32(math.Sqrt(float64(x))) * (1 + 0x1p-23)
		}), []string{"on whole numbers and zeros"}},
		{"a right softmax", softmaxAfter(func(row, _ []float32) float32 { return slices.Max(row) }), nil},
		{"a softmax that spreads one row's peak", softmaxAfter(func(_, all []float32) float32 { return slices.Max(all) }), []string{"Softmax", "is NaN"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			only := backendtest.Options{Operators: []string{c.kernels[0].Operator.Name()}}
			wantFault(t, backendtest.Check(t.Context(), tenon.Extension{Kernels: c.kernels}, only), c.want...)
		})
	}
}

// layerNorm finds the variance of a row about a pivot.
type layerNorm struct {
	backend.In1[operator.LayerNorm, float32, float32]
	pivot func(mean float32) float32
}

func (k layerNorm) Bind(op operator.LayerNorm, n *backend.Node) (backend.Step, error) {
	if op.Axis != -1 || n.In[3].Present() || n.Out[1].Present() || !n.In[1].Present() {
		return nil, backend.Decline("it gives only y, for the last axis")
	}
	_, width, _ := n.In[0].Around(-1)
	return func(f *backend.Frame) error {
		x, y := k.Args(f)
		scale, bias := backend.In[float32](f, 1), backend.In[float32](f, 2)
		for at := 0; at < len(x); at += width {
			var mean, squares float32
			for _, v := range x[at:][:width] {
				mean += v
			}
			mean /= float32(width)
			pivot := k.pivot(mean)
			for _, v := range x[at:][:width] {
				squares += (v - pivot) * (v - pivot)
			}
			variance := max(squares/float32(width)-(mean-pivot)*(mean-pivot), 0)
			for i, v := range x[at:][:width] {
				y[at+i] = (v - mean) / float32(math.Sqrt(float64(variance+op.Epsilon))) * scale[i]
				if len(bias) > 0 {
					y[at+i] += bias[i]
				}
			}
		}
		return nil
	}, nil
}

func TestFindsCancellation(t *testing.T) {
	check := func(pivot func(float32) float32) []backendtest.Result {
		extension := tenon.Extension{Kernels: backend.Forward(layerNorm{pivot: pivot})}
		return backendtest.Check(t.Context(), extension, backendtest.Options{Operators: []string{"LayerNorm"}})
	}
	wantFault(t, check(func(mean float32) float32 { return mean }))
	wantFault(t, check(func(float32) float32 { return 0 }), "on a large offset")
}
