package builtin

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
)

func activationImporters() []onnx.Importer {
	return []onnx.Importer{
		decomposed("", "HardSwish", 1, func(f formula, _ *graph.Value) *graph.Value {
			return f.Apply(operator.HardSwish{Alpha: 1.0 / 6, Beta: 0.5}, f.In...)
		}),
		decomposed("", "SwiGLU", 2, decomposeSwiGLU),
		decomposed("", "PRelu", 2, decomposePRelu),
		decomposed("", "Selu", 1, decomposeSelu),
		decomposed("", "Celu", 1, func(f formula, x *graph.Value) *graph.Value {
			return f.celu(f.Float("alpha", 1), x)
		}),
		decomposed("", "ThresholdedRelu", 1, func(f formula, x *graph.Value) *graph.Value {
			return f.thresholded(f.Float("alpha", 1), x)
		}),
		decomposed("", "Softsign", 1, decomposeSoftsign),
		decomposed("", "Mish", 1, func(f formula, x *graph.Value) *graph.Value {
			return f.mul(x, f.Apply(operator.Tanh{}, f.Apply(operator.Softplus{}, x)))
		}),
		decomposed("", "Shrink", 1, func(f formula, x *graph.Value) *graph.Value { return f.inFloats(x, decomposeShrink) }),
		onnx.Direct[operator.Gelu](domainMicrosoft, "Gelu"),
		decomposed(domainMicrosoft, "BiasGelu", 2, afterBias(operator.Gelu{})),
		decomposed(domainMicrosoft, "FastGelu", 1, afterBias(operator.Gelu{Tanh: true})),
		decomposed(domainMicrosoft, "QuickGelu", 1, func(f formula, _ *graph.Value) *graph.Value {
			return f.Apply(operator.Swish{Alpha: f.Float("alpha", 1.702)}, f.In...)
		}),
	}
}

func afterBias(op operator.Operator) func(formula, *graph.Value) *graph.Value {
	return func(f formula, x *graph.Value) *graph.Value {
		if bias := f.Input(1); bias != nil {
			x = f.add(x, bias)
		}
		return f.Apply(op, x)
	}
}

func decomposeSwiGLU(f formula, gate *graph.Value) *graph.Value {
	value := f.In[1]
	if gate.Ranked() && value.Ranked() && !operator.MayEqual(gate.Shape, value.Shape) {
		f.Failf("the inputs are %v and %v, want the same dims", gate.Info, value.Info)
	}
	return f.mul(f.Apply(operator.Swish{Alpha: f.Float("alpha", 1)}, gate), value)
}

func decomposePRelu(f formula, x *graph.Value) *graph.Value {
	slope := f.In[1]
	// Before opset 7, a vector of slopes has one for each channel.
	if f.Opset < 7 && slope.Rank() <= 1 && slope.Len() != 1 && f.ranked(x, slope) && x.Rank() > 2 && !operator.Differ(slope.Shape[0], x.Shape[1]) {
		slope = f.withTrailingAxes(slope, x.Rank()-2)
	}
	return f.Apply(operator.PRelu{}, x, slope)
}

func (f formula) celu(alpha float32, x *graph.Value) *graph.Value {
	return f.times(alpha, f.Apply(operator.Elu{Alpha: 1}, f.div(x, f.number(alpha))))
}

func (f formula) thresholded(alpha float32, x *graph.Value) *graph.Value {
	return f.where(f.less(f.number(alpha), x), x, f.number(0))
}

func decomposeSoftsign(f formula, x *graph.Value) *graph.Value {
	return f.div(x, f.add(f.Apply(operator.Abs{}, x), f.number(1)))
}

const seluAlpha, seluGamma = 1.67326319217681884765625, 1.05070102214813232421875

func decomposeSelu(f formula, x *graph.Value) *graph.Value {
	var alpha, gamma float32 = seluAlpha, seluGamma
	if f.Opset < 6 {
		alpha, gamma = 1.6732, 1.0507
	}
	return f.times(f.Float("gamma", gamma), f.Apply(operator.Elu{Alpha: f.Float("alpha", alpha)}, x))
}

func decomposeShrink(f formula, x *graph.Value) *graph.Value {
	bias, threshold := f.number(f.Float("bias", 0)), f.Float("lambd", 0.5)
	upper := f.where(f.less(f.number(threshold), x), f.sub(x, bias), f.number(0))
	return f.where(f.less(x, f.number(-threshold)), f.add(x, bias), upper)
}
