package gpu

import (
	"errors"
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// formula names what an element-wise kernel computes. The order is that of formula.h.
type formula uint8

const (
	doActivate formula = iota
	doAdd
	doSub
	doMul
	doDiv
	doMin
	doMax
	doWherePositive
	doPRelu
	doMod
	doFmod
	doPow
	doNeg
	doAbs
	doSign
	doBitAnd
	doBitOr
	doBitXor
	doFloor
	doCeil
	doRound
	doReciprocal
	doSqrt
	doExp
	doLog
	doErf
	doElu
	doSoftplus
	doSin
	doCos
	doTan
	doAsin
	doAcos
	doAtan
	doSinh
	doCosh
	doAsinh
	doAcosh
	doAtanh
	doEqual
	doLess
	doLessOrEqual
	doGreater
	doGreaterOrEqual
	doNot
	doIsNaN
	doIsInf
)

func elementwiseKernels(d *device) []backend.Kernel {
	numbers := slices.Concat(floats, integers)
	return slices.Concat(
		mapping[operator.Add](d, doAdd, numbers), mapping[operator.Sub](d, doSub, numbers),
		mapping[operator.Mul](d, doMul, numbers), mapping[operator.Div](d, doDiv, numbers),
		mapping[operator.Min](d, doMin, numbers), mapping[operator.Max](d, doMax, numbers),
		mapping[operator.Neg](d, doNeg, numbers), mapping[operator.Abs](d, doAbs, numbers), mapping[operator.Sign](d, doSign, numbers),
		mapping[operator.PRelu](d, doPRelu, floats), mapping[operator.Pow](d, doPow, floats),
		define(d, "map", bindMod).forward(numbers...),
		define(d, "map", bindClip).forward(floats...),

		mapping[operator.Equal](d, doEqual, slices.Concat(numbers, bools)),
		mapping[operator.Less](d, doLess, numbers), mapping[operator.LessOrEqual](d, doLessOrEqual, numbers),
		mapping[operator.Greater](d, doGreater, numbers), mapping[operator.GreaterOrEqual](d, doGreaterOrEqual, numbers),
		mapping[operator.And](d, doBitAnd, bools), mapping[operator.Or](d, doBitOr, bools),
		mapping[operator.Xor](d, doBitXor, bools), mapping[operator.Not](d, doNot, bools),
		mapping[operator.BitwiseAnd](d, doBitAnd, integers), mapping[operator.BitwiseOr](d, doBitOr, integers),
		mapping[operator.BitwiseXor](d, doBitXor, integers),
		mapping[operator.IsNaN](d, doIsNaN, floats),
		define(d, "map", bindIsInf).forward(floats...),

		mapping[operator.Floor](d, doFloor, floats), mapping[operator.Ceil](d, doCeil, floats), mapping[operator.Round](d, doRound, floats),
		mapping[operator.Reciprocal](d, doReciprocal, floats), mapping[operator.Sqrt](d, doSqrt, floats),
		mapping[operator.Exp](d, doExp, floats), mapping[operator.Log](d, doLog, floats), mapping[operator.Erf](d, doErf, floats),
		mapping[operator.Sin](d, doSin, floats), mapping[operator.Cos](d, doCos, floats), mapping[operator.Tan](d, doTan, floats),
		mapping[operator.Asin](d, doAsin, floats), mapping[operator.Acos](d, doAcos, floats), mapping[operator.Atan](d, doAtan, floats),
		mapping[operator.Sinh](d, doSinh, floats), mapping[operator.Cosh](d, doCosh, floats),
		mapping[operator.Asinh](d, doAsinh, floats), mapping[operator.Acosh](d, doAcosh, floats), mapping[operator.Atanh](d, doAtanh, floats),
		mapping[operator.Softplus](d, doSoftplus, floats),
		define(d, "map", func(op operator.Elu, p *plan) { p.mapInputs(doElu, operator.Activation{Alpha: op.Alpha}) }).forward(floats...),

		activating[operator.Relu](d), activating[operator.Clamp](d), activating[operator.LeakyRelu](d),
		activating[operator.HardSigmoid](d), activating[operator.HardSwish](d), activating[operator.Sigmoid](d),
		activating[operator.Swish](d), activating[operator.Tanh](d), activating[operator.Gelu](d),
		define(d, "map", bindReluGradient).backward(floats...),
	)
}

func mapping[Op operator.Operator](d *device, f formula, dtypes []tensor.DType) []backend.Kernel {
	return define(d, "map", func(_ Op, p *plan) { p.mapInputs(f, operator.Activation{}) }).forward(dtypes...)
}

func activating[Op operator.Activator](d *device) []backend.Kernel {
	return define(d, "map", func(op Op, p *plan) { p.mapInputs(doActivate, op.Activation()) }).forward(floats...)
}

// operand is a tensor in a run.
type operand struct {
	operator.Info
	span span
}

func (p *plan) input(i int) operand {
	if i >= len(p.In) {
		return operand{span: absent}
	}
	return operand{p.In[i], in(i)}
}

// mapInputs applies a formula to the node's one or two inputs.
func (p *plan) mapInputs(f formula, numbers operator.Activation) {
	for i, v := range p.In {
		if v.DType == p.Out[0].DType && v.Len() == p.Out[0].Len() {
			p.InPlace(0, i)
		}
	}
	if p.In[0].DType.IsFloat() {
		p.mapFloats(f, numbers, p.input(0), p.input(1))
	} else {
		p.mapIntegers(f)
	}
}

type floatMap struct {
	runs                      runs
	formula                   formula
	activation                operator.Activation
	narrowA, narrowB, narrowY bool
}

// mapFloats writes the node's first output.
func (p *plan) mapFloats(f formula, numbers operator.Activation, a, b operand) {
	dims := p.Out[0].Dims()
	r := p.runs(broadcast(dims, a.Dims(), b.Dims(), dims), 4)
	params := floatMap{r, f, numbers, narrow(a.Info), narrow(b.Info), narrow(p.Out[0])}
	p.launchItems(floatsProgram, "map_floats", r.count, params, spans{a.span, b.span}, spans{out(0)})
}

type integerMap struct {
	walk     walk
	count    int
	formula  formula
	from, to int
}

var errZeroDivisor = errors.New("the divisor holds 0, want integers that can be divided by")

func (p *plan) mapIntegers(f formula) {
	a, b, y, fault := p.input(0), p.input(1), p.Out[0], span(absent)
	if f == doDiv || f == doMod || f == doFmod {
		fault = p.fault(func(int64) error { return errZeroDivisor })
	}
	params := integerMap{p.walk(broadcast(y.Dims(), a.Dims(), b.Dims(), y.Dims())), y.Len(), f, storageOf(a.DType), storageOf(y.DType)}
	p.launchItems(integersProgram, "map_integers", y.Len(), params, spans{a.span, b.span}, spans{out(0), fault})
}

func bindMod(op operator.Mod, p *plan) {
	f := doMod
	if op.Truncate {
		f = doFmod
	}
	p.mapInputs(f, operator.Activation{})
}

// The kernel looks for two numbers, and nothing equals NaN.
func bindIsInf(op operator.IsInf, p *plan) {
	sought := operator.Activation{Alpha: float32(math.NaN()), Beta: float32(math.NaN())}
	if op.Negative {
		sought.Alpha = float32(math.Inf(-1))
	}
	if op.Positive {
		sought.Beta = float32(math.Inf(1))
	}
	p.mapInputs(doIsInf, sought)
}

func bindClip(_ operator.Clip, p *plan) {
	x := p.input(0)
	for i, f := range []formula{doMax, doMin} {
		if bound := p.input(1 + i); bound.Present() {
			bound.Info = operator.Tensor(bound.DType)
			p.mapFloats(f, operator.Activation{}, x, bound)
			x.span = out(0)
		}
	}
	if len(p.launches) == 0 {
		p.View(0, 0, 0)
	}
}

func bindReluGradient(_ operator.Relu, p *plan) {
	p.InPlace(0, p.OutGradient(0))
	p.mapFloats(doWherePositive, operator.Activation{}, p.input(p.OutGradient(0)), p.input(p.Result(0)))
}
