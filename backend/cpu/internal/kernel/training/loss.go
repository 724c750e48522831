package training

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/compose"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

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
	counted, losses, spare := backend.NewScratch[int](n, 1), backend.NewScratch[float64](n, rows), backend.NewWorkerScratch[T](n, classes)
	eachRow := backend.Split(rows, 30+0.5*float64(classes), func(f *backend.Frame, worker, lo, hi int) {
		logits, labels, _ := k.Args(f)
		for i := lo; i < hi; i++ {
			var loss float64
			if labels[i] != operator.IgnoredLabel {
				x := row(logits, i, classes)
				peak := largest(x)
				loss = math.Log(float64(expSum(spare.Of(f, worker), x, peak))) + (float64(peak) - float64(x[labels[i]]))
			}
			losses.Of(f)[i] = loss
		}
	})
	return compose.InTurn(countLabels(classes, counted), eachRow, func(f *backend.Frame) error {
		backend.Out[T](f, 0)[0] = T(sum(losses.Of(f)) / float64(counted.Of(f)[0]))
		return nil
	}), nil
}

func bindCrossEntropy[T tensor.Float](_ operator.Operator, n *backend.Node) (backend.Step, error) {
	n.InPlace(0, 0)
	rows, classes, _ := n.In[0].Around(-1)
	counted := backend.NewScratch[int](n, 1)
	return compose.InTurn(countLabels(classes, counted), backend.Split(rows, 30+0.5*float64(classes), func(f *backend.Frame, _, lo, hi int) {
		share := backend.OutGradient[T](f, 0)[0] / T(counted.Of(f)[0])
		for i := lo; i < hi; i++ {
			x, dx, label := row(backend.In[T](f, 0), i, classes), row(backend.Out[T](f, 0), i, classes), backend.In[int64](f, 1)[i]
			if label == operator.IgnoredLabel {
				clear(dx)
				continue
			}
			mulScalar(dx, dx, share/expSum(dx, x, largest(x)))
			dx[label] -= share
		}
	})), nil
}

type squaredError[T tensor.Float] struct {
	backend.In2[operator.SquaredError, T, T, T]
}

func (k squaredError[T]) Bind(_ operator.SquaredError, n *backend.Node) (backend.Step, error) {
	count := n.In[0].Len()
	sums, spare := backend.NewScratch[float64](n, (count+blockLen-1)/blockLen), backend.NewWorkerScratch[T](n, blockLen)
	return compose.InTurn(overBlocks(count, 0.3, func(f *backend.Frame, worker, lo, hi int) {
		a, b, _ := k.Args(f)
		difference := spare.Of(f, worker)[:hi-lo]
		sub(difference, a[lo:hi], b[lo:hi])
		sums.Of(f)[lo/blockLen] = float64(dot(difference, difference))
	}), func(f *backend.Frame) error {
		backend.Out[T](f, 0)[0] = T(sum(sums.Of(f)) / float64(count))
		return nil
	}), nil
}

func bindSquaredError[T tensor.Float](_ operator.Operator, n *backend.Node) (backend.Step, error) {
	count := n.In[0].Len()
	return overBlocks(count, 0.3, func(f *backend.Frame, _, lo, hi int) {
		for i := range 2 {
			if d := backend.Out[T](f, i); d != nil {
				sub(d[lo:hi], backend.In[T](f, i)[lo:hi], backend.In[T](f, 1-i)[lo:hi])
				mulScalar(d[lo:hi], d[lo:hi], 2*backend.OutGradient[T](f, 0)[0]/T(count))
			}
		}
	}), nil
}
