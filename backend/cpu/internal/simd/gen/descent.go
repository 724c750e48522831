package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("descent", func(f *vec.File) {
	flush := func(k *vec.Kernel, m vec.Vec) vec.Vec {
		return k.Select(k.Less(k.Abs(m), k.Const(0x1p-120)), k.Zero(), m)
	}

	f.Kernel("adamW(w, m, v, gradient []float32, scale, keep, beta1, gain1, beta2, gain2, rate, epsilon float32)", vec.All, func(k *vec.Kernel) {
		w, m, v, gradient := k.Arg("w"), k.Arg("m"), k.Arg("v"), k.Arg("gradient")
		scale, keep, rate, epsilon := k.FloatArg("scale"), k.FloatArg("keep"), k.FloatArg("rate"), k.FloatArg("epsilon")
		beta1, gain1, beta2, gain2 := k.FloatArg("beta1"), k.FloatArg("gain1"), k.FloatArg("beta2"), k.FloatArg("gain2")
		k.Each(k.Len("w"), 1, func(s vec.Span) {
			g := k.Mul(scale, s.Load(gradient))
			mean := flush(k, k.MulAdd(beta1, s.Load(m), k.Mul(gain1, g)))
			s.Store(m, mean)
			squares := flush(k, k.MulAdd(beta2, s.Load(v), k.Mul(k.Mul(gain2, g), g)))
			s.Store(v, squares)
			s.Store(w, k.Sub(k.Mul(keep, s.Load(w)), k.Mul(rate, k.Div(mean, k.Add(k.Sqrt(squares), epsilon)))))
		})
	})

	f.Kernel("withMomentum(w, m, gradient []float32, scale, decay, momentum, byGradient, byVelocity float32)", vec.All, func(k *vec.Kernel) {
		w, m, gradient := k.Arg("w"), k.Arg("m"), k.Arg("gradient")
		scale, decay, momentum := k.FloatArg("scale"), k.FloatArg("decay"), k.FloatArg("momentum")
		byGradient, byVelocity := k.FloatArg("byGradient"), k.FloatArg("byVelocity")
		k.Each(k.Len("w"), 1, func(s vec.Span) {
			weight := s.Load(w)
			g := k.MulAdd(decay, weight, k.Mul(scale, s.Load(gradient)))
			velocity := flush(k, k.MulAdd(momentum, s.Load(m), g))
			s.Store(m, velocity)
			s.Store(w, k.Sub(weight, k.MulAdd(byVelocity, velocity, k.Mul(byGradient, g))))
		})
	})
})
