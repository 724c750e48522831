package simd

import "github.com/tenon/tenon/operator"

// Exp sets y[i] to e**x[i], within 2 ULP. It gives 0 below -104 and +Inf above 88.73.
func Exp(y, x []float32) { Activation{Kind: ActExp}.Apply(y, x) }

// Log sets y[i] to the natural logarithm of x[i], within 2 ULP. It gives -Inf at 0 and NaN below.
func Log(y, x []float32) { Activation{Kind: ActLog}.Apply(y, x) }

// Sqrt sets y[i] to the square root of x[i], correctly rounded.
func Sqrt(y, x []float32) { Activation{Kind: ActSqrt}.Apply(y, x) }

// Tanh sets y[i] to the hyperbolic tangent of x[i], within 4 ULP.
func Tanh(y, x []float32) { Activation{Kind: operator.ActTanh}.Apply(y, x) }

// Sigmoid sets y[i] to 1/(1+e**-x[i]), within 4 ULP or 2**-125.
func Sigmoid(y, x []float32) { Activation{Kind: operator.ActSigmoid}.Apply(y, x) }

// Erf sets y[i] to the error function of x[i], within 3 ULP.
func Erf(y, x []float32) { Activation{Kind: ActErf}.Apply(y, x) }

// Clamp sets y[i] to min(max(x[i], lo), hi).
func Clamp(y, x []float32, lo, hi float32) { Activation{operator.ActClamp, lo, hi}.Apply(y, x) }

// LeakyRelu sets y[i] to x[i], times alpha if it is negative.
func LeakyRelu(y, x []float32, alpha float32) {
	Activation{operator.ActLeakyRelu, alpha, 0}.Apply(y, x)
}

// HardSigmoid sets y[i] to alpha*x[i] + beta, clamped to 0..1.
func HardSigmoid(y, x []float32, alpha, beta float32) {
	Activation{operator.ActHardSigmoid, alpha, beta}.Apply(y, x)
}
