package differential

import (
	"math"

	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/tensor"
)

var arithmetic = []family{
	{name: "Unary", opsets: since(22), draw: func(g *graph) {
		x := g.Feed(g.Between(f32, -pick(g, 1, 4, 30.0), pick(g, 1, 4, 30.0), mayBeEmpty(g, g.Dims(0, 3))...))
		for _, op := range []string{
			"Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Erf", "Exp", "Floor", "HardSwish", "Log", "Mish",
			"Neg", "Reciprocal", "Relu", "Round", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Tan", "Tanh",
		} {
			g.Out(g.Call(op, x))
		}
	}},
	{name: "NotFinite", opsets: since(20), draw: func(g *graph) {
		values := floats(g, g.Int(1, 40), -2, 2)
		for range 4 {
			values[g.Int(0, len(values)-1)] = float32(pick(g, math.NaN(), math.Inf(1), math.Inf(-1), 0))
		}
		x := g.Feed(tensor.Vector(values...))
		g.Out(g.Op("IsInf", some(g, attrs{"detect_negative": g.Flip(), "detect_positive": g.Flip()}), x))
		for _, op := range []string{"IsNaN", "Abs", "Exp", "Log", "Sqrt", "Tanh", "Sigmoid", "Erf", "Floor", "Reciprocal"} {
			g.Out(g.Call(op, x))
		}
		for _, op := range []string{"Min", "Max", "Less", "GreaterOrEqual", "Equal", "Div", "Mul"} {
			g.Out(g.Commute(op, x, either(g, pick(g, 1, len(values)))))
		}
	}},
	{name: "Activations", opsets: since(12), draw: func(g *graph) {
		dims := g.Dims(1, 4)
		x, number := feed(g, f32, dims...), func() float64 { return g.Float(0.1, 2) }
		for _, op := range []string{"Elu", "Celu", "LeakyRelu", "ThresholdedRelu"} {
			g.Out(g.Op(op, some(g, attrs{"alpha": number()}), x))
		}
		g.Out(g.Op("Selu", some(g, attrs{"alpha": number(), "gamma": number()}), x))
		g.Out(g.Op("HardSigmoid", some(g, attrs{"alpha": number(), "beta": number()}), x))
		g.Out(g.Op("Shrink", some(g, attrs{"bias": number(), "lambd": number()}), x))
		g.Out(g.Call("PRelu", x, either(g, g.Broadcastable(dims)...)))
		if g.Opset >= 20 {
			g.Out(g.Op("Gelu", some(g, attrs{"approximate": pick(g, "none", "tanh")}), x))
		}
	}},
	{name: "Clip", opsets: since(7), draw: func(g *graph) {
		if g.Opset < 12 {
			a, x := some(g, attrs{"min": g.Float(-1, 0), "max": g.Float(0, 1)}), feed(g, f32, g.Dims(0, 3)...)
			if g.Opset == 11 {
				a = nil
			}
			g.Out(g.Op("Clip", a, x))
			return
		}
		dtype := anyNumber(g)
		g.Out(g.Call("Clip", feed(g, dtype, g.Dims(0, 3)...), perhaps(g, g.Either(g.Random(dtype))), perhaps(g, g.Either(g.Random(dtype)))))
	}},
	{name: "Binary", opsets: since(16), draw: func(g *graph) {
		dtype, dims := pick(g, f32, f32, f64, i32, i64, u8, i8), mayBeEmpty(g, g.Dims(0, 5))
		a, b := feed(g, dtype, g.Broadcastable(dims)...), feed(g, dtype, g.Broadcastable(dims)...)
		for _, op := range []string{"Add", "Sub", "Mul", "Min", "Max", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"} {
			g.Out(g.Call(op, a, b))
		}
		if dtype != i8 {
			g.Out(g.Call("Where", feed(g, tensor.Bool, g.Broadcastable(dims)...), a, b))
		}
	}},
	{name: "Division", opsets: since(13), draw: func(g *graph) {
		dtype, dims := anyNumber(g), g.Dims(0, 4)
		a, b := feed(g, dtype, dims...), g.Either(g.Between(dtype, 1, 5, g.Broadcastable(dims)...))
		b = g.Call(pick(g, "Identity", "Neg"), b)
		g.Out(g.Call("Div", a, b), g.Op("Mod", attrs{"fmod": dtype.IsFloat() || g.Flip()}, a, b))
	}},
	{name: "Pow", opsets: since(12), draw: func(g *graph) {
		dims := g.Dims(0, 3)
		g.Out(g.Call("Pow", feed(g, anyNumber(g), dims...), g.Either(g.Between(pick(g, i32, i64), 0, 4, g.Broadcastable(dims)...))))
		g.Out(g.Call("Pow", feed(g, f32, dims...), pick(g, either(g, g.Broadcastable(dims)...), g.Number(pick(g, -2, -1, -0.5, 0, 0.5, 1, 2, 3, 4)))))
	}},
	{name: "Variadic", opsets: since(8), draw: func(g *graph) {
		dims, inputs := g.Dims(0, 4), []string{}
		for range g.Int(1, 4) {
			inputs = append(inputs, feed(g, f32, g.Broadcastable(dims)...))
		}
		g.Out(g.Call("Sum", inputs...), g.Call("Mean", inputs...), g.Call("Min", inputs...), g.Call("Max", inputs...))
	}},
	{name: "Bits", opsets: since(18), draw: func(g *graph) {
		dims, dtype := g.Dims(1, 4), pick(g, u8, i8, i32, i64)
		p, q := feed(g, tensor.Bool, dims...), feed(g, tensor.Bool, g.Broadcastable(dims)...)
		a, b := feed(g, dtype, dims...), feed(g, dtype, g.Broadcastable(dims)...)
		for _, op := range []string{"And", "Or", "Xor"} {
			g.Out(g.Commute(op, p, q), g.Commute("Bitwise"+op, a, b))
		}
		shift := g.Either(g.Between(u8, 0, 7, dims...))
		g.Out(g.Call("Not", p), g.Call("BitwiseNot", a), g.Op("BitShift", attrs{"direction": pick(g, "LEFT", "RIGHT")}, feed(g, u8, dims...), shift))
	}},
	{name: "Cast", opsets: since(21), tolerance: valuediff.Exactly, draw: func(g *graph) {
		// A float outside an integer's range has no defined result, so the values fit them all.
		dtypes := []tensor.DType{f32, f64, tensor.Float16, tensor.BFloat16, i8, u8, tensor.Int16, tensor.Uint16, i32, tensor.Uint32, i64, tensor.Uint64, tensor.Bool}
		x := g.Feed(g.Between(f32, 0, pick(g, 2, 120.0), g.Dims(1, 3)...))
		narrow := pick(g, tensor.Float8E4M3FN, tensor.Float8E4M3FNUZ, tensor.Float8E5M2, tensor.Float8E5M2FNUZ)
		g.Out(g.Op("Cast", attrs{"to": f32}, g.Op("Cast", attrs{"to": narrow}, g.Call("Mul", x, g.Number(pick(g, -0.01, 1, -1000))))))
		for _, to := range []tensor.DType{pick(g, dtypes...), pick(g, dtypes...), f64} {
			x = g.Call("Flatten", g.Op("Cast", attrs{"to": to}, x)) // ONNX Runtime drops the first of two casts in a row
		}
		g.Out(x)
	}},
	{name: "Reduce", opsets: since(7), draw: func(g *graph) {
		op := "Reduce" + pick(g, "Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")
		dims, dtype, a := g.Dims(1, 5), anyFloat(g), some(g, attrs{"keepdims": g.Flip()})
		if op == "ReduceSum" || op == "ReduceMax" || op == "ReduceMin" || op == "ReduceL1" {
			dtype = anyNumber(g)
		}
		x, changed := g.Random(dtype, dims...), 18
		switch op {
		case "ReduceLogSum", "ReduceProd":
			x = g.Between(dtype, 0.8, 1.2, dims...)
		case "ReduceSum":
			changed = 13
		}
		inputs := []string{g.Feed(x)}
		if !g.OneIn(5) {
			inputs = attrOrInput(g, changed, a, "axes", someAxes(g, len(dims)), inputs...)
		}
		from(g, changed, a, "noop_with_empty_axes", g.OneIn(3))
		g.Out(g.Op(op, a, inputs...))
	}},
	{name: "ArgMax", opsets: since(7), draw: func(g *graph) {
		dims := g.Dims(1, 4)
		a := some(g, attrs{"axis": anyAxis(g, len(dims)), "keepdims": g.Flip()})
		from(g, 12, a, "select_last_index", g.Flip())
		x := g.Op("Cast", attrs{"to": pick(g, f32, i32)}, feed(g, i32, dims...))
		g.Out(g.Op("ArgMax", a, x), g.Op("ArgMin", a, x))
	}},
	{name: "Softmax", opsets: since(7), draw: func(g *graph) {
		dims := g.Dims(2, 4)
		a, x := some(g, attrs{"axis": anyAxis(g, len(dims))}), g.Feed(g.Between(f32, -pick(g, 2, 200.0), pick(g, 2, 200.0), dims...))
		g.Out(g.Op("Softmax", a, x), g.Op("LogSoftmax", a, x), g.Op("Hardmax", a, x))
	}},
	{name: "CumSum", opsets: since(11), draw: func(g *graph) {
		dims := g.Dims(1, 4)
		axis := g.Either(tensor.Scalar(int32(anyAxis(g, len(dims)))))
		g.Out(g.Op("CumSum", some(g, attrs{"exclusive": g.Flip(), "reverse": g.Flip()}), feed(g, anyNumber(g), dims...), axis))
	}},
	{name: "TopK", opsets: since(11), draw: func(g *graph) {
		dims := g.Dims(1, 4)
		axis := anyAxis(g, len(dims))
		g.Out(g.OpN(2, "TopK", attrs{"axis": axis, "largest": g.Flip()}, feed(g, anyNumber(g), dims...), list(g, g.Int(1, at(dims, axis))))...)
	}},
	{name: "Loss", opsets: since(13), draw: func(g *graph) {
		dims := g.Dims(2, 4)
		labels := g.Feed(g.Between(i64, 0, float64(dims[1]-1), append(dims[:1:1], dims[2:]...)...))
		a := some(g, attrs{"reduction": pick(g, "none", "sum", "mean"), "ignore_index": g.Int(0, 4)})
		inputs := []string{feed(g, f32, dims...), labels, g.Either(g.Between(f32, 0.5, 2, dims[1]))}[:g.Int(2, 3)]
		g.Out(g.Op(pick(g, "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"), a, inputs...))
	}},
	{name: "DFT", opsets: since(17), draw: func(g *graph) {
		dims := append(g.Ints(g.Int(2, 3), 1, 12), g.Int(1, 2))
		a, axis := attrs{"inverse": g.OneIn(3)}, g.Int(1, len(dims)-2)
		a["onesided"] = a["inverse"] == false && at(dims, -1) == 1 && g.Flip()
		inputs := []string{feed(g, f32, dims...), perhaps(g, g.Either(tensor.Scalar(int64(g.Int(1, 16)))))}
		if g.Opset >= 20 {
			inputs = append(inputs, g.Constant(tensor.Scalar(int64(axis))))
		} else {
			a["axis"] = axis
		}
		g.Out(g.Op("DFT", a, inputs...))
	}},
	{name: "STFT", opsets: since(17), draw: func(g *graph) {
		scalar := func(n int) string { return g.Constant(tensor.Scalar(int64(n))) }
		frame := g.Int(2, 24)
		window := g.Op(pick(g, "HannWindow", "HammingWindow", "BlackmanWindow"), some(g, attrs{"periodic": g.Flip()}), scalar(frame))
		signal := feed(g, f32, g.Int(1, 2), frame+g.Int(0, 40), 1)
		g.Out(window, g.Op("STFT", attrs{"onesided": g.Flip()}, signal, scalar(g.Int(1, 9)), perhaps(g, window), scalar(frame)))
	}},
}
