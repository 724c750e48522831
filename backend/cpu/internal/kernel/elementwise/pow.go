package elementwise

import (
	"errors"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func powKernels() []backend.Kernel {
	return backend.Forward(
		realPow[float32, float32]{}, realPow[float64, float64]{}, realPow[int64, float64]{},
		realPow[float64, int64]{}, realPow[float64, uint64]{},
		integerPow[int64]{}, integerPow[uint64]{},
	)
}

type realPow[T, U tensor.Number] struct {
	backend.In2[operator.Pow, T, U, T]
}

func (realPow[T, U]) Bind(_ operator.Pow, n *backend.Node) (backend.Step, error) {
	if n.Out[0].DType == tensor.Float32 {
		return zipRows(n, 4*costFunction, simd.Pow)
	}
	return zipRows(n, 3*costLibrary, func(y, base []T, exponent []U) {
		for i := range y {
			y[i] = T(power(float64(base[i]), float64(exponent[i])))
		}
	})
}

// power is [math.Pow], which takes the fraction of an exponent by logarithms, after any square roots that are exact.
func power(base, exponent float64) float64 {
	for exponent != math.Trunc(exponent) && base > 0 && base != 1 {
		root := math.Sqrt(base)
		if math.FMA(root, root, -base) != 0 {
			break
		}
		base, exponent = root, 2*exponent
	}
	return math.Pow(base, exponent)
}

type integerPow[U tensor.Integer] struct {
	backend.In2[operator.Pow, int64, U, int64]
}

var errZeroBase = errors.New("0 is raised to a negative power, which no integer can hold")

func (k integerPow[U]) Bind(_ operator.Pow, n *backend.Node) (backend.Step, error) {
	walk := walkOf(n)
	return func(f *backend.Frame) error {
		bases, exponents, y := k.Args(f)
		c := walk.Over(0, walk.Blocks())
		for c.Next() {
			for i := range c.End - c.Start {
				base, exponent := bases[c.Index(0, i)], exponents[c.Index(1, i)]
				switch {
				case exponent >= 0:
					y[c.Start+i] = wholePower(base, uint64(exponent))
				case base == 0:
					return errZeroBase
				default:
					y[c.Start+i] = wholePower(1/base, -uint64(exponent))
				}
			}
		}
		return nil
	}, nil
}

func wholePower(base int64, exponent uint64) int64 {
	power := int64(1)
	for ; exponent > 0; exponent >>= 1 {
		if exponent&1 != 0 {
			power *= base
		}
		base *= base
	}
	return power
}
