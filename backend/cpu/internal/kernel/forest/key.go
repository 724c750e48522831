package forest

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/tensor"
)

// key is an integer of a float's width that sorts as the float does. NaN has key 0 and
// both zeros have one key, so every test is whether a key lies in a range.
type key interface{ uint32 | uint64 }

func signBit[K key]() K { return ^(^K(0) >> 1) }

func keyOf[T tensor.Float, K key](x T) K {
	bits := *(*K)(unsafe.Pointer(&x))
	k := bits | signBit[K]()
	if bits != bits&^signBit[K]() {
		k = -bits
	}
	if math.IsNaN(float64(x)) {
		k = 0
	}
	return k
}

// floatOf undoes keyOf. Keys beyond those of the infinities give NaN.
func floatOf(k uint32) float32 {
	if k < signBit[uint32]() {
		return math.Float32frombits(-k)
	}
	return math.Float32frombits(k &^ signBit[uint32]())
}

// keysAround returns the keys of the largest T that is at most x and of the smallest that is at least x.
func keysAround[T tensor.Float, K key](x float64) (below, above K) {
	k := keyOf[T, K](T(x))
	switch rounded := float64(T(x)); {
	case rounded > x:
		return k - 1, k
	case rounded < x:
		return k, k + 1
	}
	return k, k
}
