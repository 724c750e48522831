package gpu

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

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
	doElu
	doEqual
	doLess
	doLessOrEqual
	doGreater
	doGreaterOrEqual
	doNot
	doIsNaN
	doIsInf
	firstFunction // each of [functions] follows
)

// functions is the operators of one float that are one expression of it, a, in both dialects.
var functions = []struct {
	op     operator.Operator
	source string
}{
	{operator.Floor{}, "floor(a)"},
	{operator.Ceil{}, "ceil(a)"},
	{operator.Round{}, "rint(a)"},
	{operator.Reciprocal{}, "divide(1.0f, a)"},
	{operator.Sqrt{}, "square_root(a)"},
	{operator.Exp{}, "exp(a)"},
	{operator.Log{}, "log(a)"},
	{operator.Erf{}, "erf(a)"},
	{operator.Softplus{}, "fmax(a, 0.0f) + log1p(exp(-fabs(a)))"},
	{operator.Sin{}, "sin(a)"},
	{operator.Cos{}, "cos(a)"},
	{operator.Tan{}, "tan(a)"},
	{operator.Asin{}, "asin(a)"},
	{operator.Acos{}, "acos(a)"},
	{operator.Atan{}, "atan(a)"},
	{operator.Sinh{}, "sinh(a)"},
	{operator.Cosh{}, "cosh(a)"},
	{operator.Asinh{}, "asinh(a)"},
	{operator.Acosh{}, "acosh(a)"},
	{operator.Atanh{}, "atanh(a)"},
}

// functionCases defines the macro by which floats.cl computes [functions].
func functionCases() string {
	var text strings.Builder
	text.WriteString("FUNCTION_CASES")
	for i, f := range functions {
		fmt.Fprintf(&text, " case %d: return %s;", int(firstFunction)+i, f.source)
	}
	return text.String()
}

func elementwiseKernels(d *device) []backend.Kernel {
	numbers := slices.Concat(floats, integers)
	kernels := slices.Concat(
		mapping(d, operator.Add{}, doAdd, numbers), mapping(d, operator.Sub{}, doSub, numbers),
		mapping(d, operator.Mul{}, doMul, numbers), mapping(d, operator.Div{}, doDiv, numbers),
		mapping(d, operator.Min{}, doMin, numbers), mapping(d, operator.Max{}, doMax, numbers),
		mapping(d, operator.Neg{}, doNeg, numbers), mapping(d, operator.Abs{}, doAbs, numbers), mapping(d, operator.Sign{}, doSign, numbers),
		mapping(d, operator.PRelu{}, doPRelu, floats), mapping(d, operator.Pow{}, doPow, floats),
		define(d, "map", bindMod).forward(numbers...),
		define(d, "map", bindClip).forward(floats...),

		mapping(d, operator.Equal{}, doEqual, slices.Concat(numbers, bools)),
		mapping(d, operator.Less{}, doLess, numbers), mapping(d, operator.LessOrEqual{}, doLessOrEqual, numbers),
		mapping(d, operator.Greater{}, doGreater, numbers), mapping(d, operator.GreaterOrEqual{}, doGreaterOrEqual, numbers),
		mapping(d, operator.And{}, doBitAnd, bools), mapping(d, operator.Or{}, doBitOr, bools),
		mapping(d, operator.Xor{}, doBitXor, bools), mapping(d, operator.Not{}, doNot, bools),
		mapping(d, operator.BitwiseAnd{}, doBitAnd, integers), mapping(d, operator.BitwiseOr{}, doBitOr, integers),
		mapping(d, operator.BitwiseXor{}, doBitXor, integers),
		mapping(d, operator.IsNaN{}, doIsNaN, floats),
		define(d, "map", bindIsInf).forward(floats...),

		define(d, "map", func(op operator.Elu, p *plan) { p.mapInputs(doElu, operator.Activation{Alpha: op.Alpha}) }).forward(floats...),

		defineAll(d, "map", bindActivation,
			operator.Relu{}, operator.Clamp{}, operator.LeakyRelu{}, operator.HardSigmoid{}, operator.HardSwish{},
			operator.Sigmoid{}, operator.Swish{}, operator.Tanh{}, operator.Gelu{},
		).forward(floats...),
		define(d, "map", bindReluGradient).backward(floats...),
	)
	for i, f := range functions {
		kernels = append(kernels, mapping(d, f.op, firstFunction+formula(i), floats)...)
	}
	return kernels
}

func mapping(d *device, op operator.Operator, f formula, dtypes []tensor.DType) []backend.Kernel {
	bind := func(_ operator.Operator, p *plan) { p.mapInputs(f, operator.Activation{}) }
	return defineAll(d, "map", bind, op).forward(dtypes...)
}

func bindActivation(op operator.Operator, p *plan) {
	p.mapInputs(doActivate, op.(operator.Activator).Activation())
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
