package batchnorm

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// batch is an input of rows × channels × inner elements. It is measured in blocks of
// rows, each about its own first elements, so that a large mean cancels nothing.
type batch[T tensor.Float] struct {
	rows, channels, inner int
	block, blocks         int

	sums  backend.Scratch[T] // for each block, what [simd.AddMoments] gives
	terms backend.Scratch[T] // as [simd.AffineRows] takes them, and then a row of zeros
}

func newBatch[T tensor.Float](n *backend.Node, axis int) *batch[T] {
	const blockElements = 256 // of each channel
	b := &batch[T]{rows: n.In[inX].Len(), channels: 1, inner: 1}
	if n.In[inX].Rank() > 1 {
		b.rows, b.channels, b.inner = n.In[inX].Around(axis)
	}
	if b.inner == 0 {
		b.rows, b.inner = 0, 1
	}
	b.block = ints.CeilDiv(blockElements, b.inner)
	b.blocks = ints.CeilDiv(b.rows, b.block)
	b.terms = backend.NewScratch[T](n, 5*b.channels)
	return b
}

func (b *batch[T]) isVectors() bool { return floats.IsSingle[T]() && b.inner == 1 }

func (b *batch[T]) strided(data []T) simd.Strided {
	return simd.Strided{Data: floats.Singles(data), Stride: b.channels}
}

// bindMeasure returns the step that must run before [batch.moments].
func (b *batch[T]) bindMeasure(n *backend.Node, x, dy matrix.Memory[T]) backend.Step {
	width := b.channels * b.inner
	b.sums = backend.NewScratch[T](n, b.blocks*4*b.channels)
	return backend.Split(b.blocks, float64(b.block*width)/2, func(f *backend.Frame, _, lo, hi int) {
		for block := lo; block < hi; block++ {
			sums, rows := b.sums.Of(f)[block*4*b.channels:][:4*b.channels], min(b.block, b.rows-block*b.block)
			x, dy := x(f)[block*b.block*width:], dy(f)[block*b.block*width:]
			if b.isVectors() {
				clear(sums)
				simd.AddMoments(floats.Singles(sums), b.strided(x), b.strided(dy), floats.Singles(x[:b.channels]), rows)
				continue
			}
			for c := range b.channels {
				var sum, squares, gradients, products float64
				for start := c * b.inner; start < rows*width; start += width {
					for i, v := range x[start:][:b.inner] {
						d, g := float64(v-x[c*b.inner]), float64(dy[start+i])
						sum, squares, gradients, products = sum+d, squares+d*d, gradients+g, products+g*d
					}
				}
				sums[c], sums[b.channels+c], sums[2*b.channels+c], sums[3*b.channels+c] = T(sum), T(squares), T(gradients), T(products)
			}
		}
	})
}

// moments describes a channel of x, and has its sums of dy and of dy*(x-mean).
type moments struct{ mean, variance, sum, product float64 }

func (b *batch[T]) moments(f *backend.Frame, x []T, c int) moments {
	if b.blocks == 0 {
		return moments{}
	}
	var sum, squares float64
	var m moments
	all, origin := b.sums.Of(f), float64(x[c*b.inner])
	for block := range b.blocks {
		sums, count := all[block*4*b.channels+c:], float64(min(b.block, b.rows-block*b.block)*b.inner)
		gap := float64(x[(block*b.block*b.channels+c)*b.inner]) - origin
		own := float64(sums[0])
		gradients := float64(sums[2*b.channels])
		sum, squares = sum+own+count*gap, squares+float64(sums[b.channels])+gap*(2*own+count*gap)
		m.sum, m.product = m.sum+gradients, m.product+float64(sums[3*b.channels])+gap*gradients
	}
	count := float64(b.rows * b.inner)
	mean := sum / count
	return moments{origin + mean, max(squares/count-mean*mean, 0), m.sum, m.product - mean*m.sum}
}

// terms makes (x-center)*factor + shift + z*weight of a channel.
type terms struct{ center, factor, shift, weight float64 }

// overChannels returns the step that must run before that of [batch.bindApply].
func (b *batch[T]) overChannels(settle func(f *backend.Frame, c int) terms) backend.Step {
	return backend.Split(b.channels, float64(20+4*b.blocks), func(f *backend.Frame, _, lo, hi int) {
		all := b.terms.Of(f)
		for c := lo; c < hi; c++ {
			t := settle(f, c)
			// What rounding takes from the center goes to the shift.
			t.shift += (float64(T(t.center)) - t.center) * t.factor
			for i, term := range [...]float64{t.center, t.factor, t.shift, t.weight, 0} {
				all[i*b.channels+c] = T(term)
			}
		}
	})
}

// bindApply returns the step that makes y from x, and from z unless it is nil.
func (b *batch[T]) bindApply(y, x, z matrix.Memory[T], clamp operator.Activation) backend.Step {
	least, most, width := float32(math.Inf(-1)), float32(math.Inf(1)), b.channels*b.inner
	if clamp.Kind == operator.ActClamp {
		least, most = clamp.Alpha, clamp.Beta
	}
	if b.isVectors() {
		return backend.Split(b.rows, float64(width)/16, func(f *backend.Frame, _, lo, hi int) {
			terms := floats.Singles(b.terms.Of(f))
			added := simd.Strided{Data: terms[4*width:]}
			if z != nil {
				added = b.strided(z(f)[lo*width:])
			}
			simd.AffineRows(b.strided(y(f)[lo*width:]), b.strided(x(f)[lo*width:]), added, terms[:4*width], hi-lo, least, most)
		})
	}
	return backend.Split(b.rows*b.channels, float64(2+b.inner), func(f *backend.Frame, _, lo, hi int) {
		y, x, z := y(f), x(f), z.Of(f)
		for plane := lo; plane < hi; plane++ {
			terms := b.terms.Of(f)[plane%b.channels:]
			center := terms[0]
			factor := terms[b.channels]
			shift := terms[2*b.channels]
			weight := terms[3*b.channels]
			for i := plane * b.inner; i < (plane+1)*b.inner; i++ {
				v := (x[i]-center)*factor + shift
				if z != nil {
					v += z[i] * weight
				}
				y[i] = v // only vectors have a clamp
			}
		}
	})
}
