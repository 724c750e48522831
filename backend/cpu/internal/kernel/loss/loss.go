// Package loss holds the kernels of the losses that training minimises, and their gradients.
package loss

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Forward(crossEntropy[float32]{}, crossEntropy[float64]{}),
		floats.GradientOf[func(float32, int64) float32, func(float64, int64) float64](bindCrossEntropyBackward[float32], bindCrossEntropyBackward[float64]).Backward(operator.CrossEntropy{}),
		backend.Forward(squaredError[float32]{}, squaredError[float64]{}),
		floats.Gradient(bindSquaredErrorBackward[float32], bindSquaredErrorBackward[float64]).Backward(operator.SquaredError{}),
	)
}

// countLabels returns a step that checks the labels, and puts the number that are not ignored in counted.
func countLabels(classes int, counted backend.Scratch[int]) backend.Step {
	return func(f *backend.Frame) error {
		count := 0
		for _, label := range backend.In[int64](f, 1) {
			if label >= 0 && label < int64(classes) {
				count++
			} else if label != operator.IgnoredLabel {
				return fmt.Errorf("a label is %d, want one from 0 to %d, or %d to ignore its row", label, classes-1, operator.IgnoredLabel)
			}
		}
		counted.Of(f)[0] = count
		return nil
	}
}

type crossEntropy[T tensor.Float] struct {
	backend.In2[operator.CrossEntropy, T, int64, T]
}

func (k crossEntropy[T]) Bind(_ operator.CrossEntropy, n *backend.Node) (backend.Step, error) {
	rows, classes, _ := n.In[0].Around(-1)
	counted := backend.NewScratch[int](n, 1)
	losses := backend.NewScratch[float64](n, rows)
	spare := backend.NewWorkerScratch[T](n, classes)
	eachRow := backend.Split(rows, 30+0.5*float64(classes), func(f *backend.Frame, worker, lo, hi int) {
		logits, labels, _ := k.Args(f)
		for i := lo; i < hi; i++ {
			var loss float64
			if labels[i] != operator.IgnoredLabel {
				x := floats.Row(logits, i, classes)
				peak := floats.Max(x)
				loss = math.Log(float64(floats.ExpSum(spare.Of(f, worker), x, peak))) + (float64(peak) - float64(x[labels[i]]))
			}
			losses.Of(f)[i] = loss
		}
	})
	return backend.Sequential(countLabels(classes, counted), eachRow, func(f *backend.Frame) error {
		backend.Out[T](f, 0)[0] = T(floats.Sum(losses.Of(f)) / float64(counted.Of(f)[0]))
		return nil
	}), nil
}

func bindCrossEntropyBackward[T tensor.Float](_ operator.Operator, n *backend.Node) (backend.Step, error) {
	n.InPlace(0, 0)
	rows, classes, _ := n.In[0].Around(-1)
	counted := backend.NewScratch[int](n, 1)
	return backend.Sequential(countLabels(classes, counted), backend.Split(rows, 30+0.5*float64(classes), func(f *backend.Frame, _, lo, hi int) {
		share := backend.OutGradient[T](f, 0)[0] / T(counted.Of(f)[0])
		for i := lo; i < hi; i++ {
			x := floats.Row(backend.In[T](f, 0), i, classes)
			dx := floats.Row(backend.Out[T](f, 0), i, classes)
			label := backend.In[int64](f, 1)[i]
			if label == operator.IgnoredLabel {
				clear(dx)
				continue
			}
			floats.MulScalar(dx, dx, share/floats.ExpSum(dx, x, floats.Max(x)))
			dx[label] -= share
		}
	})), nil
}

type squaredError[T tensor.Float] struct {
	backend.In2[operator.SquaredError, T, T, T]
}

func (k squaredError[T]) Bind(_ operator.SquaredError, n *backend.Node) (backend.Step, error) {
	count := n.In[0].Len()
	sums, spare := backend.NewScratch[float64](n, (count+floats.BlockLen-1)/floats.BlockLen), backend.NewWorkerScratch[T](n, floats.BlockLen)
	return backend.Sequential(floats.OverBlocks(count, 0.3, func(f *backend.Frame, worker, lo, hi int) {
		a, b, _ := k.Args(f)
		difference := spare.Of(f, worker)[:hi-lo]
		floats.Sub(difference, a[lo:hi], b[lo:hi])
		sums.Of(f)[lo/floats.BlockLen] = float64(floats.Dot(difference, difference))
	}), func(f *backend.Frame) error {
		backend.Out[T](f, 0)[0] = T(floats.Sum(sums.Of(f)) / float64(count))
		return nil
	}), nil
}

func bindSquaredErrorBackward[T tensor.Float](_ operator.Operator, n *backend.Node) (backend.Step, error) {
	count := n.In[0].Len()
	return floats.OverBlocks(count, 0.3, func(f *backend.Frame, _, lo, hi int) {
		for i := range 2 {
			if d := backend.Out[T](f, i); d != nil {
				floats.Sub(d[lo:hi], backend.In[T](f, i)[lo:hi], backend.In[T](f, 1-i)[lo:hi])
				floats.MulScalar(d[lo:hi], d[lo:hi], 2*backend.OutGradient[T](f, 0)[0]/T(count))
			}
		}
	}), nil
}
