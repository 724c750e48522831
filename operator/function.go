package operator

// Floor rounds down.
type Floor struct{ unary }

// Ceil rounds up.
type Ceil struct{ unary }

// Round rounds to the nearest whole number, ties to even.
type Round struct{ unary }

// Reciprocal gives 1/x.
type Reciprocal struct{ unary }

// Sqrt gives the square root.
type Sqrt struct{ unary }

// Exp gives e**x.
type Exp struct{ unary }

// Log gives the natural logarithm.
type Log struct{ unary }

// Erf gives the error function.
type Erf struct{ unary }

// Sin gives the sine of radians.
type Sin struct{ unary }

// Cos gives the cosine of radians.
type Cos struct{ unary }

// Tan gives the tangent of radians.
type Tan struct{ unary }

// Asin is the inverse of [Sin].
type Asin struct{ unary }

// Acos is the inverse of [Cos].
type Acos struct{ unary }

// Atan is the inverse of [Tan].
type Atan struct{ unary }

// Sinh gives the hyperbolic sine.
type Sinh struct{ unary }

// Cosh gives the hyperbolic cosine.
type Cosh struct{ unary }

// Asinh is the inverse of [Sinh].
type Asinh struct{ unary }

// Acosh is the inverse of [Cosh].
type Acosh struct{ unary }

// Atanh is the inverse of [Tanh].
type Atanh struct{ unary }
