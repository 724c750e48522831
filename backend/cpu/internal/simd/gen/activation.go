package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// activation emits a simd.Activation of x.
type activation func(k *vec.Kernel, x, alpha, beta vec.Vec) vec.Vec

func withoutParameters(f func(k *vec.Kernel, x vec.Vec) vec.Vec) activation {
	return func(k *vec.Kernel, x, _, _ vec.Vec) vec.Vec { return f(k, x) }
}

func hardSigmoid(k *vec.Kernel, x, alpha, beta vec.Vec) vec.Vec {
	return k.Clamp(k.MulAdd(x, alpha, beta), k.Const(0), k.Const(1))
}

// activations is indexed by the kind of a simd.Activation.
var activations = []activation{
	withoutParameters(func(_ *vec.Kernel, x vec.Vec) vec.Vec { return x }),
	(*vec.Kernel).Clamp,
	func(k *vec.Kernel, x, alpha, _ vec.Vec) vec.Vec {
		return k.Select(k.Less(x, k.Const(0)), k.Mul(x, alpha), x)
	},
	hardSigmoid,
	func(k *vec.Kernel, x, alpha, beta vec.Vec) vec.Vec { return k.Mul(x, hardSigmoid(k, x, alpha, beta)) },
	withoutParameters(sigmoid),
	func(k *vec.Kernel, x, alpha, _ vec.Vec) vec.Vec { return timesSigmoid(k, x, k.Mul(x, alpha)) },
	withoutParameters(tanh),
	withoutParameters(gelu),
	withoutParameters(geluTanh),
	withoutParameters(erf),
	withoutParameters(exp),
	withoutParameters(logarithm),
	withoutParameters((*vec.Kernel).Sqrt),
	binarySiLU,
}

var _ = describe("activation", func(f *vec.File) {
	f.Kernel("activate(kind int, y, x []float32, rows, cols, stride int, alpha, beta float32)", vec.All, func(k *vec.Kernel) {
		kind, y, x := k.Arg("kind"), k.Arg("y"), k.Arg("x")
		rows, cols, stride := k.Arg("rows"), k.Arg("cols"), k.Times(k.Arg("stride"), 4)
		alpha, beta := k.FloatArg("alpha"), k.FloatArg("beta")
		for i, apply := range activations {
			k.If(kind.Is(i), func() {
				k.Repeat(rows, func() {
					k.EachInterleaved(cols, k.Registers()/8, func(s vec.Span) { s.Store(y, apply(k, s.Load(x), alpha, beta)) })
					k.Inc(x, stride)
					k.Inc(y, stride)
				})
				k.Return()
			})
		}
	})
})
