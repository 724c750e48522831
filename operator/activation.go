package operator

// ActivationKind names a function of one number.
type ActivationKind uint8

// The kinds of [Activation].
const (
	ActNone        ActivationKind = iota // x
	ActClamp                             // min(max(x, Alpha), Beta); Relu is 0 to +Inf
	ActLeakyRelu                         // x, times Alpha if it is negative
	ActHardSigmoid                       // Alpha*x + Beta, clamped to 0..1
	ActHardSwish                         // x times ActHardSigmoid
	ActSigmoid
	ActSwish // x * sigmoid(Alpha*x)
	ActTanh
	ActGelu
	ActGeluTanh
)

// Activation is a function that a fused operator applies to each element of
// its result. The zero value changes nothing.
type Activation struct {
	Kind        ActivationKind
	Alpha, Beta float32
}

// Activator is an operator of one input that an [Activation] can stand for.
type Activator interface {
	Operator
	Activation() Activation
}

// Operator returns the [Activator] that a stands for, or nil if a changes nothing.
func (a Activation) Operator() Operator {
	switch a.Kind {
	case ActClamp:
		if a == (Relu{}).Activation() {
			return Relu{}
		}
		return Clamp{Min: a.Alpha, Max: a.Beta}
	case ActLeakyRelu:
		return LeakyRelu{Alpha: a.Alpha}
	case ActHardSigmoid:
		return HardSigmoid{Alpha: a.Alpha, Beta: a.Beta}
	case ActHardSwish:
		return HardSwish{Alpha: a.Alpha, Beta: a.Beta}
	case ActSigmoid:
		return Sigmoid{}
	case ActSwish:
		return Swish{Alpha: a.Alpha}
	case ActTanh:
		return Tanh{}
	case ActGelu, ActGeluTanh:
		return Gelu{Tanh: a.Kind == ActGeluTanh}
	}
	return nil
}
