// Package optimizer holds the kernel that updates weights from their gradients, by SGD or AdamW.
package optimizer

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/descent"
	"github.com/tenon/tenon/tensor"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel { return backend.Forward(update{}) }

// pieceLen is the most elements that one item of an update's work takes.
const pieceLen = 8 * floats.BlockLen

type update struct {
	backend.Sig[descent.Update, func(float64, backend.Any) float64]
}

// piece is a part of one weight.
type piece struct{ weight, lo, hi int }

func (update) Bind(op descent.Update, n *backend.Node) (backend.Step, error) {
	var pieces []piece
	s := op.State
	for i, w := range s.Weights {
		for lo := 0; lo < w.Value.Len(); lo += pieceLen {
			pieces = append(pieces, piece{i, lo, min(lo+pieceLen, w.Value.Len())})
		}
	}
	squares := backend.NewScratch[float64](n, len(pieces))
	measure := backend.Split(len(pieces), 0.2*pieceLen, func(f *backend.Frame, _, lo, hi int) {
		for i := lo; i < hi; i++ {
			if p := pieces[i]; s.Weights[p.weight].Value.DType() == tensor.Float32 {
				squares.Of(f)[i] = sumSquares(backend.In[float32](f, 1+p.weight)[p.lo:p.hi])
			} else {
				squares.Of(f)[i] = sumSquares(backend.In[float64](f, 1+p.weight)[p.lo:p.hi])
			}
		}
	})
	check := func(f *backend.Frame) error {
		s.Loss = backend.In[float64](f, 0)[0]
		err := findNorm(s, pieces, squares.Of(f))
		backend.Out[float64](f, 0)[0] = s.Norm
		return err
	}
	move := backend.Split(len(pieces), pieceLen, func(f *backend.Frame, _, lo, hi int) {
		by := factorsOf(s)
		for _, p := range pieces[lo:hi] {
			if w := s.Weights[p.weight]; w.Value.DType() == tensor.Float32 {
				descend(w, backend.In[float32](f, 1+p.weight), p, by)
			} else {
				descend(w, backend.In[float64](f, 1+p.weight), p, by)
			}
		}
	})
	return backend.Sequential(measure, check, func(f *backend.Frame) error {
		s.Steps++
		return f.Uncancelled(move) // once a weight has changed, all must
	}), nil
}

func sumSquares[T tensor.Float](x []T) float64 {
	if quick := float64(floats.Dot(x, x)); !math.IsInf(quick, 0) {
		return quick
	}
	var total float64 // large gradients that clipping will tame overflow a float32 here
	for _, v := range x {
		total += float64(v) * float64(v)
	}
	return total
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// findNorm sets the norm of all the gradients together, given the sum of the squares in each piece.
func findNorm(s *descent.State, pieces []piece, squares []float64) error {
	if !isFinite(s.Loss) {
		return fmt.Errorf("the loss is %v, which is %w", s.Loss, descent.ErrNotFinite)
	}
	var total float64
	for i, part := range squares {
		w := s.Weights[pieces[i].weight]
		if !w.Statistic {
			total += part
		}
		// Unclipped, the squares go into a float32 moment.
		if !isFinite(part+total) || s.MaxNorm == 0 && w.Value.DType() == tensor.Float32 && part > math.MaxFloat32 {
			return fmt.Errorf("the gradient of %q, or its square, is %w", w.Name, descent.ErrNotFinite)
		}
	}
	s.Norm = math.Sqrt(total)
	return nil
}

// factors are a rule's numbers for one step.
type factors struct {
	descent.Rule
	clip          float64
	first, second float64 // undo the bias of AdamW's moments towards the zeros that they start as
}

func factorsOf(s *descent.State) factors {
	const guard = 1e-6 // as in PyTorch's clip_grad_norm_
	by := factors{Rule: s.Rule, clip: 1, first: 1 - math.Pow(s.Beta1, float64(s.Steps)), second: 1 - math.Pow(s.Beta2, float64(s.Steps))}
	if s.MaxNorm > 0 {
		by.clip = min(s.MaxNorm/(s.Norm+guard), 1)
	}
	return by
}

func elementsOf[T tensor.Float](t *tensor.Tensor, p piece) []T {
	return unsafe.Slice((*T)(t.Pointer()), t.Len())[p.lo:p.hi]
}

func descend[T tensor.Float](weight *descent.Weight, gradient []T, p piece, by factors) {
	w, g := elementsOf[T](weight.Value, p), gradient[p.lo:p.hi]
	if weight.NoDecay {
		by.Decay = 0
	}
	switch {
	case weight.Statistic:
		copy(w, g)
	case by.Moments() == 2:
		simd.AdamW(w, elementsOf[T](weight.Moments[0], p), elementsOf[T](weight.Moments[1], p), g, simd.AdamStep[T]{
			Scale: T(by.clip), Keep: T(1 - by.Rate*by.Decay), Beta1: T(by.Beta1), Gain1: T(1 - by.Beta1), Beta2: T(by.Beta2), Gain2: T(1 - by.Beta2),
			Rate: T(by.Rate * math.Sqrt(by.second) / by.first), Epsilon: T(by.Epsilon * math.Sqrt(by.second)),
		})
	case by.Moments() == 1:
		step := simd.MomentumStep[T]{Scale: T(by.clip), Decay: T(by.Decay), Momentum: T(by.Beta1), ByVelocity: T(by.Rate)}
		if by.Nesterov {
			step.ByGradient, step.ByVelocity = T(by.Rate), T(by.Rate*by.Beta1)
		}
		simd.Momentum(w, elementsOf[T](weight.Moments[0], p), g, step)
	default:
		if by.Decay != 0 {
			floats.MulScalar(w, w, T(1-by.Rate*by.Decay))
		}
		floats.Axpy(w, T(-by.Rate*by.clip), g)
	}
}
