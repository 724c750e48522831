package recurrent

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

func multiply[T simd.Float](y, a, b []T) {
	if floats.IsSingle[T]() {
		simd.Mul(floats.Singles(y), floats.Singles(a), floats.Singles(b))
		return
	}
	for i := range y {
		y[i] = a[i] * b[i]
	}
}

func addProduct[T simd.Float](y, a, b []T) {
	if floats.IsSingle[T]() {
		simd.MulAdd(floats.Singles(y), floats.Singles(a), floats.Singles(b), floats.Singles(y))
		return
	}
	for i := range y {
		y[i] += a[i] * b[i]
	}
}

func complement[T simd.Float](y, x []T) {
	if floats.IsSingle[T]() {
		simd.ScalarSub(floats.Singles(y), 1, floats.Singles(x))
		return
	}
	for i := range y {
		y[i] = 1 - x[i]
	}
}

func clamp[T simd.Float](x []T, bound float32) {
	if floats.IsSingle[T]() {
		simd.Clamp(floats.Singles(x), floats.Singles(x), -bound, bound)
		return
	}
	for i, v := range x {
		x[i] = min(max(v, T(-bound)), T(bound))
	}
}

func apply[T simd.Float](f operator.GateFunction, y, x []T) {
	switch {
	case floats.IsSingle[T]() && f.Kind == operator.GateSigmoid:
		simd.Sigmoid(floats.Singles(y), floats.Singles(x))
	case floats.IsSingle[T]() && f.Kind == operator.GateTanh:
		simd.Tanh(floats.Singles(y), floats.Singles(x))
	case floats.IsSingle[T]() && f.Kind == operator.GateHardSigmoid:
		simd.HardSigmoid(floats.Singles(y), floats.Singles(x), f.Alpha, f.Beta)
	case floats.IsSingle[T]() && f.Kind == operator.GateRelu:
		simd.MaxScalar(floats.Singles(y), floats.Singles(x), 0)
	default:
		for i, v := range x {
			y[i] = T(evaluate(f, float64(v)))
		}
	}
}

func evaluate(f operator.GateFunction, x float64) float64 {
	alpha, beta := float64(f.Alpha), float64(f.Beta)
	switch f.Kind {
	case operator.GateSigmoid:
		return 1 / (1 + math.Exp(-x))
	case operator.GateTanh:
		return math.Tanh(x)
	case operator.GateRelu:
		return max(x, 0)
	case operator.GateAffine:
		return alpha*x + beta
	case operator.GateLeakyRelu:
		return max(x, 0) + alpha*min(x, 0)
	case operator.GateThresholdedRelu:
		if x <= alpha {
			return 0
		}
		return x
	case operator.GateScaledTanh:
		return alpha * math.Tanh(beta*x)
	case operator.GateHardSigmoid:
		return min(max(alpha*x+beta, 0), 1)
	case operator.GateElu:
		return max(x, 0) + alpha*math.Expm1(min(x, 0))
	case operator.GateSoftsign:
		return x / (1 + math.Abs(x))
	}
	return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) // softplus
}

// roundToBytes sets y to x as DynamicQuantizeLinear and DequantizeLinear would leave it.
func roundToBytes[T simd.Float](y, x []T) {
	var lo, hi T
	for _, v := range x {
		lo, hi = min(lo, v), max(hi, v)
	}
	scale := (hi - lo) / math.MaxUint8
	if scale == 0 {
		scale = 1
	}
	zero := math.RoundToEven(float64(-lo / scale))
	for i, v := range x {
		y[i] = scale * T(min(max(math.RoundToEven(float64(v/scale)), -zero), math.MaxUint8-zero))
	}
}
