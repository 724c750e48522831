package operator

var _ = inONNX(
	Floor{}, Ceil{}, Round{}, Reciprocal{}, Sqrt{}, Exp{}, Log{}, Erf{}, Sin{}, Cos{},
	Tan{}, Asin{}, Acos{}, Atan{}, Sinh{}, Cosh{}, Asinh{}, Acosh{}, Atanh{},
)

// Floor rounds down.
//
// Input: x. Output: y.
type Floor struct{ unary }

// Ceil rounds up.
//
// Input: x. Output: y.
type Ceil struct{ unary }

// Round rounds to the nearest whole number, ties to even.
//
// Input: x. Output: y.
type Round struct{ unary }

// Reciprocal gives 1/x.
//
// Input: x. Output: y.
type Reciprocal struct{ slopeByY }

// Sqrt gives the square root.
//
// Input: x. Output: y.
type Sqrt struct{ slopeByY }

// Exp gives e**x.
//
// Input: x. Output: y.
type Exp struct{ slopeByY }

// Log gives the natural logarithm.
//
// Input: x. Output: y.
type Log struct{ slopeByX }

// Erf gives the error function.
//
// Input: x. Output: y.
type Erf struct{ slopeByX }

// Sin gives the sine of radians.
//
// Input: x. Output: y.
type Sin struct{ slopeByX }

// Cos gives the cosine of radians.
//
// Input: x. Output: y.
type Cos struct{ slopeByX }

// Tan gives the tangent of radians.
//
// Input: x. Output: y.
type Tan struct{ slopeByY }

// Asin is the inverse of [Sin].
//
// Input: x. Output: y.
type Asin struct{ slopeByX }

// Acos is the inverse of [Cos].
//
// Input: x. Output: y.
type Acos struct{ slopeByX }

// Atan is the inverse of [Tan].
//
// Input: x. Output: y.
type Atan struct{ slopeByX }

// Sinh gives the hyperbolic sine.
//
// Input: x. Output: y.
type Sinh struct{ slopeByX }

// Cosh gives the hyperbolic cosine.
//
// Input: x. Output: y.
type Cosh struct{ slopeByX }

// Asinh is the inverse of [Sinh].
//
// Input: x. Output: y.
type Asinh struct{ slopeByX }

// Acosh is the inverse of [Cosh].
//
// Input: x. Output: y.
type Acosh struct{ slopeByX }

// Atanh is the inverse of [Tanh].
//
// Input: x. Output: y.
type Atanh struct{ slopeByX }
