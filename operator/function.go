package operator

// Floor rounds down.
type Floor struct{ unary }

// Ceil rounds up.
type Ceil struct{ unary }

// Round rounds to the nearest whole number, ties to even.
type Round struct{ unary }

// Reciprocal gives 1/x.
type Reciprocal struct{ slopeByY }

// Sqrt gives the square root.
type Sqrt struct{ slopeByY }

// Exp gives e**x.
type Exp struct{ slopeByY }

// Log gives the natural logarithm.
type Log struct{ slopeByX }

// Erf gives the error function.
type Erf struct{ slopeByX }

// Sin gives the sine of radians.
type Sin struct{ slopeByX }

// Cos gives the cosine of radians.
type Cos struct{ slopeByX }

// Tan gives the tangent of radians.
type Tan struct{ slopeByY }

// Asin is the inverse of [Sin].
type Asin struct{ slopeByX }

// Acos is the inverse of [Cos].
type Acos struct{ slopeByX }

// Atan is the inverse of [Tan].
type Atan struct{ slopeByX }

// Sinh gives the hyperbolic sine.
type Sinh struct{ slopeByX }

// Cosh gives the hyperbolic cosine.
type Cosh struct{ slopeByX }

// Asinh is the inverse of [Sinh].
type Asinh struct{ slopeByX }

// Acosh is the inverse of [Cosh].
type Acosh struct{ slopeByX }

// Atanh is the inverse of [Tanh].
type Atanh struct{ slopeByX }
