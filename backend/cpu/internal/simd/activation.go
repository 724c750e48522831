package simd

import (
	"math"

	"github.com/tenon/tenon/operator"
)

// The micro-kernels have more kinds of [Activation] than operators fuse.
const (
	ActErf = operator.ActGeluTanh + 1 + iota
	ActExp
	ActLog
	ActSqrt
	// ActBinarySiLU is x / (1 + 2**(Alpha*x)), within (4+|x|) ULP or 2**-118 where it stands for SiLU, and quicker than that.
	ActBinarySiLU
)

// Activation computes an operator's activation. Each kind keeps NaN. SiLU is within 4 ULP or 2**-118,
// Gelu within 3 ULP or 2**-23, and its approximation by tanh within 4 ULP or 2**-23.
type Activation operator.Activation

// Apply sets y[i] to the activation of x[i].
func (a Activation) Apply(y, x []float32) {
	if a.Kind == operator.ActNone {
		copy(y[:len(x)], x)
		return
	}
	for lo, hi := range spans(len(x)) {
		activate(int(a.Kind), y[lo:hi], x[lo:hi], 1, hi-lo, 0, a.Alpha, a.Beta)
	}
}

// ApplyRows applies the activation in place to rows of cols elements that start stride apart.
func (a Activation) ApplyRows(x []float32, rows, cols, stride int) {
	switch {
	case a.Kind == operator.ActNone || rows <= 0 || cols <= 0:
	case stride == cols:
		a.Apply(x, x[:rows*cols])
	case rows*cols <= maxSpan && stride > 0:
		x = x[:(rows-1)*stride+cols]
		activate(int(a.Kind), x, x, rows, cols, stride, a.Alpha, a.Beta)
	default:
		for r := range rows {
			a.Apply(x[r*stride:], x[r*stride:][:cols])
		}
	}
}

func activateGo(kind int, y, x []float32, rows, cols, stride int, alpha, beta float32) {
	a := Activation{operator.ActivationKind(kind), alpha, beta}
	for r := range rows {
		for i := r * stride; i < r*stride+cols; i++ {
			y[i] = float32(a.At(float64(x[i])))
		}
	}
}

// At returns the activation of x, computed in float64.
func (a Activation) At(x float64) float64 {
	alpha, beta := float64(a.Alpha), float64(a.Beta)
	switch a.Kind {
	case operator.ActClamp:
		return min(max(x, alpha), beta)
	case operator.ActLeakyRelu:
		if x < 0 {
			return alpha * x
		}
	case operator.ActHardSigmoid:
		return min(max(alpha*x+beta, 0), 1)
	case operator.ActHardSwish:
		return x * min(max(alpha*x+beta, 0), 1)
	case operator.ActSigmoid:
		return 1 / (1 + math.Exp(-x))
	case operator.ActSwish:
		return x / (1 + math.Exp(-alpha*x))
	case ActBinarySiLU:
		return x / (1 + math.Exp2(alpha*x))
	case operator.ActTanh:
		return math.Tanh(x)
	case operator.ActGelu:
		return max(x, -math.MaxFloat64) / 2 * math.Erfc(-x/math.Sqrt2) // 0 at -Inf
	case operator.ActGeluTanh:
		return x / (1 + math.Exp(-2*math.Sqrt2/math.SqrtPi*(x+0.044715*x*x*x)))
	case ActErf:
		return math.Erf(x)
	case ActExp:
		return math.Exp(x)
	case ActLog:
		return math.Log(x)
	case ActSqrt:
		return math.Sqrt(x)
	}
	return x
}
