// Package random holds the CPU's kernels that draw random numbers.
package random

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel {
	return slices.Concat(
		backend.Forward(uniform[float32]{}, uniform[float64]{}),
		backend.Forward(normal[float32]{}, normal[float64]{}),
		backend.Forward(multinomial{}),
		backend.Forward(dropout[float32]{}, dropout[float64]{}),
		floats.Gradient(bindDropoutBackward[float32], bindDropoutBackward[float64]).Backward(operator.Dropout{}),
	)
}

// source is the numbers of one step of one run.
type source struct{ *rand.Rand }

func newSource(seed operator.Seed, f *backend.Frame) source {
	if !seed.Fixed {
		return source{rand.New(rand.NewPCG(f.Seed(), f.Seed()))}
	}
	bits := math.Float32bits(seed.Value)
	if whole := float64(seed.Value); whole >= 0 && whole <= math.MaxUint32 && whole == math.Trunc(whole) {
		bits = uint32(whole)
	}
	return source{rand.New(newTwister(bits))}
}

// fraction returns a number from 0 up to 1.
func (s source) fraction() float64 { return float64(s.Uint64()>>11) / (1 << 53) }

type uniform[T tensor.Float] struct {
	backend.In1[operator.RandomUniform, int64, T]
}

func (uniform[T]) Bind(op operator.RandomUniform, _ *backend.Node) (backend.Step, error) {
	low, high := float64(op.Low), float64(op.High)
	return func(f *backend.Frame) error {
		s, y := newSource(op.Seed, f), backend.Out[T](f, 0)
		pacer := pace.Of(f)
		for i := range y {
			pacer.Spend(5)
			// Rounding may reach the bound, which is left out.
			y[i] = T(low + (high-low)*s.fraction())
			if y[i] == T(high) {
				y[i] = T(low)
			}
		}
		return nil
	}, nil
}

type normal[T tensor.Float] struct {
	backend.In1[operator.RandomNormal, int64, T]
}

func (normal[T]) Bind(op operator.RandomNormal, _ *backend.Node) (backend.Step, error) {
	return func(f *backend.Frame) error {
		s, y := newSource(op.Seed, f), backend.Out[T](f, 0)
		pacer := pace.Of(f)
		for i := range y {
			pacer.Spend(10)
			y[i] = T(float64(op.Mean) + float64(op.Scale)*s.NormFloat64())
		}
		return nil
	}, nil
}

type multinomial struct {
	backend.In1[operator.Multinomial, float64, int64]
}

var errNoClass = errors.New("a row holds NaN, +Inf or only -Inf, want logarithms of weights")

func (k multinomial) Bind(op operator.Multinomial, n *backend.Node) (backend.Step, error) {
	rows, classes, _ := n.In[0].Around(1)
	room := backend.NewScratch[float64](n, classes)
	return func(f *backend.Frame) error {
		x, y := k.Args(f)
		s, upTo := newSource(op.Seed, f), room.Of(f)
		pacer := pace.Of(f)
		for r := range rows {
			row := x[r*classes:][:classes]
			peak, total := slices.Max(row), 0.0
			for i, v := range row {
				pacer.Spend(10)
				total += math.Exp(v - peak)
				upTo[i] = total
			}
			if math.IsNaN(total) {
				return errNoClass
			}
			for i := range op.Samples {
				pacer.Spend(100)
				drawn := s.fraction() * total
				y[r*op.Samples+i] = int64(sort.Search(classes-1, func(class int) bool { return upTo[class] > drawn }))
			}
		}
		return nil
	}, nil
}
