package reduce

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	images "github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// PixelGroupNorm is a GroupNorm of an image whose channels are last.
type PixelGroupNorm struct{ operator.GroupNorm }

// Infer implements [operator.Operator].
func (op PixelGroupNorm) Infer(in []operator.Info) ([]operator.Info, error) {
	_, err := op.GroupNorm.Infer([]operator.Info{images.InfoFirst(in[0]), in[1], in[2]})
	return in[:1], err
}

// Rules returns the rewrites that the package's kernels call for.
func Rules() []rewrite.Rule {
	return []rewrite.Rule{rewrite.On("channels stay last", rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, op operator.GroupNorm) {
		if x := n.In[0]; images.IsLast(x) && tensor.Float32.Holds(x.DType) {
			e.Replace(n.Out[0], images.First(e, e.Apply(PixelGroupNorm{op}, images.Last(e, x), n.In[1], n.In[2])))
		}
	})}
}

type pixelGroupNorm struct {
	backend.In3[PixelGroupNorm, float32, float32, float32, float32]
}

// pixelNorm measures each channel in each block of pixels, merges those measures by group, and then normalises.
type pixelNorm struct {
	PixelGroupNorm
	pixels, channels int
	block, blocks    int // the pixels in a block, and the blocks in an image
	span             int // the elements that are normalised at once: some whole pixels

	measures backend.Scratch[float32]       // for each block, the channels' means and then their squares about those
	terms    backend.Scratch[float32]       // for each image, a span each of centers, factors and shifts
	centred  backend.WorkerScratch[float32] // a block
}

func (pixelGroupNorm) Bind(op PixelGroupNorm, n *backend.Node) (backend.Step, error) {
	const leastBlock, spanElements = 64, 1024
	dims := n.In[0].Dims()
	batch, channels := dims[0], dims[len(dims)-1]
	p := &pixelNorm{PixelGroupNorm: op, pixels: n.In[0].Len() / batch / channels, channels: channels}
	p.Groups = cmp.Or(op.Groups, channels)
	p.block = min(max(batchElements/channels, leastBlock), p.pixels)
	p.blocks = (p.pixels + p.block - 1) / p.block
	p.span = min(max(spanElements/channels, 1), p.pixels) * channels
	p.measures = backend.NewScratch[float32](n, batch*p.blocks*2*channels)
	p.terms = backend.NewScratch[float32](n, batch*3*p.span)
	p.centred = backend.NewWorkerScratch[float32](n, p.block*channels)
	n.InPlace(0, 0)
	return backend.Sequential(
		backend.Split(batch*p.blocks, 0.2*float64(p.block*channels), p.measure),
		backend.Split(batch, 2*float64(p.blocks*channels), p.merge),
		backend.Split(batch*p.blocks, 0.4*float64(p.block*channels), p.normalize),
	), nil
}

// extent returns where a block starts, in elements, and its number of pixels.
func (p *pixelNorm) extent(block int) (start, pixels int) {
	first := block % p.blocks * p.block
	return (block/p.blocks*p.pixels + first) * p.channels, min(p.block, p.pixels-first)
}

func (p *pixelNorm) measure(f *backend.Frame, worker, lo, hi int) {
	for block, c := lo, p.channels; block < hi; block++ {
		start, pixels := p.extent(block)
		x, centred := backend.In[float32](f, 0)[start:][:pixels*c], p.centred.Of(f, worker)[:pixels*c]
		measures := p.measures.Of(f)[block*2*c:][:2*c]
		simd.SumColumns(measures[:c], x, pixels, c)
		simd.DivScalar(measures[:c], measures[:c], float32(pixels))
		broadcast.Tile(centred, measures[:c])
		simd.Sub(centred, x, centred)
		simd.SumSquaresColumns(measures[c:], centred, pixels, c)
	}
}

func (p *pixelNorm) merge(f *backend.Frame, _, lo, hi int) {
	scale := backend.In[float32](f, 1)
	bias := backend.In[float32](f, 2)
	members := p.channels / p.Groups
	for image := lo; image < hi; image++ {
		terms := p.terms.Of(f)[image*3*p.span:]
		centers := terms[:p.span]
		factors := terms[p.span : 2*p.span]
		shifts := terms[2*p.span : 3*p.span]
		for first := 0; first < p.channels; first += members {
			mean, variance := p.moments(p.measures.Of(f)[image*p.blocks*2*p.channels+first:], members)
			invStd := float32(1 / math.Sqrt(variance+float64(p.Epsilon)))
			for c := first; c < first+members; c++ {
				centers[c], factors[c], shifts[c] = float32(mean), invStd*scale[c], bias[c]
			}
		}
		broadcast.Tile(centers, centers[:p.channels])
		broadcast.Tile(factors, factors[:p.channels])
		broadcast.Tile(shifts, shifts[:p.channels])
	}
}

// moments merges the measures of some channels, about the first of their means so that a large one cancels nothing.
func (p *pixelNorm) moments(measures []float32, channels int) (mean, variance float64) {
	var sum, squares float64
	pivot := float64(measures[0])
	for block := range p.blocks {
		pixels, m := float64(min(p.block, p.pixels-block*p.block)), measures[block*2*p.channels:]
		for c, center := range m[:channels] {
			gap := float64(center) - pivot
			sum += pixels * gap
			squares += pixels*gap*gap + float64(m[p.channels+c])
		}
	}
	count := float64(p.pixels * channels)
	return pivot + sum/count, max(squares-sum*sum/count, 0) / count
}

func (p *pixelNorm) normalize(f *backend.Frame, _, lo, hi int) {
	x := backend.In[float32](f, 0)
	y := backend.Out[float32](f, 0)
	act := simd.Activation(p.Activation)
	for block := lo; block < hi; block++ {
		start, pixels := p.extent(block)
		terms := p.terms.Of(f)[block/p.blocks*3*p.span:]
		for end := start + pixels*p.channels; start < end; start += p.span {
			count := min(p.span, end-start)
			part := y[start:][:count]
			simd.Sub(part, x[start:][:count], terms[:count])
			simd.MulAdd(part, part, terms[p.span:][:count], terms[2*p.span:][:count])
			act.ApplyRows(part, 1, count, count)
		}
	}
}
