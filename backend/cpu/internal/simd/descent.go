package simd

import "math"

// A moment whose gradient stays 0 decays into the subnormals, where arithmetic is a hundred times slower.
// Below this size it is set to 0.
const leastMoment = 0x1p-120

func flushMoment[T Float](m T) T {
	if max(m, -m) < leastMoment {
		return 0
	}
	return m
}

// AdamStep holds the factors of [AdamW].
type AdamStep[T Float] struct{ Scale, Keep, Beta1, Gain1, Beta2, Gain2, Rate, Epsilon T }

// AdamW takes g = Scale*gradient[i], sets m[i] to Beta1*m[i] + Gain1*g and v[i] to Beta2*v[i] + Gain2*g²,
// and then w[i] to Keep*w[i] - Rate*m[i]/(√v[i] + Epsilon). Moments below 2**-120 become 0.
func AdamW[T Float](w, m, v, gradient []T, s AdamStep[T]) {
	narrow, ok := any(s).(AdamStep[float32])
	if !ok {
		adamWAny(w, m, v, gradient, s)
		return
	}
	for lo, hi := range spans(len(w)) {
		adamW(View[float32](w[lo:hi]), View[float32](m[lo:hi]), View[float32](v[lo:hi]), View[float32](gradient[lo:hi]),
			narrow.Scale, narrow.Keep, narrow.Beta1, narrow.Gain1, narrow.Beta2, narrow.Gain2, narrow.Rate, narrow.Epsilon)
	}
}

func adamWGo(w, m, v, gradient []float32, scale, keep, beta1, gain1, beta2, gain2, rate, epsilon float32) {
	adamWAny(w, m, v, gradient, AdamStep[float32]{scale, keep, beta1, gain1, beta2, gain2, rate, epsilon})
}

func adamWAny[T Float](w, m, v, gradient []T, s AdamStep[T]) {
	for i := range w {
		g := s.Scale * gradient[i]
		m[i], v[i] = flushMoment(s.Beta1*m[i]+s.Gain1*g), flushMoment(s.Beta2*v[i]+s.Gain2*g*g)
		w[i] = s.Keep*w[i] - s.Rate*(m[i]/(T(math.Sqrt(float64(v[i])))+s.Epsilon))
	}
}

// MomentumStep holds the factors of [Momentum].
type MomentumStep[T Float] struct{ Scale, Decay, Momentum, ByGradient, ByVelocity T }

// Momentum takes g = Scale*gradient[i] + Decay*w[i], sets velocity[i] to Momentum*velocity[i] + g,
// and then takes ByGradient*g + ByVelocity*velocity[i] from w[i]. A velocity below 2**-120 becomes 0.
func Momentum[T Float](w, velocity, gradient []T, s MomentumStep[T]) {
	narrow, ok := any(s).(MomentumStep[float32])
	if !ok {
		momentumAny(w, velocity, gradient, s)
		return
	}
	for lo, hi := range spans(len(w)) {
		withMomentum(View[float32](w[lo:hi]), View[float32](velocity[lo:hi]), View[float32](gradient[lo:hi]),
			narrow.Scale, narrow.Decay, narrow.Momentum, narrow.ByGradient, narrow.ByVelocity)
	}
}

func withMomentumGo(w, m, gradient []float32, scale, decay, momentum, byGradient, byVelocity float32) {
	momentumAny(w, m, gradient, MomentumStep[float32]{scale, decay, momentum, byGradient, byVelocity})
}

func momentumAny[T Float](w, velocity, gradient []T, s MomentumStep[T]) {
	for i := range w {
		g := s.Scale*gradient[i] + s.Decay*w[i]
		velocity[i] = flushMoment(s.Momentum*velocity[i] + g)
		w[i] -= s.ByGradient*g + s.ByVelocity*velocity[i]
	}
}
