package recurrent

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// complement sets y to 1 - x.
func complement[T simd.Float](y, x []T) { floats.ScaleShift(y, x, -1, 1) }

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
	case f.Kind == operator.GateSigmoid:
		floats.Sigmoid(y, x)
	case f.Kind == operator.GateTanh:
		floats.Tanh(y, x)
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

// evaluate serves all functions but the sigmoid and tanh.
func evaluate(f operator.GateFunction, x float64) float64 {
	alpha, beta := float64(f.Alpha), float64(f.Beta)
	switch f.Kind {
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
