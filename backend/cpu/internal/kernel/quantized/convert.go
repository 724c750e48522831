package quantized

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// runs cuts a tensor into runs of elements whose scales are one, or lie next to each other.
type runs struct {
	size, inner int // along the axis and after it
	block       int // 0 if the scales are a vector
}

func newRuns(g quant.Granularity, x, scale operator.Info) runs {
	if scale.Len() == 1 {
		return runs{size: 1, inner: x.Len()}
	}
	_, size, inner := x.Around(g.Axis)
	return runs{size, inner, g.BlockSize}
}

// shared reports whether a run has one scale.
func (r runs) shared() bool { return (r.block == 0) != (r.inner == 1) }

// at returns the index of the scale of element i, and the number of elements from i to the end of its run.
func (r runs) at(i int) (scale, length int) {
	line, within := i/r.inner, i%r.inner
	outer, along := line/r.size, line%r.size
	if r.block == 0 && r.inner == 1 {
		return along, r.size - along
	} else if r.block == 0 {
		return along, r.inner - within
	}
	scale = (outer*((r.size-1)/r.block+1)+along/r.block)*r.inner + within
	if r.inner == 1 {
		return scale, min(r.block-along%r.block, r.size-along)
	}
	return scale, r.inner - within
}

func valueOr[T any](values []T, i int, fallback T) T {
	if values == nil {
		return fallback
	}
	return values[i]
}

// vectorized reports whether runs are long enough for a micro-kernel, and have one scale.
func (r runs) vectorized() bool { return r.shared() && (r.inner >= 8 || r.block >= 8) }

type quantizeBytes[Q simd.Byte] struct {
	backend.In3[quant.QuantizeLinear, float32, float32, Q, Q]
}

func (k quantizeBytes[Q]) Bind(op quant.QuantizeLinear, n *backend.Node) (backend.Step, error) {
	r := newRuns(op.Granularity, n.In[0], n.In[1])
	if !r.vectorized() || op.Precision != tensor.Undefined {
		return quantizeAny[float32]{}.Bind(op, n)
	}
	return backend.Split(n.In[0].Len(), 0.15, func(f *backend.Frame, _, lo, hi int) {
		x, scales, zeros, y := k.Args(f)
		for lo < hi {
			i, length := r.at(lo)
			end := min(lo+length, hi)
			simd.Quantize(y[lo:end], x[lo:end], scales[i], valueOr(zeros, i, 0))
			lo = end
		}
	}), nil
}

type dequantizeBytes[Q simd.Byte] struct {
	backend.In3[quant.DequantizeLinear, Q, float32, Q, float32]
}

func (k dequantizeBytes[Q]) Bind(op quant.DequantizeLinear, n *backend.Node) (backend.Step, error) {
	r := newRuns(op.Granularity, n.In[0], n.In[1])
	if !r.vectorized() {
		return dequantizeAny[float32]{}.Bind(op, n)
	}
	return backend.Split(n.In[0].Len(), 0.15, func(f *backend.Frame, _, lo, hi int) {
		x, scales, zeros, y := k.Args(f)
		for lo < hi {
			i, length := r.at(lo)
			end := min(lo+length, hi)
			simd.Dequantize(y[lo:end], x[lo:end], scales[i], valueOr(zeros, i, 0))
			lo = end
		}
	}), nil
}

// piece is the most elements that the kernels for any dtype convert at a time.
const piece = 256

// eachPiece returns a step that calls body on elements lo to hi, with their
// scales and zeros as T. The zeros are scratch memory, which body may overwrite.
func eachPiece[T tensor.Float](g quant.Granularity, n *backend.Node, codes tensor.DType, body func(f *backend.Frame, lo, hi int, scales, zeros []T)) (backend.Step, error) {
	r, scratch := newRuns(g, n.In[0], n.In[1]), backend.NewWorkerScratch[T](n, 2*piece)
	widen, err := tensor.Caster(codes, tensor.DTypeOf[T](), tensor.CastMode{})
	return backend.Split(n.In[0].Len(), 5, func(f *backend.Frame, worker, lo, hi int) {
		allScales, allZeros, memory := backend.In[T](f, 1), backend.In[backend.Any](f, 2), scratch.Of(f, worker)
		for lo < hi {
			i, length := r.at(lo)
			length = min(length, hi-lo, piece)
			scales, zeros, distinct := memory[:length], memory[piece:][:length], length
			if r.shared() {
				distinct = 1
			}
			copy(scales, allScales[i:i+distinct])
			clear(zeros)
			if allZeros != nil {
				convert(widen, zeros, allZeros[i*codes.Size():], distinct)
			}
			for j := distinct; j < length; j++ {
				scales[j], zeros[j] = scales[0], zeros[0]
			}
			body(f, lo, lo+length, scales, zeros)
			lo += length
		}
	}), err
}

// convert casts count numbers, which cannot fail.
func convert[To, From any](cast tensor.CastFunc, dst []To, src []From, count int) {
	_ = cast(unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0]), count)
}

type quantizeAny[T tensor.Float] struct {
	backend.In2[quant.QuantizeLinear, T, T, backend.Any]
}

func (k quantizeAny[T]) Bind(op quant.QuantizeLinear, n *backend.Node) (backend.Step, error) {
	narrow, err := tensor.Caster(tensor.DTypeOf[T](), op.To, tensor.CastMode{NoSaturate: op.NoSaturate})
	if err != nil {
		return nil, err
	}
	integer, least, most := op.To.IsInteger(), 0.0, math.Exp2(float64(op.To.Bits()))-1
	if op.To.IsSigned() {
		least, most = -(most+1)/2, (most-1)/2
	}
	return eachPiece(op.Granularity, n, op.To, func(f *backend.Frame, lo, hi int, scales, codes []T) {
		x, _, y := k.Args(f)
		for i, v := range x[lo:hi] {
			quotient := roundTo(op.Precision, float64(v/scales[i]))
			if !integer {
				if codes[i] != 0 { // adding 0 would lose the sign of -0
					quotient += float64(codes[i])
				}
			} else {
				quotient = min(math.RoundToEven(quotient)+float64(codes[i]), most)
				if !(quotient > least) {
					quotient = least
				}
			}
			codes[i] = T(quotient)
		}
		convert(narrow, y[lo*op.To.Size():], codes, hi-lo)
	})
}

// roundTo rounds v to the significant bits of a 16-bit float, and leaves it alone for any other dtype.
func roundTo(precision tensor.DType, v float64) float64 {
	var digits int
	switch precision {
	case tensor.Float16:
		digits = 11
	case tensor.BFloat16:
		digits = 8
	default:
		return v
	}
	fraction, exponent := math.Frexp(v)
	return math.Ldexp(math.RoundToEven(math.Ldexp(fraction, digits)), exponent-digits)
}

type dequantizeAny[T tensor.Float] struct {
	backend.In2[quant.DequantizeLinear, backend.Any, T, T]
}

func (k dequantizeAny[T]) Bind(op quant.DequantizeLinear, n *backend.Node) (backend.Step, error) {
	codes := n.In[0].DType
	widen, err := tensor.Caster(codes, tensor.DTypeOf[T](), tensor.CastMode{})
	if err != nil {
		return nil, err
	}
	return eachPiece(op.Granularity, n, codes, func(f *backend.Frame, lo, hi int, scales, zeros []T) {
		x, _, y := k.Args(f)
		convert(widen, y[lo:], x[lo*codes.Size():], hi-lo)
		for i, code := range y[lo:hi] {
			y[lo+i] = (code - zeros[i]) * scales[i]
		}
	})
}
